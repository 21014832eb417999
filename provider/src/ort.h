#pragma once

// Between ONNX Runtime's types and Systile's.

#include <onnxruntime_cxx_api.h>
#include <systile/isa/error.h>
#include <systile/isa/tensor.h>

#include <functional>
#include <map>
#include <optional>

namespace systile::provider {

inline constexpr char kProviderName[] = "SystileExecutionProvider";
/// The first version of the interface with providers that compile. Nothing later is implemented.
inline constexpr uint32_t kOldestApi = 23;

using Names = std::vector<std::string>;
using Values = std::map<std::string, Tensor>;

/// Comes before any other use of ONNX Runtime. False if it is older than kOldestApi.
bool adopt_api(const OrtApiBase& base);

/// No exception may reach ONNX Runtime, so every entry point works inside this. Null means success.
OrtStatus* guarded(const std::function<void()>& action) noexcept;

/// None if it is no tensor, or if Systile has no such type.
std::optional<DType> type_of(Ort::ConstValueInfo value);
/// ONNX's number for a tensor's elements, or 0.
int32_t type_number_of(Ort::ConstValueInfo value);
/// With -1 for an open dimension. None if not even the rank is known.
std::optional<Shape> shape_of(Ort::ConstValueInfo value);
int32_t type_number(DType type);

std::span<const std::byte> bytes_of(Ort::ConstValue value);
Tensor copy_of(Ort::ConstValue value);
/// Valid while the tensor is. It must not be written to.
Ort::Value view_of(const Tensor& tensor);
Ort::ConstValue initializer_of(Ort::ConstValueInfo value);

/// Without the optional ones that are left out.
Names names_of(const std::vector<Ort::ConstValueInfo>& values);
/// Whether a provider has already taken it.
bool is_assigned(Ort::ConstNode node);

inline void check(const Ort::Status& status) {
  if (!status.IsOK()) throw Error(status.GetErrorMessage());
}

}  // namespace systile::provider
