#include "ort.h"

#include <systile/host/operators.h>

#include <algorithm>
#include <charconv>

namespace systile::provider {
namespace {

/// Earlier versions describe a value of unknown rank as they do a scalar.
constexpr uint32_t kApiWithRanks = 24;
uint32_t api_version = 0;

std::optional<DType> type_numbered(int32_t number) {
  try {
    return host::dtype_of_onnx(number);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

bool adopt_api(const OrtApiBase& base) {
  // Asking for a version that it lacks would print an error.
  uint32_t minor = kApiWithRanks;
  const std::string_view version = base.GetVersionString();
  if (version.starts_with("1.")) std::from_chars(version.data() + 2, version.data() + version.size(), minor);
  api_version = std::min(minor, kApiWithRanks);
  Ort::InitApi(base.GetApi(api_version));
  return api_version >= kOldestApi;
}

OrtStatus* guarded(const std::function<void()>& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    // Not ORT_EP_FAIL, on which Python's InferenceSession drops the provider for good and carries on.
    const bool is_users = dynamic_cast<const Error*>(&error) != nullptr;
    return Ort::GetApi().CreateStatus(is_users ? ORT_INVALID_ARGUMENT : ORT_FAIL,
                                      fmt::format("Systile: {}", error.what()).c_str());
  }
}

int32_t type_number_of(Ort::ConstValueInfo value) {
  const Ort::ConstTypeInfo type = value.TypeInfo();
  if (type == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return 0;
  return type.GetTensorTypeAndShapeInfo().GetElementType();
}

std::optional<DType> type_of(Ort::ConstValueInfo value) { return type_numbered(type_number_of(value)); }

std::optional<Shape> shape_of(Ort::ConstValueInfo value) {
  if (type_number_of(value) == 0) return std::nullopt;
  const Ort::ConstTensorTypeAndShapeInfo tensor = value.TypeInfo().GetTensorTypeAndShapeInfo();
  const bool has_rank = api_version >= kApiWithRanks ? tensor.HasShape() : tensor.GetDimensionsCount() > 0;
  return has_rank ? std::optional(tensor.GetShape()) : std::nullopt;
}

int32_t type_number(DType type) {
  switch (type) {
    case DType::Float32:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    case DType::Float16:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
    case DType::Float64:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE;
    case DType::Int8:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8;
    case DType::UInt8:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8;
    case DType::Int16:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16;
    case DType::UInt16:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16;
    case DType::Int32:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32;
    case DType::Int64:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
    case DType::Bool:
      return ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL;
  }
  throw InternalError("a type has no number in ONNX");
}

std::span<const std::byte> bytes_of(Ort::ConstValue value) {
  return {static_cast<const std::byte*>(value.GetTensorRawData()), value.GetTensorSizeInBytes()};
}

Tensor copy_of(Ort::ConstValue value) {
  const Ort::TensorTypeAndShapeInfo tensor = value.GetTensorTypeAndShapeInfo();
  return {host::dtype_of_onnx(tensor.GetElementType()), tensor.GetShape(), bytes_of(value)};
}

Ort::Value view_of(const Tensor& tensor) {
  const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(memory, const_cast<std::byte*>(tensor.bytes().data()),
                                  tensor.bytes().size(), tensor.shape().data(), tensor.shape().size(),
                                  static_cast<ONNXTensorElementDataType>(type_number(tensor.type())));
}

Ort::ConstValue initializer_of(Ort::ConstValueInfo value) {
  Ort::ConstValue contents;
  check(value.GetInitializer(contents));
  require(contents != nullptr, "'{}' has no contents", value.GetName());
  return contents;
}

Names names_of(const std::vector<Ort::ConstValueInfo>& values) {
  Names names;
  for (const Ort::ConstValueInfo& value : values) {
    if (value != nullptr) names.push_back(value.GetName());
  }
  return names;
}

bool is_assigned(Ort::ConstNode node) {
  // The C++ wrapper makes a string of the null that stands for none.
  const char* provider = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &provider));
  return provider != nullptr && *provider != '\0';
}

}  // namespace systile::provider
