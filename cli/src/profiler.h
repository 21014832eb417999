#pragma once

// --report, --trace and --waves. They need the cost model, so the runtime-only build has none of them.

#include <systile/base/accuracy.h>
#include <systile/base/output_set.h>
#include <systile/isa/device.h>
#include <systile/isa/program.h>
#include <systile/isa/samples.h>

#include "latency.h"
#include "model.h"

namespace systile::cli {

class Profiler {
 public:
  virtual ~Profiler() = default;

  /// Names the destinations. Call it before the work, so that a wrong word wastes no time.
  virtual void check(OutputSet& files) const = 0;
  /// Throws Error if --waves asks for a part that the program does not have.
  virtual void check(const Program& program) const = 0;
  /// Simulates part of one inference, if --waves asks for it, and writes the file at once.
  virtual void record_waves(const Program& program, const SampleStream& samples) const = 0;
  /// Writes the report and the trace. `measured` holds the counters of `device`, if one has run.
  virtual void write(OutputSet& files, const ModelArguments& model, const Latency& latency,
                     const std::string& device = {}, const DeviceReport& measured = {},
                     const std::optional<Accuracy>& accuracy = {}) const = 0;
};

/// Adds the options to a command. Null in the runtime-only build.
std::shared_ptr<Profiler> add_profiler(CLI::App& command, bool with_waves);

}  // namespace systile::cli
