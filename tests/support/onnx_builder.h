#pragma once

// Builds ONNX models for tests. Link the test to onnx_proto.
//
//   OnnxBuilder model;
//   const std::string x = model.input("x", {1, 3, 8, 8});
//   const std::string w = model.constant(random_tensor({4, 3, 3, 3}, 1));
//   model.output(model.node("Conv", {x, w}, {{"pads", Ints{1, 1, 1, 1}}}));
//   const Graph graph = model.import();

#include <onnx/onnx_pb.h>
#include <systile/compiler/import.h>

#include <random>

namespace systile::test {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;

/// Uniform float32 values, the same for a seed on every platform.
inline Tensor random_tensor(const Shape& shape, uint32_t seed, float low = -1, float high = 1) {
  std::mt19937 random(seed);
  Tensor tensor(DType::Float32, shape);
  for (float& value : tensor.mutable_values<float>()) {
    value = low + (high - low) * static_cast<float>(random() >> 8) * 0x1p-24F;
  }
  return tensor;
}

/// The values, converted to `type`.
inline Tensor tensor_of(const Shape& shape, const Floats& values, DType type = DType::Float32) {
  return Tensor::of(DType::Float32, shape, values).cast(type);
}

inline Floats floats_of(const Tensor& tensor) {
  const Tensor single = tensor.cast(DType::Float32);
  return {single.values<float>().begin(), single.values<float>().end()};
}

class OnnxBuilder {
 public:
  using Attributes = std::map<std::string, host::Attribute>;
  using Names = std::vector<std::string>;

  explicit OnnxBuilder(int64_t opset = 17) {
    model_.set_ir_version(8);
    model_.add_opset_import()->set_version(opset);
  }

  /// -1 makes a dimension symbolic.
  std::string input(const std::string& name, const Shape& shape, DType type = DType::Float32) {
    onnx::TensorShapeProto& dimensions = *declare(*graph().add_input(), name, type).mutable_shape();
    for (const int64_t extent : shape) {
      if (extent < 0) {
        dimensions.add_dim()->set_dim_param("n");
      } else {
        dimensions.add_dim()->set_dim_value(extent);
      }
    }
    return name;
  }

  std::string constant(const Tensor& tensor) {
    onnx::TensorProto& proto = *graph().add_initializer();
    proto.set_name("constant" + std::to_string(graph().initializer_size()));
    write(tensor, proto);
    return proto.name();
  }
  std::string integers(const Ints& values) {
    return constant(Tensor::of(DType::Int64, {std::ssize(values)}, values));
  }
  std::string scalar(float value, DType type = DType::Float32) {
    return constant(tensor_of({}, {value}, type));
  }

  /// `op` may have a domain in front, as in "com.microsoft.QGemm". The nth node, from 1, is named as in
  /// "Conv3", and its first output as in "Conv3_0".
  Names node_with_outputs(const std::string& op, const Names& inputs, int outputs,
                          const Attributes& attributes = {}) {
    onnx::NodeProto& proto = *graph().add_node();
    const size_t dot = op.rfind('.');
    if (dot != std::string::npos) proto.set_domain(op.substr(0, dot));
    proto.set_op_type(op.substr(dot + 1));
    proto.set_name(proto.op_type() + std::to_string(graph().node_size()));
    for (const std::string& name : inputs) proto.add_input(name);
    for (int i = 0; i < outputs; ++i) proto.add_output(proto.name() + "_" + std::to_string(i));
    for (const auto& [key, value] : attributes) write(key, value, *proto.add_attribute());
    return {proto.output().begin(), proto.output().end()};
  }
  std::string node(const std::string& op, const Names& inputs, const Attributes& attributes = {}) {
    return node_with_outputs(op, inputs, 1, attributes)[0];
  }

  /// QuantizeLinear and then DequantizeLinear.
  std::string quantized(const std::string& value, float scale, float zero_point = 0,
                        DType type = DType::Int8) {
    const std::string step = scalar(scale);
    const std::string zero = scalar(zero_point, type);
    return node("DequantizeLinear", {node("QuantizeLinear", {value, step, zero}), step, zero});
  }

  void output(const std::string& name, DType type = DType::Float32) {
    declare(*graph().add_output(), name, type);
  }

  /// For what the methods above cannot express, such as damage.
  onnx::ModelProto& proto() { return model_; }
  onnx::GraphProto& graph() { return *model_.mutable_graph(); }

  std::string bytes() const { return model_.SerializeAsString(); }
  /// The model is called "model.onnx" in messages.
  Graph import(const ImportOptions& options = {}) const {
    const std::string file = bytes();
    return import_model(std::as_bytes(std::span(file)), "model.onnx", options);
  }

 private:
  static int number_of(DType type) {
    // In the order of DType.
    constexpr int kNumbers[] = {1, 10, 11, 3, 2, 5, 4, 6, 7, 9};
    return kNumbers[static_cast<int>(type)];
  }

  static onnx::TypeProto::Tensor& declare(onnx::ValueInfoProto& proto, const std::string& name, DType type) {
    proto.set_name(name);
    onnx::TypeProto::Tensor& tensor = *proto.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(number_of(type));
    return tensor;
  }

  static void write(const Tensor& tensor, onnx::TensorProto& proto) {
    proto.set_data_type(number_of(tensor.type()));
    for (const int64_t extent : tensor.shape()) proto.add_dims(extent);
    proto.set_raw_data(tensor.bytes().data(), tensor.bytes().size());
  }

  static void write(const std::string& key, const host::Attribute& value, onnx::AttributeProto& proto) {
    using Proto = onnx::AttributeProto;
    // In the order of Attribute's alternatives.
    constexpr Proto::AttributeType kTypes[] = {Proto::INT,  Proto::FLOAT,  Proto::STRING,
                                               Proto::INTS, Proto::FLOATS, Proto::TENSOR};
    proto.set_name(key);
    proto.set_type(kTypes[value.index()]);
    if (const auto* integer = std::get_if<int64_t>(&value)) proto.set_i(*integer);
    if (const auto* real = std::get_if<float>(&value)) proto.set_f(*real);
    if (const auto* text = std::get_if<std::string>(&value)) proto.set_s(*text);
    if (const auto* list = std::get_if<Ints>(&value)) proto.mutable_ints()->Add(list->begin(), list->end());
    if (const auto* list = std::get_if<Floats>(&value))
      proto.mutable_floats()->Add(list->begin(), list->end());
    if (const auto* tensor = std::get_if<Tensor>(&value)) write(*tensor, *proto.mutable_t());
  }

  onnx::ModelProto model_;
};

}  // namespace systile::test
