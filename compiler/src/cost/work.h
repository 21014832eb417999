#pragma once

#include <systile/isa/architecture.h>
#include <systile/isa/footprint.h>
#include <systile/isa/instructions.h>
#include <systile/isa/integers.h>

namespace systile::cost {

/// What one instruction asks of the hardware. Times are in cycles.
struct Work {
  isa::Engine engine = isa::Engine::Load;
  /// How long its engine streams it, if no other engine is in the way.
  double cycles = 0;
  /// From its issue to the start of that, and from the end of that to its token.
  double startup = 0;
  double latency = 0;
  /// From the end of its streaming until the engine can start the next.
  double recovery = 0;

  double dram_bytes = 0;
  double bursts = 0;
  /// That share its bursts.
  double ports = 1;
  /// The sum of the times that its bursts are in flight on the first port, which loads and stores share.
  double slot_cycles = 0;
  /// Cycles in which it uses a port of the activation memory, and where it reads.
  double reads = 0;
  double writes = 0;
  isa::Planes read_planes{};

  /// For the estimate of energy.
  double macs = 0;
  double lane_operations = 0;
  double chip_bytes = 0;
};

Work work_of(const isa::Action& action, const Architecture& architecture);

}  // namespace systile::cost
