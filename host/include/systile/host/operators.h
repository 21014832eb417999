#pragma once

#include <systile/isa/tensor.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace systile::host {

/// As a count of inputs or outputs: any number.
inline constexpr size_t kVariadic = SIZE_MAX;

/// The one operator that is not ONNX's.
inline constexpr char kDetectionPostProcess[] = "TFLite_Detection_PostProcess";

/// An ONNX operator that `infer` and `evaluate` implement, in its form at the newest opset.
struct Operator {
  std::string_view name;
  /// The first `min_inputs` are required; the others may be left out.
  size_t min_inputs = 1;
  size_t max_inputs = 1;
  size_t max_outputs = 1;
  /// Every attribute that is understood. `infer` refuses any other, and any value that is not implemented.
  std::vector<std::string_view> attributes;

  bool has_attribute(std::string_view attribute) const;
};

/// Every operator, sorted by name.
std::span<const Operator> operators();

/// Null if there is no such operator.
const Operator* find_operator(std::string_view name);

/// The type with this number in ONNX's TensorProto.DataType, as Cast's `to` gives it. Throws Error if
/// Systile has no such type.
DType dtype_of_onnx(int64_t number);

}  // namespace systile::host
