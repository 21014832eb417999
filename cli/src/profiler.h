#pragma once

// --report, --trace and --waves. They need the cost model, so the runtime-only build has none of them.

#include <systile/isa/device.h>

#include "model.h"

namespace systile::cli {

class Profiler {
 public:
  virtual ~Profiler() = default;

  /// Call it before the work, so that a wrong word wastes no time.
  virtual void check(const ModelArguments& model) const = 0;
  /// Simulates part of one inference, if --waves asks for it.
  virtual void record_waves(const Program& program, std::span<const Tensor> inputs) const = 0;
  /// Writes the report and the trace. `measured` holds the counters of `device`, if one has run.
  virtual void write(const ModelArguments& model, const Program& program, double megahertz,
                     const std::string& device = {}, const DeviceReport& measured = {}) const = 0;
};

/// Adds the options to a command. Null in the runtime-only build.
std::shared_ptr<Profiler> add_profiler(const Command& command, bool with_waves);

}  // namespace systile::cli
