#pragma once

// Moving elements about, whatever their type.

#include <systile/host/strided.h>
#include <systile/host/transpose.h>

#include "call.h"

namespace systile::host {

inline int64_t divide_up(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

/// The product of the dimensions from `begin` up to `end`.
int64_t product(const Shape& shape, int64_t begin, int64_t end);

/// A tensor seen as outer x length x inner. A lane is the `length` elements, `inner` apart, along the axis.
struct Lanes {
  int64_t outer;
  int64_t length;
  int64_t inner;

  int64_t count() const { return outer * inner; }
  int64_t start(int64_t lane) const { return lane / inner * length * inner + lane % inner; }
};
Lanes lanes_along(const Shape& shape, int64_t axis);

/// NumPy's rule. Throws Error if the shapes do not agree.
Shape broadcast_shapes(const Shape& left, const Shape& right);
/// The strides that read a tensor of shape `from` as if it had shape `to`.
Integers broadcast_strides(const Shape& from, const Shape& to);
Tensor broadcast(const Tensor& tensor, const Shape& shape);

/// The elements at `offset` plus an index below `counts` times `strides`, as a flat tensor.
Tensor copy_strided(const Tensor& tensor, const Shape& counts, const Integers& strides, int64_t offset = 0);

/// As an index for `take`: its `fill`, in place of the tensor's elements.
inline constexpr int64_t kFillIndex = -1;
/// The slices along `axis` at `indices`, which must be in range. `fill` is one element; null means zero.
Tensor take(const Tensor& tensor, int64_t axis, std::span<const int64_t> indices,
            const Tensor* fill = nullptr);

/// The axes in an order in which changing them one by one from `from` to `to` never outgrows both shapes.
Integers shrinking_axes_first(const Shape& from, const Shape& to);

/// Throws Error unless `permutation` names each axis once.
Shape permuted(const Shape& shape, const Integers& permutation);

}  // namespace systile::host
