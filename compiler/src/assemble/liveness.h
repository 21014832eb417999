#pragma once

#include <systile/compiler/network.h>

namespace systile::planning {

struct BufferUse {
  /// The moments from its first use to its last. Empty if it has none.
  Interval life{};
  /// The moments whose operations read or write it.
  std::vector<int64_t> moments{};
  int64_t writers = 0;
  /// It is constant, or the host or the weight memory needs it, or it outlives a stage.
  bool needs_dram = false;
};

/// A network laid out in time: a moment for each operation, and one each for a stage's inputs and outputs.
struct Liveness {
  /// Null at a stage's two ends.
  std::vector<const kernels::Operation*> operations;
  std::vector<BufferUse> buffers;
};

/// It borrows the network's operations.
Liveness find_liveness(const Network& network);

/// Runs of buffers in which each can overwrite the one before it, element by element. Every buffer that may
/// live on chip is in exactly one.
std::vector<std::vector<int32_t>> find_chains(const Network& network, const Liveness& liveness);

}  // namespace systile::planning
