#include <systile/host/evaluate.h>
#include <systile/host/operators.h>
#include <systile/isa/error.h>

#include <algorithm>

#include "import/nodes.h"
#include "import/onnx/converters.h"

namespace systile {
namespace {

Tensor in_inner_type(const Tensor& tensor) { return tensor.cast(inner_type(tensor.type())); }

void define_constant(Editor& editor, const Node& node, const Tensor& contents) {
  editor.derive(node, "Identity", {editor.add_constant(node.name, in_inner_type(contents))}, {},
                node.outputs[0]);
}

Tensor tensor_of(const Node& node) {
  const std::string& key = node.attributes.begin()->first;
  if (key == "value_float") return Tensor::of<float>(DType::Float32, {}, {node.real(key, 0)});
  if (key == "value_int") return Tensor::of<int64_t>(DType::Int64, {}, {node.integer(key, 0)});
  if (key == "value_ints")
    return Tensor::of(DType::Int64, {std::ssize(node.integers(key))}, node.integers(key));
  if (key == "value_floats") {
    const std::vector<float> reals = required_reals(node, key);
    return Tensor::of(DType::Float32, {std::ssize(reals)}, reals);
  }
  const Tensor* tensor = std::get_if<Tensor>(&node.attributes.begin()->second);
  if (tensor == nullptr) fail("the attribute 'value' must be a tensor");
  return *tensor;
}

void constant(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 0, {"value", "value_float", "value_floats", "value_int", "value_ints"});
  require(node.attributes.size() == 1, "it must have exactly one value");
  define_constant(editor, node, tensor_of(node));
}

void constant_of_shape(Editor& editor, Node& node, int64_t /*opset*/) {
  for (auto& [key, attribute] : node.attributes) {
    if (Tensor* tensor = std::get_if<Tensor>(&attribute)) *tensor = in_inner_type(*tensor);
  }
  editor.add(node);
}

/// Shape and Size need no contents, so they are folded even where their input is computed.
void measure(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 1, {"start", "end"});
  const Shape& shape = editor.shape(required_input(node, 0));
  const host::ValueInfo input{DType::Float32, shape, nullptr};
  const int64_t count = element_count(host::infer(node, std::vector{&input})[0].shape);
  if (node.op == "Size")
    return define_constant(editor, node, Tensor::of<int64_t>(DType::Int64, {}, {element_count(shape)}));
  const int64_t start = node.integer("start", 0);
  const auto first = shape.begin() +
                     std::clamp<int64_t>(start < 0 ? start + std::ssize(shape) : start, 0, std::ssize(shape));
  define_constant(editor, node, Tensor::of(DType::Int64, {count}, Integers(first, first + count)));
}

void cast(Editor& editor, Node& node, int64_t opset) {
  expect_form(node, 1, {"to", "saturate", "round_mode"});  // The last two concern only 8-bit floats.
  require(node.attributes.contains("to"), "the attribute 'to' is missing");
  int64_t target = opset < 6 ? onnx_type_number(node.text("to", "")) : node.integer("to", 0);
  target = cast_number(host::dtype_of_onnx(target));
  node.attributes = {{"to", target}};
  if (host::dtype_of_onnx(target) == editor.value(required_input(node, 0)).type) {
    node.op = "Identity";
    node.attributes.clear();
  }
  editor.add(node);
}

void cast_like(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 2, {"saturate", "round_mode"});
  node.attributes["to"] = cast_number(editor.value(required_input(node, 1)).type);
  node.op = "Cast";
  node.inputs.pop_back();
  cast(editor, node, kNewestOpset);
}

void dropout(Editor& editor, Node& node, int64_t /*opset*/) {
  const std::string mask = node.outputs.size() == 2 ? node.outputs[1] : "";
  if (!mask.empty()) node.outputs.pop_back();
  expect_form(node, 3, {"ratio", "seed", "is_test"});
  const bool asks_to_train =
      !input_at(node, 2).empty() && integers_of(editor.required_constant(node, 2)) != Integers{0};
  require(!asks_to_train && node.integer("is_test", 1) != 0,
          "it is in training mode; export the model for inference");
  const std::string& data = required_input(node, 0);
  editor.add({node.name, "Identity", node.source_op, {data}, node.outputs, {}});
  if (mask.empty()) return;
  editor.derive(node, "ConstantOfShape", {editor.add_integers(mask + "/shape", editor.shape(data))},
                {{"value", Tensor::of<uint8_t>(DType::Bool, {1}, {1})}}, mask);
}

}  // namespace

std::span<const OnnxConverter> static_converters() {
  static const OnnxConverter kConverters[] = {
      {"Cast", cast, "A cast to float16 gives float32"},
      {"CastLike", cast_like, "Becomes Cast"},
      {"Constant", constant, "Folded. Not strings or sparse tensors"},
      {"ConstantOfShape", constant_of_shape, "Folded"},
      {"Dropout", dropout, "Removed. Training mode is refused"},
      {"Shape", measure, "Folded"},
      {"Size", measure, "Folded"},
  };
  return kConverters;
}

}  // namespace systile
