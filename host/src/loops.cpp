#include "loops.h"

namespace systile::host {

std::vector<Loop> merge_loops(const Shape& counts, const std::vector<int64_t>& left_strides,
                              const std::vector<int64_t>& right_strides) {
  std::vector<Loop> loops;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    Loop loop{counts[axis], left_strides[axis], right_strides[axis]};
    if (loop.count == 1) continue;
    if (!loops.empty() && loops.back().left_stride == loop.count * loop.left_stride &&
        loops.back().right_stride == loop.count * loop.right_stride) {
      loop.count *= pop_innermost(loops).count;
    }
    loops.push_back(loop);
  }
  return loops;
}

Loop pop_innermost(std::vector<Loop>& loops) {
  if (loops.empty()) return {};
  const Loop innermost = loops.back();
  loops.pop_back();
  return innermost;
}

int64_t steps_of(std::span<const Loop> loops) {
  int64_t steps = 1;
  for (const Loop& loop : loops) steps *= loop.count;
  return steps;
}

}  // namespace systile::host
