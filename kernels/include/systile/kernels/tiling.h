#pragma once

#include <systile/isa/architecture.h>
#include <systile/isa/integers.h>
#include <systile/kernels/descriptors.h>
#include <systile/kernels/operations.h>
#include <systile/kernels/status.h>

#include <span>
#include <string>
#include <vector>

namespace systile::kernels {

/// Every operation is tiled by a convolution's descriptor. Only a MatrixOp reads k0 and the export flags.
using Tiling = DirectConvComputeKernelInfo;

enum class Space : uint8_t { Variables, Constants, Chip };

/// Where a buffer starts, in elements. In DRAM that is a multiple of `columns`.
struct Placement {
  Space space = Space::Variables;
  int64_t offset = 0;
};

/// The surroundings in which an operation runs. It borrows the architecture and the placements.
struct Site {
  const Architecture& architecture;
  /// Indexed by View::buffer.
  std::span<const Placement> placements;
  /// The part of the activation memory that it may use for tiles of its DRAM operands.
  Interval scratch;
};

/// Whether the operation is well formed and within the hardware's limits, whatever its tiling. A sum that
/// could overflow its accumulator is refused.
Status validate(const Operation& operation, const Architecture& architecture);
/// Whether the tiles of a valid operation fit.
Status validate(const Operation& operation, const Tiling& tiling, const Site& site);

/// A good tiling, found without searching. Throws Error if none fits.
Tiling default_tiling(const Operation& operation, const Site& site);
/// The tilings that fit and are worth timing, the default first.
std::vector<Tiling> candidate_tilings(const Operation& operation, const Site& site);

/// The scratch, in elements, that the smallest tiles need, and the amount past which more gains little.
struct ScratchNeed {
  int64_t least = 0;
  int64_t ample = 0;
};
ScratchNeed scratch_need(const Operation& operation, const Architecture& architecture,
                         std::span<const Placement> placements);

/// Everything about the operation and its site, the architecture aside, that decides the best tiling: at most
/// 383 printable characters, with no tab.
std::string tiling_signature(const Operation& operation, const Site& site);

}  // namespace systile::kernels
