#pragma once

// Loop nests that step through two tensors.

#include <systile/base/parallel.h>
#include <systile/isa/tensor.h>

#include <algorithm>

namespace systile::host {

struct Loop {
  int64_t count = 1;
  int64_t left_stride = 0;
  int64_t right_stride = 0;
};

/// The loops, outermost first, with neighbours that step evenly merged.
std::vector<Loop> merge_loops(const Shape& counts, const std::vector<int64_t>& left_strides,
                              const std::vector<int64_t>& right_strides);
/// Removes the innermost loop and returns it, or a loop of one step if there is none.
Loop pop_innermost(std::vector<Loop>& loops);
int64_t steps_of(std::span<const Loop> loops);

/// A place in a nest, with its offsets into both tensors. The loops must outlive it, and none may be empty.
class Walker {
 public:
  Walker(std::span<const Loop> loops, int64_t step) : loops_(loops), indices_(loops.size()) {
    for (size_t i = loops.size(); i-- > 0; step /= loops[i].count) move(i, step % loops[i].count);
  }

  void advance() {
    for (size_t i = loops_.size(); i-- > 0; move(i, -indices_[i])) {
      if (indices_[i] + 1 < loops_[i].count) return move(i, 1);
    }
  }

  int64_t left = 0;
  int64_t right = 0;

 private:
  void move(size_t loop, int64_t steps) {
    indices_[loop] += steps;
    left += steps * loops_[loop].left_stride;
    right += steps * loops_[loop].right_stride;
  }

  std::span<const Loop> loops_;
  std::vector<int64_t> indices_;
};

/// Calls `visit(step, left, right, run)` for stretches of the innermost loop that cover the nest, on any
/// core. The first three say where a stretch starts.
template <typename Visit>
void for_each_run(std::vector<Loop> loops, const Visit& visit) {
  const Loop inner = pop_innermost(loops);
  parallel_stretches(steps_of(loops) * inner.count, 1, [&](int64_t step, int64_t end) {
    Walker outer(loops, step / inner.count);
    for (int64_t skipped = step % inner.count; step < end; skipped = 0, outer.advance()) {
      const Loop run{std::min(inner.count - skipped, end - step), inner.left_stride, inner.right_stride};
      visit(step, outer.left + skipped * run.left_stride, outer.right + skipped * run.right_stride, run);
      step += run.count;
    }
  });
}

}  // namespace systile::host
