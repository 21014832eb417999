#pragma once

#include <systile/isa/integers.h>
#include <systile/isa/tensor.h>

#include <vector>

namespace systile {

/// A box within a kernel's output: one interval for each of its axes.
struct Window {
  std::vector<Interval> axes;

  static Window whole(const Shape& shape);
  Shape extents() const;
  /// The `index`th of `parts` nearly equal pieces along an axis. A piece is empty if there are too many.
  Window split(size_t axis, int64_t index, int64_t parts) const;

  bool operator==(const Window&) const = default;
};

}  // namespace systile
