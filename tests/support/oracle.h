#pragma once

// Matrix products, convolutions and floors in plain loops. It uses nothing of the product's.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace oracle {

using Index = std::vector<int64_t>;

/// Row-major integers. An axis of extent 1 broadcasts, and leading indices beyond the rank are ignored.
struct Array {
  Index shape;
  std::vector<int64_t> values;

  int64_t at(const Index& index) const {
    int64_t place = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      place = place * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
    }
    return values.at(place);
  }
};

template <typename Function>
Array tabulate(const Index& shape, Function value_at) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  Array result{shape, {}};
  Index index(shape.size());
  for (int64_t place = 0; place < count; ++place) {
    int64_t rest = place;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) index[axis] = rest % shape[axis];
    result.values.push_back(value_at(index));
  }
  return result;
}

/// An operand, with one zero point or one for each output channel.
struct Operand {
  Array levels;
  std::vector<int32_t> zeros{0};
  bool transposed = false;

  int64_t at(Index index, int64_t channel = 0) const {
    if (transposed) std::swap(index[index.size() - 2], index.back());
    return levels.at(index) - zeros[zeros.size() == 1 ? 0 : channel];
  }
};

inline Array matmul(const Operand& lhs, const Operand& rhs, const Index& output_shape, int64_t depth) {
  return tabulate(output_shape, [&](const Index& index) {
    Index left = index;
    Index right = index;
    int64_t sum = 0;
    for (int64_t p = 0; p < depth; ++p) {
      left.back() = right[right.size() - 2] = p;
      sum += lhs.at(left) * rhs.at(right, index.back());
    }
    return sum;
  });
}

struct Sweep {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  int64_t positions(int64_t extent, int64_t taps) const {
    int64_t count = 0;
    while (count * stride + (taps - 1) * dilation < before + extent + after) ++count;
    return count;
  }
};

/// The image is NHWC, and the weights are [output channel, height, width, channel of the group].
inline Array convolve(const Operand& image, const Operand& weights, Sweep down, Sweep across) {
  const Index& in = image.levels.shape;
  const Index& filter = weights.levels.shape;
  const int64_t filters_a_group = filter[0] / (in[3] / filter[3]);
  const Index shape{in[0], down.positions(in[1], filter[1]), across.positions(in[2], filter[2]), filter[0]};
  return tabulate(shape, [&](const Index& at) {
    int64_t sum = 0;
    for (int64_t ty = 0; ty < filter[1]; ++ty) {
      for (int64_t tx = 0; tx < filter[2]; ++tx) {
        const int64_t y = at[1] * down.stride + ty * down.dilation - down.before;
        const int64_t x = at[2] * across.stride + tx * across.dilation - across.before;
        if (y < 0 || y >= in[1] || x < 0 || x >= in[2]) continue;
        for (int64_t c = 0; c < filter[3]; ++c) {
          sum += image.at({at[0], y, x, at[3] / filters_a_group * filter[3] + c}) *
                 weights.at({at[3], ty, tx, c}, at[3]);
        }
      }
    }
    return sum;
  });
}

/// Ties round upwards.
inline int64_t requantise(int64_t sum, double scale, int64_t zero, int64_t low, int64_t high) {
  const auto rounded = static_cast<int64_t>(std::floor(static_cast<long double>(sum) * scale + 0.5L));
  return std::clamp(rounded + zero, low, high);
}

/// The value of a float16.
inline double half_value(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? HUGE_VAL : std::nan("");
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

/// Whether `result` is the floor of `value`, down to the sign of a zero.
inline bool is_floor(double result, double value) {
  if (std::isnan(value)) return std::isnan(result);
  return result == std::floor(value) && std::signbit(result) == std::signbit(value);
}

}  // namespace oracle
