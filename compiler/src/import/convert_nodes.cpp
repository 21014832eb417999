#include <fmt/ranges.h>
#include <systile/isa/error.h>

#include <algorithm>

#include "import/nodes.h"
#include "import/tail.h"
#include "simplify/quantization.h"

namespace systile {
namespace {

// The operators of the placeholders at the graph's ends. Any such operator in a file has been refused by now.
constexpr std::string_view kEnter = "enter";
constexpr std::string_view kLeave = "leave";

/// ONNX's number for float16.
constexpr int64_t kFloat16 = 10;
constexpr size_t kMostErrors = 8;

void widen_constants(SourceModel& model) {
  for (auto& [name, value] : model.graph.values) {
    if (!value.constant) continue;
    if (const auto quantization = model.quantizations.find(name); quantization != model.quantizations.end()) {
      value.constant = dequantized(quantization->second, *value.constant);
      if (are_valid_scales(quantization->second.scales)) value.quantization = quantization->second;
    } else if (value.type == DType::Float16) {
      value.constant = value.constant->cast(DType::Float32);
    }
    value.type = value.constant->type();
  }
}

/// Gives the inputs and outputs that need converting another name inside the graph, with a placeholder
/// between.
void mark_ends(SourceModel& model) {
  Graph& graph = model.graph;
  NamePool names = names_in(graph);
  Renaming inner;
  const auto placeholder = [&](const std::string& name, std::string_view op) {
    const std::string& inside = inner[name] = names.fresh(name + "/real");
    model.state_alike(inside, name);
    const bool enters = op == kEnter;
    return Node{names.fresh(name + "/convert"), std::string(op),          "",
                {enters ? name : inside},       {enters ? inside : name}, {}};
  };
  std::vector<Node> entering;
  std::vector<Node> leaving;
  for (const InputDescription& input : model.inputs) {
    if (input.type == DType::Float16 || model.quantizations.contains(input.name)) {
      entering.push_back(placeholder(input.name, kEnter));
    }
  }
  for (const auto& [name, type] : model.output_types) {
    if (type != DType::Float16 && !model.quantizations.contains(name)) continue;
    require(!graph.values.contains(name) || inner.contains(name),
            "the output '{}' is a constant {}, which is not supported", name, name_of(type));
    if (!inner.contains(name)) leaving.push_back(placeholder(name, kLeave));
  }
  for (Node& node : graph.nodes) {
    rename(node.inputs, inner);
    rename(node.outputs, inner);
  }
  graph.nodes.insert(graph.nodes.begin(), entering.begin(), entering.end());
  graph.nodes.insert(graph.nodes.end(), leaving.begin(), leaving.end());
}

void convert_end(const SourceModel& model, Editor& editor, Node& node) {
  const bool enters = node.op == kEnter;
  const auto found = model.quantizations.find(node.inputs[0]);
  if (found == model.quantizations.end()) {
    node.op = "Cast";
    node.attributes["to"] = enters ? cast_number(DType::Float32) : kFloat16;
  } else {
    node.op = enters ? "DequantizeLinear" : "QuantizeLinear";
    add_quantization_inputs(editor, node.name, found->second, node);
  }
  node.source_op = node.op;
  editor.add(node);
  if (enters && found != model.quantizations.end())
    editor.value(node.outputs[0]).quantization = found->second;
}

}  // namespace

void SourceModel::state_alike(const std::string& name, const std::string& like) {
  if (quantizations.contains(like)) quantizations[name] = quantizations[like];
  if (stated_shapes.contains(like)) stated_shapes[name] = stated_shapes[like];
  if (stated_types.contains(like)) stated_types[name] = stated_types[like];
}

void in_node(const Node& node, const std::function<void()>& action) {
  const std::string description = describe(node);
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(description)) throw;
    fail("{}: {}", description, error.what());
  }
}

void convert_nodes(SourceModel& model, const std::function<void(Editor&, Node&)>& convert) {
  widen_constants(model);
  mark_ends(model);
  Names errors;
  std::set<std::string> undefined;
  std::set<std::string> varying;
  Editor::rewrite(model.graph, [&](Editor& editor, Node& node) {
    const Names outputs = node.outputs;
    const auto is_undefined = [&](const std::string& name) {
      return !name.empty() && undefined.contains(name);
    };
    const auto varies = [&](const std::string& name) { return !name.empty() && varying.contains(name); };
    if (errors.size() < kMostErrors && std::ranges::none_of(node.inputs, is_undefined)) {
      try {
        if (std::ranges::any_of(node.inputs, varies) || has_varying_result(editor, node)) {
          varying.insert(outputs.begin(), outputs.end());
          if (node.op == kLeave) node = {node.name, "Cast", "", node.inputs, outputs, {{"to", kFloat16}}};
          model.varying_nodes.push_back(node);
        } else if (node.op == kEnter || node.op == kLeave) {
          convert_end(model, editor, node);
        } else {
          in_node(node, [&] { convert(editor, node); });
        }
        return true;
      } catch (const Error& error) {
        errors.emplace_back(error.what());
      }
    }
    undefined.insert(outputs.begin(), outputs.end());
    return true;
  });
  require(errors.empty(), "{}", fmt::join(errors, "; also "));
}

}  // namespace systile
