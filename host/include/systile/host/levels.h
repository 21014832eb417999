#pragma once

// Between float32 and integers of 8 or 16 bits, by one scale:
//   level = saturate(round_to_even(real / scale) + zero_point),  real = (level - zero_point) * scale.

#include <systile/isa/tensor.h>

namespace systile::host {

/// Whether it is one of those integer types.
bool has_levels(DType type);

struct Levels {
  Tensor values;
  /// Whether any real was NaN, or lay more than a step outside the type's range.
  bool any_outside = false;
};

Levels to_levels(const Tensor& reals, float scale, int32_t zero_point, DType type);
Tensor from_levels(const Tensor& levels, float scale, int32_t zero_point);
/// The least and the greatest, of at least one.
std::pair<int32_t, int32_t> extreme_levels(const Tensor& levels);

}  // namespace systile::host
