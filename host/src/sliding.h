#pragma once

// What convolutions and pools share.

#include <systile/host/window.h>

#include <algorithm>

#include "layout.h"

namespace systile::host {

struct Interval {
  int64_t begin;
  int64_t end;

  int64_t size() const { return std::max<int64_t>(end - begin, 0); }
};

/// The steps i below `count` for which start + i * stride is from 0 up to `limit`.
inline Interval steps_inside(int64_t start, int64_t stride, int64_t count, int64_t limit) {
  return {divide_up(std::max<int64_t>(-start, 0), stride),
          std::min(count, divide_up(std::max<int64_t>(limit - start, 0), stride))};
}

/// The shape of a windowed operator's output, with as many dimensions as its input.
inline Shape windowed_shape(const Shape& input, int64_t channels, const Window& window) {
  if (input.size() == 3) return {input[0], channels, window.width.output};
  return {input[0], channels, window.height.output, window.width.output};
}

}  // namespace systile::host
