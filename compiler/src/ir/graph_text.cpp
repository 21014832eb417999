#include "ir/graph_text.h"

#include <systile/host/evaluate.h>

#include <unordered_set>

#include "ir/text.h"
#include "simplify/editor.h"

namespace systile::ir {
namespace {

/// A constant of up to this many values is shown.
constexpr int64_t kShownValues = 8;

std::string text_of(const Tensor& tensor) {
  const std::string type = fmt::format("{}[{}]", name_of(tensor.type()), to_string(tensor.shape()));
  return tensor.size() > kShownValues ? type
                                      : fmt::format("{}{{{:g}}}", type, fmt::join(reals_of(tensor), ","));
}

struct AttributeWriter {
  std::string operator()(const std::string& text) const { return spelt(text); }
  std::string operator()(const Tensor& tensor) const { return text_of(tensor); }
  template <typename T>
  std::string operator()(const std::vector<T>& list) const {
    return fmt::format("[{}]", fmt::join(list, ","));
  }
  std::string operator()(const auto& number) const { return fmt::to_string(number); }
};

std::string type_of(const Value& value) {
  const std::string type = value.constant
                               ? text_of(*value.constant)
                               : fmt::format("{}[{}]", name_of(value.type), to_string(value.shape));
  return value.quantization ? fmt::format("{} as {}", type, to_text(*value.quantization)) : type;
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string text;
  for (const std::string& name : graph.inputs)
    text += fmt::format("input {} : {}\n", listed({name}), type_of(graph.values.at(name)));
  for (const Node& node : graph.nodes) {
    Names operands;
    for (const std::string& name : node.inputs)
      operands.push_back(!name.empty() && graph.values.at(name).constant ? type_of(graph.values.at(name))
                                                                         : listed({name}));
    text += fmt::format("{} = {}({})", listed(node.outputs), node.op, fmt::join(operands, ", "));
    for (const auto& [key, attribute] : node.attributes)
      text += fmt::format(" {}={}", spelt(key), std::visit(AttributeWriter(), attribute));
    for (const std::string& name : node.outputs)
      text += name.empty() ? "" : " : " + type_of(graph.values.at(name));
    text += '\n';
  }
  text += fmt::format("output {}\n", listed(graph.outputs));
  for (const Node& node : graph.tail ? std::span(graph.tail->subgraph.nodes) : std::span<const Node>())
    text += fmt::format("tail {} = {}({})\n", listed(node.outputs), node.op, listed(node.inputs));
  for (const GraphState& state : graph.states)
    text += fmt::format("state {} <- {}\n", listed({state.input}), listed({state.output}));
  return text;
}

void verify(const Graph& graph) {
  std::unordered_set<std::string> nodes;
  std::unordered_set<std::string> defined(graph.inputs.begin(), graph.inputs.end());
  const auto is_ready = [&](const std::string& name) {
    return defined.contains(name) || graph.values.at(name).constant;
  };
  for (const Node& node : graph.nodes) {
    expect(nodes.insert(node.name).second, "two nodes are named '{}'", node.name);
    std::vector<host::ValueInfo> known(node.inputs.size());
    std::vector<const host::ValueInfo*> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i].empty()) continue;
      expect(is_ready(node.inputs[i]), "'{}' reads '{}' before it is written", node.name, node.inputs[i]);
      const Value& value = graph.values.at(node.inputs[i]);
      inputs[i] = &(known[i] = {value.type, value.shape, value.constant ? &*value.constant : nullptr});
    }
    const std::vector<host::ValueInfo> inferred = host::infer(node, inputs);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty()) continue;
      expect(defined.insert(name).second, "'{}' is written twice", name);
      const Value& value = graph.values.at(name);
      expect(value.type == inferred.at(i).type && value.shape == inferred[i].shape,
             "'{}' is {}, and its node gives {}[{}]", name, type_of(value), name_of(inferred[i].type),
             to_string(inferred[i].shape));
    }
  }
  for (const std::string& name : graph.outputs) expect(is_ready(name), "nothing computes '{}'", name);
}

}  // namespace systile::ir
