#pragma once

// What several commands say about a program, in text and in JSON.

#include <systile/isa/program.h>

#include "command.h"
#include "json.h"
#include "latency.h"

namespace systile::cli {

/// --clock, which changes only the latency that is reported.
struct ClockArgument {
  std::optional<double> megahertz;

  void add_to(CLI::App& command) {
    command.add_option("--clock", megahertz, "The clock for the latency (default: the architecture's)")
        ->type_name("MHZ");
  }
  void check() const;
  double of(const Architecture& architecture) const { return megahertz.value_or(architecture.clock_mhz); }
};

/// "pynq-z2 (16x16, int8)".
std::string describe(const Architecture& architecture);
/// The share of the array's peak.
double utilisation(int64_t macs, int64_t cycles, const Architecture& architecture);
double latency_seconds(int64_t cycles, double megahertz);
/// "12,345 cycles, 61.0% of the array's peak, 0.082 ms at 150 MHz".
std::string describe_speed(int64_t cycles, int64_t macs, const Architecture& architecture, double megahertz);

/// The keys that every command with a program has.
Json program_json(const Program& program, double megahertz);
Json quality_json(const std::vector<OutputQuality>& quality);
Json preprocessing_json(const std::optional<ImageOptions>& preprocessing);
Json specs_json(const std::vector<TensorSpec>& specs);

void print_host_ops(const Program& program);
/// Each prints one line, or nothing if there is nothing to say.
void print_quality(const Program& program);
void print_preprocessing(const std::optional<ImageOptions>& preprocessing);
/// The layers, the host's nodes, the stats, the quality, the preprocessing and the estimated latency.
void print_summary(const Program& program, double megahertz, const Latency* latency = nullptr);

}  // namespace systile::cli
