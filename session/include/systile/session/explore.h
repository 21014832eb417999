#pragma once

// Which hardware suits a model:
//
//   const CompileJob job = Model("model.onnx").estimate_job();
//   const ExploreOptions options{.bases = {load_architecture("ultra96")}, .fps = 25};
//   const Exploration found = explore(options, local_trials(job));

#include <systile/isa/resources.h>
#include <systile/session/model.h>

namespace systile {

/// What the compiler makes of the model on one architecture.
struct Trial {
  int64_t cycles = 0;
  int64_t macs = 0;
  int64_t host_nodes = 0;
  /// The worst output's, against float, if it was calibrated.
  std::optional<double> sqnr_db{};
  /// Not empty if the model cannot run there.
  std::string refusal{};
  /// As time_host gives it, on the computer that made the trial.
  std::optional<double> host_seconds{};
};

/// Without samples it makes up the ranges, which is quicker, and foresees no repair.
Trial try_architecture(CompileJob job, const Architecture& architecture, bool with_samples);

/// Tries each architecture, in any order and on any computer.
using Trials = std::function<std::vector<Trial>(const std::vector<Architecture>&, bool with_samples)>;
Trials local_trials(const CompileJob& job);

struct ExploreOptions {
  /// Each gives a part, with its ports, DRAM and clock. Without any, it takes every known part if there is a
  /// rate, and otherwise every preset.
  std::vector<Architecture> bases{};
  /// Inferences a second. With it, the search is for the smallest design of each number format on each part.
  std::optional<double> fps{};
  /// In place of each architecture's.
  std::optional<double> clock_mhz{};
  /// Whether the trials have calibration samples.
  bool has_samples = false;
};

struct Design {
  Architecture architecture;
  Resources resources;
  Trial trial;
  /// On the accelerator alone.
  double seconds = 0;
  bool fits = true;
  /// It fits, and no other of its number format is as good in latency, DSPs and RAM, and better in one.
  bool efficient = false;

  /// Whether the host would miss the rate or, without one, takes longer than the accelerator.
  bool is_host_bound(const std::optional<double>& fps) const {
    return trial.host_seconds > (fps ? 1 / *fps : seconds);
  }
  /// The slowest clock that reaches this rate.
  double needed_clock_mhz(double fps) const { return static_cast<double>(trial.cycles) * fps / 1e6; }
};

struct Exploration {
  std::optional<double> fps;
  /// With a rate, those that meet it: with the fewest nodes on the host, then the smallest. Otherwise the
  /// fastest first.
  std::vector<Design> designs;
  /// All that the search looked at.
  std::vector<Design> tried;
  std::vector<std::string> refusals;
};

/// Throws Error if no architecture can run the model, or none meets the rate.
Exploration explore(const ExploreOptions& options, const Trials& trials);

/// As `systile explore --json` prints it.
std::string to_json(const Exploration& exploration);

}  // namespace systile
