#include "layout.h"

#include <algorithm>
#include <numeric>

namespace systile::host {
namespace {

/// Calls `visit` with an unsigned integer as wide as an element of `type`.
template <typename Visit>
void with_word(DType type, Visit visit) {
  const int64_t width = size_of(type);
  if (width == 1) return visit(uint8_t{});
  if (width == 2) return visit(uint16_t{});
  if (width == 4) return visit(uint32_t{});
  visit(uint64_t{});
}

/// Left strides are the source's and right strides the target's, whose columns are adjacent.
template <typename Word>
void copy_plane(const Word* source, Word* target, Loop rows, Loop columns) {
  if (columns.left_stride == 1) {
    for (int64_t row = 0; row < rows.count; ++row) {
      std::copy_n(source + row * rows.left_stride, columns.count, target + row * rows.right_stride);
    }
    return;
  }
  // In tiles, so that a transposition uses each cache line that it reads before losing it.
  constexpr int64_t kTileRows = 64;
  constexpr int64_t kTileColumns = 16;
  for (int64_t top = 0; top < rows.count; top += kTileRows) {
    for (int64_t left = 0; left < columns.count; left += kTileColumns) {
      const int64_t right = std::min(left + kTileColumns, columns.count);
      for (int64_t row = top; row < std::min(top + kTileRows, rows.count); ++row) {
        const Word* from = source + row * rows.left_stride;
        Word* to = target + row * rows.right_stride;
        for (int64_t column = left; column < right; ++column) to[column] = from[column * columns.left_stride];
      }
    }
  }
}

void walk_from(std::span<const Loop> loops, int64_t left, int64_t right,
               const std::function<void(int64_t, int64_t)>& visit) {
  if (loops.empty()) return visit(left, right);
  const Loop& loop = loops.front();
  for (int64_t step = 0; step < loop.count; ++step) {
    walk_from(loops.subspan(1), left + step * loop.left_stride, right + step * loop.right_stride, visit);
  }
}

}  // namespace

int64_t product(const Shape& shape, int64_t begin, int64_t end) {
  return std::accumulate(shape.begin() + begin, shape.begin() + end, int64_t{1}, std::multiplies<>());
}

Lanes lanes_along(const Shape& shape, int64_t axis) {
  return {product(shape, 0, axis), shape[axis], product(shape, axis + 1, std::ssize(shape))};
}

Integers strides_of(const Shape& shape) {
  Integers strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies<>());
  return strides;
}

Shape broadcast_shapes(const Shape& left, const Shape& right) {
  const bool left_is_longer = left.size() > right.size();
  const Shape& shorter = left_is_longer ? right : left;
  Shape result = left_is_longer ? left : right;
  auto extent = result.end() - std::ssize(shorter);
  for (const int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (other != *extent++ && other != 1) {
      fail("the shapes {} and {} do not broadcast together", to_string(left), to_string(right));
    }
  }
  return result;
}

Integers broadcast_strides(const Shape& from, const Shape& to) {
  Integers strides = strides_of(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

Tensor broadcast(const Tensor& tensor, const Shape& shape) {
  return copy_strided(tensor, shape, broadcast_strides(tensor.shape(), shape)).reshaped(shape);
}

std::vector<Loop> merge_loops(const Shape& counts, const Integers& left_strides,
                              const Integers& right_strides) {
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

void walk(std::span<const Loop> loops, const std::function<void(int64_t, int64_t)>& visit) {
  walk_from(loops, 0, 0, visit);
}

Tensor copy_strided(const Tensor& tensor, const Shape& counts, const Integers& strides, int64_t offset) {
  const int64_t size = product(counts, 0, std::ssize(counts));
  if (size == 0) return {tensor.type(), {0}};
  std::vector<Loop> loops = merge_loops(counts, strides, strides_of(counts));
  const Loop columns = pop_innermost(loops);
  if (columns.count == size && columns.left_stride == 1 && size == tensor.size())
    return tensor.reshaped({size});

  // The rows of each plane are the loop that steps least far in the source.
  const auto nearest = std::min_element(loops.begin(), loops.end(), [](const Loop& a, const Loop& b) {
    return std::abs(a.left_stride) < std::abs(b.left_stride);
  });
  if (nearest != loops.end()) std::rotate(nearest, nearest + 1, loops.end());
  const Loop rows = pop_innermost(loops);

  Tensor result(tensor.type(), {size});
  with_word(tensor.type(), [&]<typename Word>(Word) {
    const Word* source = tensor.values<Word>().data() + offset;
    Word* target = result.mutable_values<Word>().data();
    walk(loops, [&](int64_t from, int64_t to) { copy_plane(source + from, target + to, rows, columns); });
  });
  return result;
}

Tensor take(const Tensor& tensor, int64_t axis, std::span<const int64_t> indices, const Tensor* fill) {
  const Lanes lanes = lanes_along(tensor.shape(), axis);
  Shape shape = tensor.shape();
  shape[axis] = std::ssize(indices);
  Tensor result(tensor.type(), shape);
  with_word(tensor.type(), [&]<typename Word>(Word) {
    const Word filler = fill == nullptr ? 0 : fill->values<Word>()[0];
    const Word* source = tensor.values<Word>().data();
    Word* target = result.mutable_values<Word>().data();
    for (int64_t outer = 0; outer < lanes.outer; ++outer, source += lanes.length * lanes.inner) {
      for (const int64_t index : indices) {
        target = index == kFillIndex ? std::fill_n(target, lanes.inner, filler)
                                     : std::copy_n(source + index * lanes.inner, lanes.inner, target);
      }
    }
  });
  return result;
}

Integers shrinking_axes_first(const Shape& from, const Shape& to) {
  Integers axes = first_integers(std::ssize(from));
  std::stable_partition(axes.begin(), axes.end(), [&](int64_t axis) { return to[axis] < from[axis]; });
  return axes;
}

Shape permuted(const Shape& shape, const Integers& permutation) {
  const Integers axes = first_integers(std::ssize(shape));
  if (!std::is_permutation(axes.begin(), axes.end(), permutation.begin(), permutation.end())) {
    fail("{} is not a permutation of {} axes", list_text(permutation), shape.size());
  }
  Shape result;
  for (const int64_t axis : permutation) result.push_back(shape[axis]);
  return result;
}

Tensor transpose(const Tensor& tensor, const Integers& permutation) {
  const Shape shape = permuted(tensor.shape(), permutation);
  return copy_strided(tensor, shape, permuted(strides_of(tensor.shape()), permutation)).reshaped(shape);
}

}  // namespace systile::host
