#pragma once

// One inference from end to end: the host's time beside the accelerator's.

#include <systile/driver/host_times.h>

#include "json.h"

namespace systile::cli {

struct Latency {
  const Program& program;
  double megahertz = 0;
  /// The accelerator's, measured or estimated.
  int64_t cycles = 0;
  /// None if it could not be timed.
  std::optional<HostTimes> host;

  /// The keys `host` and `endToEndSeconds`.
  Json json() const;
  /// A row for each segment, if the host has nodes.
  void print_segments() const;
  void print_totals() const;
};

}  // namespace systile::cli
