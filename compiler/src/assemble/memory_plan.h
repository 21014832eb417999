#pragma once

// Gives every buffer its place. Tensors stay on chip, largest first, as long as each operation in their lives
// keeps room for its tiles; the rest share the variables buffer by liveness.

#include <systile/compiler/network.h>
#include <systile/kernels/tiling.h>

namespace systile::planning {

struct MemoryPlan {
  /// Those of constants are for the emitter to fill in.
  std::vector<kernels::Placement> placements;
  /// For each operation in order: its scratch, and the elements of the tensors that are on chip meanwhile.
  std::vector<Interval> scratch;
  std::vector<int64_t> chip_elements;
  int64_t variable_elements = 0;
};

/// The network's operations must be valid.
MemoryPlan plan_memory(const Network& network, const Architecture& architecture);

}  // namespace systile::planning
