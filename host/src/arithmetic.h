#pragma once

// Broadcasting arithmetic for other operators to build on. It is done, and returned, in the working type of
// the left operand.

#include <systile/isa/tensor.h>

#include <cmath>

namespace systile::host {

Tensor add(const Tensor& left, const Tensor& right);
Tensor subtract(const Tensor& left, const Tensor& right);
Tensor multiply(const Tensor& left, const Tensor& right);
Tensor divide(const Tensor& left, const Tensor& right);

inline Tensor scalar(double value) { return Tensor::of<double>(DType::Float64, {}, {value}); }

/// Sums and products that wrap, where signed overflow would be undefined.
template <typename T>
T wrapping_add(T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<uint64_t>(a) + static_cast<uint64_t>(b);
  return a + b;
}
template <typename T>
T wrapping_subtract(T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<uint64_t>(a) - static_cast<uint64_t>(b);
  return a - b;
}
template <typename T>
T wrapping_multiply(T a, T b) {
  if constexpr (std::is_integral_v<T>) return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  return a * b;
}

/// NaN if either is.
template <typename T>
T larger(T a, T b) {
  return a > b || std::isnan(a) ? a : b;
}
template <typename T>
T smaller(T a, T b) {
  return a < b || std::isnan(a) ? a : b;
}

}  // namespace systile::host
