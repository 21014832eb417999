#include <systile/isa/error.h>
#include <systile/kernels/window.h>

namespace systile {

Window Window::whole(const Shape& shape) {
  Window window;
  for (const int64_t extent : shape) window.axes.push_back({0, extent});
  return window;
}

Shape Window::extents() const {
  Shape shape;
  for (const Interval& axis : axes) shape.push_back(axis.size());
  return shape;
}

Window Window::split(size_t axis, int64_t index, int64_t parts) const {
  require(axis < axes.size(), "a window of {} axes cannot be split along axis {}", axes.size(), axis);
  require(index >= 0 && index < parts && parts <= kMaxElements, "a window has no piece {} of {}", index,
          parts);
  const Interval all = axes[axis];
  Window piece = *this;
  piece.axes[axis] = {all.begin + all.size() * index / parts, all.begin + all.size() * (index + 1) / parts};
  return piece;
}

}  // namespace systile
