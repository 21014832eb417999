#include "simplify/editor.h"

#include <systile/base/spelling.h>
#include <systile/host/evaluate.h>
#include <systile/isa/error.h>

#include <algorithm>

#include "simplify/movement.h"
#include "simplify/quantization.h"
#include "simplify/workload.h"

namespace systile {
namespace {

// A few bytes of model can ask for any amount of constants, so folding gets a budget. It grows with the
// model's own constants, which may be dequantised, transposed and scaled.
constexpr int64_t kFoldedBytesFloor = int64_t{1} << 28;
constexpr int64_t kFoldedBytesPerConstantByte = 16;
constexpr double kFoldedWorkFloor = 4e9;
constexpr double kFoldedWorkPerConstantByte = 512;
/// Loops and recurrent layers unroll into many.
constexpr int64_t kMostAddedNodes = 1 << 20;

/// Such a node is not reported as the operator that it helps: it does none of that operator's arithmetic.
bool only_converts(const std::string& op) {
  return op == "Reshape" || op == "Transpose" || op == "Identity" || op == "Cast" || op == "QuantizeLinear" ||
         op == "DequantizeLinear";
}

}  // namespace

std::string NamePool::fresh(const std::string& wanted) {
  std::string name = wanted;
  while (!reserve(name)) name = fmt::format("{}_{}", wanted, ++clashes_[wanted] + 1);
  return name;
}

NamePool names_in(const Graph& graph) {
  NamePool names;
  for (const auto& [name, value] : graph.values) names.reserve(name);
  for (const Node& node : graph.nodes) {
    names.reserve(node.name);
    for (const std::string& name : node.outputs) names.reserve(name);
  }
  return names;
}

Editor::Editor(Graph& graph)
    : graph_(graph), foldable_bytes_(kFoldedBytesFloor), foldable_work_(kFoldedWorkFloor) {
  value_names_.reserve("");
  for (const auto& [name, value] : graph.values) {
    value_names_.reserve(name);
    const int64_t bytes = value.constant ? std::ssize(value.constant->bytes()) : 0;
    foldable_bytes_ += kFoldedBytesPerConstantByte * bytes;
    foldable_work_ += kFoldedWorkPerConstantByte * static_cast<double>(bytes);
  }
  for (const Node& node : graph.nodes) {
    node_names_.reserve(node.name);
    for (const std::string& name : node.inputs) ++reads_[name];
    for (const std::string& name : node.outputs) value_names_.reserve(name);
  }
  for (const std::string& name : graph.outputs) ++reads_[name];
}

void Editor::rewrite(Graph& graph, const Rule& rule, Folded folded) {
  Editor editor(graph);
  editor.folded_ = folded;
  for (Node& node : graph.nodes) {
    const Names inputs = node.inputs;
    if (!rule(editor, node)) editor.append(std::move(node));
    for (const std::string& name : inputs) --editor.reads_[name];
  }
  graph.nodes.assign(std::make_move_iterator(editor.nodes_.begin()),
                     std::make_move_iterator(editor.nodes_.end()));
}

const Tensor* Editor::constant(const std::string& name) const {
  if (name.empty()) return nullptr;
  const std::optional<Tensor>& contents = graph_.values.at(name).constant;
  return contents ? &*contents : nullptr;
}

const Tensor& Editor::required_constant(const Node& node, size_t index) const {
  const std::string& name = input_at(node, index);
  if (name.empty()) fail("{}: input {} is missing", describe(node), index);
  const Tensor* contents = constant(name);
  if (contents == nullptr) fail("{}: the input '{}' must be a constant", describe(node), name);
  return *contents;
}

Node* Editor::producer(const std::string& name) {
  const auto found = producers_.find(name);
  return found == producers_.end() ? nullptr : found->second;
}

Node* Editor::producer(const std::string& name, std::string_view op) {
  Node* node = producer(name);
  return node != nullptr && node->op == op ? node : nullptr;
}

void Editor::define(const std::string& name, Tensor tensor) {
  graph_.values[name] = {tensor.type(), tensor.shape(), std::move(tensor), std::nullopt};
}

std::string Editor::add_constant(const std::string& wanted, Tensor tensor) {
  std::string name = fresh_value(wanted);
  define(name, std::move(tensor));
  return name;
}

std::string Editor::add_integers(const std::string& wanted, const Integers& integers) {
  return add_constant(wanted, Tensor::of(DType::Int64, {std::ssize(integers)}, integers));
}

std::string Editor::add_real(const std::string& wanted, float real) {
  return add_constant(wanted, Tensor::of<float>(DType::Float32, {}, {real}));
}

void Editor::add(Node node) {
  require(++added_nodes_ <= kMostAddedNodes,
          "the model unrolls past the limit of {} nodes; feed it shorter stretches, and carry its state with "
          "--state",
          kMostAddedNodes);
  std::vector<host::ValueInfo> known(node.inputs.size());
  std::vector<const host::ValueInfo*> inputs(node.inputs.size());
  bool all_constant = true;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i].empty()) continue;
    const Value& input = value(node.inputs[i]);
    known[i] = {input.type, input.shape, constant(node.inputs[i])};
    inputs[i] = &known[i];
    all_constant &= input.constant.has_value();
  }
  std::vector<host::ValueInfo> outputs = host::infer(node, inputs);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    Value& output = graph_.values[node.outputs[i]];
    output.type = outputs.at(i).type;
    output.shape = std::move(outputs[i].shape);
  }
  if (all_constant) fold(node);
  if (!all_constant || folded_ == Folded::Keep) append(std::move(node));
}

void Editor::fold(const Node& node) {
  if (!only_reshapes(node)) {
    for (const std::string& name : node.outputs) {
      if (!name.empty()) foldable_bytes_ -= element_count(shape(name)) * size_of(value(name).type);
    }
    foldable_work_ -= host_work(graph_, node);
  }
  if (foldable_bytes_ < 0 || foldable_work_ < 0) {
    fail("{}: the constants that the model computes are past the limit; export it with constant folding on",
         describe(node));
  }
  std::vector<const Tensor*> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string& name : node.inputs) inputs.push_back(constant(name));
  std::vector<Tensor> results = host::evaluate(node, inputs);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    Value& output = value(node.outputs[i]);
    output.constant = std::move(results.at(i));
    if (output.quantization) {
      round_onto(*output.quantization, *output.constant);
    } else {
      output.quantization = inherited_quantization(graph_, node);
    }
  }
}

void Editor::append(Node node) {
  Node& placed = nodes_.emplace_back(std::move(node));
  for (const std::string& name : placed.inputs) ++reads_[name];
  for (const std::string& name : placed.outputs) {
    if (!name.empty()) producers_[name] = &placed;
  }
}

std::string Editor::substitute(const Node& origin, const std::string& op, Names inputs,
                               Attributes attributes) {
  std::string result = fresh_value(origin.outputs[0] + "/" + lower_case(op));
  add({origin.name, op, origin.source_op, std::move(inputs), {result}, std::move(attributes)});
  return result;
}

std::string Editor::derive(const Node& origin, const std::string& op, Names inputs, Attributes attributes,
                           const std::string& output) {
  const std::string name = node_names_.fresh(origin.name + "/" + lower_case(op));
  std::string result = output.empty() ? fresh_value(name) : output;
  add({name,
       op,
       only_converts(op) ? op : origin.source_op,
       std::move(inputs),
       {result},
       std::move(attributes)});
  const Node* added = producer(result);
  if (output.empty() && added != nullptr) value(result).quantization = inherited_quantization(graph_, *added);
  return result;
}

std::string Editor::reshape(const Node& origin, const std::string& input, const Shape& shape,
                            const std::string& output) {
  Attributes attributes;
  if (std::count(shape.begin(), shape.end(), 0) > 0) attributes["allowzero"] = int64_t{1};
  return derive(origin, "Reshape", {input, add_integers(origin.name + "/shape", shape)}, attributes, output);
}

std::string Editor::transpose(const Node& origin, const std::string& input, const Integers& permutation,
                              const std::string& output) {
  return derive(origin, "Transpose", {input}, {{"perm", permutation}}, output);
}

void Editor::set_input(Node& node, size_t index, const std::string& name) {
  if (node.inputs.size() <= index) node.inputs.resize(index + 1);
  --reads_[node.inputs[index]];
  ++reads_[name];
  node.inputs[index] = name;
}

void Editor::set_output(Node& node, const std::string& name) {
  producers_.erase(node.outputs[0]);
  producers_[name] = &node;
  node.outputs[0] = name;
}

void rename(Names& names, const Renaming& renaming) {
  for (std::string& name : names) {
    const auto found = renaming.find(name);
    if (found != renaming.end()) name = found->second;
  }
}

const std::string& input_at(const Node& node, size_t index) {
  static const std::string kLeftOut;
  return index < node.inputs.size() ? node.inputs[index] : kLeftOut;
}

Integers integers_of(const Tensor& tensor) {
  const Tensor wide = tensor.cast(DType::Int64);
  return {wide.values<int64_t>().begin(), wide.values<int64_t>().end()};
}

std::vector<float> reals_of(const Tensor& tensor) {
  const Tensor single = tensor.cast(DType::Float32);
  return {single.values<float>().begin(), single.values<float>().end()};
}

}  // namespace systile
