#pragma once

// Brings each tile's operands onto the chip and takes its results away. The views that it returns hold
// addresses in the activation memory.

#include <systile/kernels/emitter.h>

#include "emit/machine.h"
#include "tiling/plan.h"

namespace systile::kernels {

/// Calls `visit` for each stretch of at most `step` in `whole`.
template <typename Visit>
void for_each_step(Interval whole, int64_t step, Visit visit) {
  for (int64_t begin = whole.begin; begin < whole.end; begin += step)
    visit(Interval{begin, std::min(begin + step, whole.end)});
}

/// A pixel for each of the view's, and no taps.
isa::Window window_of(const ImageView& chip);
isa::Stream stream_of(const ImageView& chip);
/// How a view lies once it is staged at `address`.
ImageView staged(const ImageView& view, int64_t address);

class Operands {
 public:
  /// Where a tile's results go, and its residual or second operand.
  struct Sides {
    ImageView output;
    ImageView side;
  };

  /// It borrows all four.
  Operands(Machine& machine, const Problem& problem, const Plan& plan, const TilingContext& context);

  /// Before each tile.
  void shift(const OperandShifts& shifts) { shifts_ = shifts; }

  /// These take one image of a tile, and a tile's images in order. This box lies inside the input.
  ImageView input(const Box& box);
  /// The window through which the tile's pixels see the given channels of the input.
  isa::Window input_window(const Box& tile, const Geometry& geometry);
  /// Each is opened, computed and closed before the next.
  Sides open(const Box& tile);
  void close(const Box& tile, const Sides& sides);
  void finish();

  /// With its address in its memory.
  ImageView located(const ImageView& view, int64_t shift = 0) const;
  void load(const ImageView& dram, const ImageView& chip);
  /// Of the input that was last asked for.
  int64_t input_plane() const { return input_plane_; }

 private:
  ImageView fetch_input(const Box& box);
  Box in_elements(Box tile) const;
  void store(const ImageView& chip, const ImageView& dram);

  Machine& machine_;
  const Problem& problem_;
  const Plan& plan_;
  const TilingContext& context_;
  OperandShifts shifts_;
  Ring input_tiles_;
  Ring side_tiles_;
  int64_t input_tile_ = 0;
  int64_t input_plane_ = 0;
  /// Of an input that is staged whole: its rows, or the pixels of its only row.
  int64_t loaded_ = 0;
};

}  // namespace systile::kernels
