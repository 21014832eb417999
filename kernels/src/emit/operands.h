#pragma once

// Brings each tile's operands onto the chip and takes its results away. The views that it returns hold
// addresses in the activation memory.

#include "emit/machine.h"
#include "tiling/plan.h"

namespace systile::kernels {

/// Calls `visit` for each stretch of at most `step` in `whole`.
template <typename Visit>
void for_each_step(Interval whole, int64_t step, Visit visit) {
  for (int64_t begin = whole.begin; begin < whole.end; begin += step)
    visit(Interval{begin, std::min(begin + step, whole.end)});
}

/// Calls `visit` with the output pixels of each tile, and all their channels.
template <typename Visit>
void for_each_tile(const Problem& problem, const Plan& plan, Visit visit) {
  for_each_step({0, problem.output.height}, plan.rows, [&](Interval y) {
    for_each_step({0, problem.output.width}, plan.columns, [&](Interval x) {
      visit(Box{y, x, {0, problem.outputs()}});
    });
  });
}

/// A pixel for each of the view's, and no taps.
isa::Window window_of(const View& chip);
isa::Stream stream_of(const View& chip);

class Operands {
 public:
  /// Where a tile's results go, and its residual or second operand.
  struct Sides {
    View output;
    View side;
  };

  /// It borrows all four.
  Operands(Machine& machine, const Problem& problem, const Plan& plan, const Site& site);

  /// For a box that lies inside the input.
  View input(const Box& box);
  /// The window through which the tile's pixels see the given channels of the input.
  isa::Window input_window(const Box& tile, const Geometry& geometry);
  /// Each tile is opened, computed and closed before the next.
  Sides open(const Box& tile);
  void close(const Box& tile, const Sides& sides);
  void finish();

 private:
  View located(const View& view) const;
  Box in_elements(Box tile) const;
  void load(const View& dram, const View& chip);
  void store(const View& chip, const View& dram);

  Machine& machine_;
  const Problem& problem_;
  const Plan& plan_;
  const Site& site_;
  /// Of an input that is staged whole: its rows, or the pixels of its only row.
  int64_t loaded_ = 0;
};

}  // namespace systile::kernels
