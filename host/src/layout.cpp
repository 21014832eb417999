#include "layout.h"

#include <algorithm>
#include <numeric>

#include "loops.h"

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

}  // namespace

int64_t product(const Shape& shape, int64_t begin, int64_t end) {
  return std::accumulate(shape.begin() + begin, shape.begin() + end, int64_t{1}, std::multiplies<>());
}

Lanes lanes_along(const Shape& shape, int64_t axis) {
  return {product(shape, 0, axis), shape[axis], product(shape, axis + 1, std::ssize(shape))};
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

Tensor copy_strided(const Tensor& tensor, const Shape& counts, const Integers& strides, int64_t offset) {
  const int64_t size = product(counts, 0, std::ssize(counts));
  if (size == 0) return {tensor.type(), {0}};
  const Integers dense = strides_of(counts);
  const std::vector<Loop> loops = merge_loops(counts, strides, dense);
  if (loops.size() == 1 && loops[0].left_stride == 1 && size == tensor.size()) return tensor.reshaped({size});
  Tensor result = Tensor::unfilled(tensor.type(), {size});
  const int64_t width = size_of(tensor.type());
  copy_elements(width, counts, {tensor.bytes().data() + offset * width, strides},
                {result.mutable_bytes().data(), dense});
  return result;
}

Tensor take(const Tensor& tensor, int64_t axis, std::span<const int64_t> indices, const Tensor* fill) {
  const Lanes lanes = lanes_along(tensor.shape(), axis);
  Shape shape = tensor.shape();
  shape[axis] = std::ssize(indices);
  Tensor result = Tensor::unfilled(tensor.type(), shape);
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
