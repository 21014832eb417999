#include "simplify/patterns.h"

#include <algorithm>
#include <cmath>

namespace systile {

std::optional<float> uniform_value(const Editor& editor, const std::string& name) {
  const Tensor* constant = editor.constant(name);
  if (constant == nullptr || constant->size() == 0) return std::nullopt;
  const Tensor reals = constant->cast(DType::Float32);
  const std::span<const float> values = reals.values<float>();
  const bool is_uniform = std::ranges::all_of(values, [&](float value) { return value == values[0]; });
  return is_uniform ? std::optional(values[0]) : std::nullopt;
}

Node* private_producer(Editor& editor, const std::string& name) {
  const Value& value = editor.value(name);
  const bool is_private = editor.has_one_reader(name) && value.type == DType::Float32 && !value.quantization;
  return is_private ? editor.producer(name) : nullptr;
}

std::optional<Scaled> scaling_of(Editor& editor, const Node& node) {
  if ((node.op != "Mul" && node.op != "Div") || editor.value(node.outputs[0]).type != DType::Float32)
    return std::nullopt;
  const size_t computed = node.op == "Mul" && editor.constant(node.inputs[0]) != nullptr ? 1 : 0;
  const float number = uniform_value(editor, node.inputs[1 - computed]).value_or(0);
  const bool keeps_shape = editor.shape(node.inputs[computed]) == editor.shape(node.outputs[0]);
  if (number <= 0 || !std::isfinite(number) || !keeps_shape) return std::nullopt;
  return Scaled{node.inputs[computed], node.op == "Mul" ? number : 1.0 / number};
}

bool normalizes_rows(Editor& editor, const Node& node) {
  if ((node.op != "LayerNormalization" && node.op != "RMSNormalization") || node.outputs.size() != 1)
    return false;
  const int64_t axis = node.integer("axis", -1);
  return axis == -1 || axis == editor.rank(node.inputs[0]) - 1;
}

bool is_one_row(const Shape& shape) { return shape.empty() || element_count(shape) == shape.back(); }

}  // namespace systile
