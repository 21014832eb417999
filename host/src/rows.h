#pragma once

// Sums and searches along a row, written so that they vectorise and give the same on every processor.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>

namespace systile::host {

/// The sum of `term` of each value, in double.
template <typename T, typename Term = std::identity>
double sum_of(std::span<const T> row, Term term = {}) {
  constexpr size_t kParts = 8;
  std::array<double, kParts> parts{};
  size_t i = 0;
  for (; i + kParts <= row.size(); i += kParts) {
#pragma GCC unroll 8
    for (size_t part = 0; part < kParts; ++part) parts[part] += term(static_cast<double>(row[i + part]));
  }
  double sum = std::accumulate(parts.begin(), parts.end(), 0.0);
  for (; i < row.size(); ++i) sum += term(static_cast<double>(row[i]));
  return sum;
}

/// An integer that orders as the float does, with NaN above all. Compilers vectorise a search of integers
/// only.
inline int32_t rank_of(float value) {
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t magnitude = bits & INT32_MAX;
  const int32_t sign = bits >> 31;
  return magnitude > 0x7f800000 ? INT32_MAX : (magnitude ^ sign) - sign;
}

inline int32_t largest_rank(std::span<const float> row) {
  int32_t largest = INT32_MIN;
  for (const float value : row) largest = std::max(largest, rank_of(value));
  return largest;
}

/// Of at least one. In float it is NaN if any is.
inline float largest_of(std::span<const float> row) {
  const int32_t rank = largest_rank(row);
  return std::bit_cast<float>(rank < 0 ? -rank | INT32_MIN : rank);
}
inline double largest_of(std::span<const double> row) { return std::ranges::max(row); }

inline int8_t largest_of(std::span<const int8_t> row) {
  int8_t largest = INT8_MIN;
  for (const int8_t value : row) largest = std::max(largest, value);
  return largest;
}

/// The first, if several are.
inline int64_t index_of_largest(std::span<const int8_t> row) {
  return static_cast<const int8_t*>(std::memchr(row.data(), largest_of(row), row.size())) - row.data();
}
inline int32_t index_of_largest(std::span<const float> row) {
  const int32_t largest = largest_rank(row);
  const auto count = static_cast<int32_t>(row.size());
  int32_t first = count;
  for (int32_t i = 0; i < count; ++i) first = std::min(first, i + (rank_of(row[i]) == largest ? 0 : count));
  return first;
}

}  // namespace systile::host
