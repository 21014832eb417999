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
  /// If not 0, it replaces the plane of the buffer's wide views, as in a rolling buffer.
  int64_t plane = 0;
};

/// The surroundings in which an operation runs. It borrows the architecture and the placements.
struct TilingContext {
  const Architecture& architecture;
  /// Indexed by ImageView::buffer.
  std::span<const Placement> placements;
  /// The part of the activation memory that it may use for tiles of its DRAM operands.
  Interval scratch;
};

/// Whether the operation is well formed and within the hardware's limits, whatever its tiling. A sum that
/// could overflow its accumulator is refused.
Status validate(const Operation& operation, const Architecture& architecture);
/// Whether the tiles of a valid operation fit.
Status validate(const Operation& operation, const Tiling& tiling, const TilingContext& context);

/// A good tiling, found without searching. Throws Error if none fits.
Tiling default_tiling(const Operation& operation, const TilingContext& context);
/// What an operation that takes turns with others may have for itself.
struct TileLimits {
  int64_t pixels = INT64_MAX;
  /// A tile of work for the lanes lasts about this long, so that others can start on it early.
  int64_t lane_cycles = 2048;
  bool may_keep_weights = true;
  /// Tiles end at the ends of rows, as those of the windows that read or feed them do.
  bool keeps_rows = false;
  /// If set, a product takes all the output channels that it can, and this many input channels at a time:
  /// so it can start before the last are written.
  int64_t input_channels = 0;
};
/// Nothing if no tiling fits.
std::optional<Tiling> limited_tiling(const Operation& operation, const TilingContext& context,
                                     const TileLimits& limits);
/// The tilings that fit and are worth timing, the default first.
std::vector<Tiling> candidate_tilings(const Operation& operation, const TilingContext& context);

/// The scratch, in elements, that the smallest tiles need, and the amount past which more gains little. With
/// a tiling, it is for those tiles.
struct ScratchNeed {
  int64_t least = 0;
  int64_t ample = 0;
};
ScratchNeed scratch_need(const Operation& operation, const Architecture& architecture,
                         std::span<const Placement> placements, const std::optional<Tiling>& tiling = {});

/// Everything about the operation and its context, the architecture aside, that decides the best tiling: at
/// most 383 printable characters, with no tab.
std::string tiling_signature(const Operation& operation, const TilingContext& context);

}  // namespace systile::kernels
