#include "model/excerpt.h"

#include <onnx/onnx_pb.h>
#include <systile/compiler/import.h>

#include <algorithm>
#include <set>

namespace systile::provider {
namespace {

using onnx::AttributeProto;

/// From this version, an initialiser need not be an input too.
constexpr int64_t kOldestIrVersion = 4;
constexpr int64_t kAnyOpset = 17;

void declare(const std::string& name, int32_t type, const std::optional<Shape>& shape,
             onnx::ValueInfoProto& proto) {
  proto.set_name(name);
  if (type == 0) return;
  onnx::TypeProto::Tensor& tensor = *proto.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  if (!shape) return;
  onnx::TensorShapeProto& dimensions = *tensor.mutable_shape();
  for (const int64_t extent : *shape) {
    onnx::TensorShapeProto::Dimension& dimension = *dimensions.add_dim();
    if (extent != Declaration::kOpen) dimension.set_dim_value(extent);
  }
}

void declare(Ort::ConstValueInfo value, const std::optional<Shape>& shape, onnx::ValueInfoProto& proto) {
  declare(value.GetName(), type_number_of(value), shape, proto);
}

void write_tensor(Ort::ConstValue value, onnx::TensorProto& proto) {
  const Ort::TensorTypeAndShapeInfo tensor = value.GetTensorTypeAndShapeInfo();
  proto.set_data_type(tensor.GetElementType());
  for (const int64_t extent : tensor.GetShape()) proto.add_dims(extent);
  if (tensor.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    for (size_t index = 0; index < tensor.GetElementCount(); ++index)
      proto.add_string_data(value.GetStringTensorElement(index));
  } else {
    const std::span<const std::byte> bytes = bytes_of(value);
    proto.set_raw_data(bytes.data(), bytes.size());
  }
}

void write_initializer(Ort::ConstValueInfo value, onnx::TensorProto& proto) {
  proto.set_name(value.GetName());
  write_tensor(initializer_of(value), proto);
}

template <typename T>
T one_of(Ort::ConstOpAttr attribute) {
  T value{};
  check(attribute.GetValue(value));
  return value;
}

template <typename T, typename Field>
void write_list(Ort::ConstOpAttr attribute, Field& field) {
  std::vector<T> values;
  check(attribute.GetValueArray(values));
  for (T& value : values) field.Add(std::move(value));
}

AttributeProto::AttributeType write_attribute(Ort::ConstOpAttr attribute, AttributeProto& proto) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      proto.set_i(one_of<int64_t>(attribute));
      return AttributeProto::INT;
    case ORT_OP_ATTR_FLOAT:
      proto.set_f(one_of<float>(attribute));
      return AttributeProto::FLOAT;
    case ORT_OP_ATTR_STRING:
      proto.set_s(one_of<std::string>(attribute));
      return AttributeProto::STRING;
    case ORT_OP_ATTR_INTS:
      write_list<int64_t>(attribute, *proto.mutable_ints());
      return AttributeProto::INTS;
    case ORT_OP_ATTR_FLOATS:
      write_list<float>(attribute, *proto.mutable_floats());
      return AttributeProto::FLOATS;
    case ORT_OP_ATTR_STRINGS:
      write_list<std::string>(attribute, *proto.mutable_strings());
      return AttributeProto::STRINGS;
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value tensor;
      check(attribute.GetTensorAttributeAsOrtValue(tensor));
      write_tensor(tensor.GetConst(), *proto.mutable_t());
      return AttributeProto::TENSOR;
    }
    default:
      fail("the attribute '{}' has a type that cannot be read", attribute.GetName());
  }
}

void write_node(Ort::ConstNode node, onnx::NodeProto& proto);

void write_body(Ort::ConstGraph body, onnx::GraphProto& proto) {
  proto.set_name(body.GetName());
  for (const Ort::ConstValueInfo& input : body.GetInputs())
    declare(input, shape_of(input), *proto.add_input());
  for (const Ort::ConstValueInfo& output : body.GetOutputs())
    declare(output, std::nullopt, *proto.add_output());
  for (const Ort::ConstValueInfo& constant : body.GetInitializers()) {
    if (!constant.IsFromOuterScope()) write_initializer(constant, *proto.add_initializer());
  }
  for (const Ort::ConstNode& node : body.GetNodes()) write_node(node, *proto.add_node());
}

void write_node(Ort::ConstNode node, onnx::NodeProto& proto) {
  proto.set_name(node.GetName());
  proto.set_op_type(node.GetOperatorType());
  proto.set_domain(node.GetDomain());
  for (const Ort::ConstValueInfo& input : node.GetInputs())
    proto.add_input(input != nullptr ? input.GetName() : "");
  for (const Ort::ConstValueInfo& output : node.GetOutputs())
    proto.add_output(output != nullptr ? output.GetName() : "");
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
    if (attribute.GetType() == ORT_OP_ATTR_GRAPH) continue;
    AttributeProto& written = *proto.add_attribute();
    written.set_name(attribute.GetName());
    written.set_type(write_attribute(attribute, written));
  }
  for (const auto& [name, body] : node.GetSubgraphs()) {
    AttributeProto& written = *proto.add_attribute();
    written.set_name(name);
    written.set_type(AttributeProto::GRAPH);
    write_body(body, *written.mutable_g());
  }
}

}  // namespace

std::string excerpt(const Outline& outline, const Group& group, const Names& outputs, const Shapes& shapes) {
  onnx::ModelProto model;
  model.set_ir_version(std::max(outline.graph.GetOnnxIRVersion(), kOldestIrVersion));
  for (const auto& [domain, version] : outline.graph.GetOperatorSets()) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  onnx::GraphProto& graph = *model.mutable_graph();
  graph.set_name("excerpt");
  for (const std::string& input : outline.inputs_of(group)) {
    const auto shape = shapes.contains(input) ? std::optional(shapes.at(input)) : std::nullopt;
    declare(outline.values.at(input).ort, shape, *graph.add_input());
  }
  for (const std::string& output : outputs)
    declare(outline.values.at(output).ort, std::nullopt, *graph.add_output());
  std::set<std::string> written;
  for (const size_t index : group) {
    write_node(outline.nodes[index].ort, *graph.add_node());
    for (const std::string& read : outline.nodes[index].reads) {
      const Outline::Value& value = outline.values.at(read);
      if (!value.is_initializer || !written.insert(read).second) continue;
      write_initializer(value.ort, *graph.add_initializer());
      if (!value.ort.IsConstantInitializer()) declare(value.ort, std::nullopt, *graph.add_input());
    }
  }
  require(model.ByteSizeLong() <= size_t{kMaxModelBytes}, "a part would be larger than an ONNX file can be");
  return model.SerializeAsString();
}

std::string model_of_inputs(const std::vector<Declaration>& inputs) {
  const auto has_batch = [](const Declaration& input) {
    return input.shape && !input.shape->empty() && input.shape->front() == Declaration::kOpen;
  };
  const bool any_has_batch = std::ranges::any_of(inputs, has_batch);
  onnx::ModelProto model;
  model.set_ir_version(kOldestIrVersion);
  model.add_opset_import()->set_version(kAnyOpset);
  onnx::GraphProto& graph = *model.mutable_graph();
  for (const Declaration& input : inputs) {
    declare(input.name, type_number(input.type), input.shape, *graph.add_input());
    // A batch must leave on every output.
    if (any_has_batch && !has_batch(input)) continue;
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type("Identity");
    node.add_input(input.name);
    node.add_output(input.name + "/as it is");
    graph.add_output()->set_name(node.output(0));
  }
  return model.SerializeAsString();
}

}  // namespace systile::provider
