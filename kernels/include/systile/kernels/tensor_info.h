#pragma once

#include <systile/isa/tensor.h>

#include <vector>

namespace systile {

/// real = scale * (integer - zero point). A list is empty (a scale of 1, a zero point of 0), has one entry
/// or, for weights only, has one for each output channel.
struct Quantization {
  std::vector<float> scales{};
  std::vector<int32_t> zero_points{};

  float scale(size_t channel = 0) const { return scales.empty() ? 1 : scales[channel % scales.size()]; }
  int32_t zero_point(size_t channel = 0) const {
    return zero_points.empty() ? 0 : zero_points[channel % zero_points.size()];
  }
  bool operator==(const Quantization&) const = default;
};

/// Describes a kernel's operand. An output whose description is empty is filled in by `configure`.
struct TensorInfo {
  DType type = DType::Int8;
  Shape shape{};
  Quantization quantization{};
  /// In values. Without strides, the tensor is dense and row-major.
  std::vector<int64_t> strides{};
  int64_t offset = 0;
  /// Whether its values are known when the program is built.
  bool constant = false;

  bool empty() const { return shape.empty(); }
  bool operator==(const TensorInfo&) const = default;
};

}  // namespace systile
