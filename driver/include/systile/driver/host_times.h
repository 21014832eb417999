#pragma once

// Where the host's time goes in one inference. docs/cycles.md is the manual.

#include <systile/isa/program.h>

#include <array>

namespace systile {

enum class HostWork : uint8_t {
  /// Quantising values for the accelerator, laying them out and sending them.
  Inputs,
  /// The reverse, for its results.
  Outputs,
  /// The nodes of a host segment.
  Nodes,
  /// Running a sample again on `ref`, to see whether saturation has spoiled it.
  Checks,
};
inline constexpr std::array<std::string_view, 4> kHostWorkNames{"inputs", "outputs", "nodes", "checks"};

struct HostSpan {
  HostWork work = HostWork::Nodes;
  /// How many accelerator segments have run before it.
  int32_t launches = 0;
  double seconds = 0;
};

/// By this computer's wall clock.
struct HostTimes {
  /// In order.
  std::vector<HostSpan> spans;

  double seconds() const;
  double seconds(HostWork work) const;
};

/// Does the host's share of an inference a few times, on made-up values and with no device, and gives the
/// quickest. A detector sees an empty scene. None if the share is huge, or if its nodes refuse such values.
std::optional<HostTimes> time_host(const Program& program);

}  // namespace systile
