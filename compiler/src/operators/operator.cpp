#include "operators/operator.h"

#include <algorithm>

#include "simplify/workload.h"

namespace systile::ir {

Names quantized_inputs(const Layer& layer) {
  Names names = layer.returns == Returns::Bits ? Names{} : layer.op->tensors;
  if (!layer.residual.empty()) names.push_back(layer.residual);
  return names;
}

const Rule* find_rule(const std::string& op) {
  static const auto kRules = [] {
    std::unordered_map<std::string_view, const Rule*> rules;
    for (const auto family : {convolution_rules, product_rules, attention_rules, row_rules, pooling_rules,
                              elementwise_rules, function_rules, movement_rules, sampling_rules}) {
      for (const Rule& rule : family())
        ensure(rules.emplace(rule.name, &rule).second, "two rules have one name");
    }
    return rules;
  }();
  const auto found = kRules.find(op);
  return found == kRules.end() ? nullptr : found->second;
}

bool has_role(const Node& node, Role role) {
  const Rule* rule = find_rule(node.op);
  return rule != nullptr && rule->role == role;
}

bool fits_table(const Graph& graph, const Node& node) {
  const Rule* rule = find_rule(node.op);
  if (rule == nullptr || !rule->is_pointwise) return false;
  const Shape& shape = graph.values.at(node.outputs[0]).shape;
  return std::ranges::all_of(node.inputs, [&](const std::string& name) {
    if (name.empty()) return true;
    const Value& value = graph.values.at(name);
    return value.constant ? value.constant->size() == 1 : value.shape == shape;
  });
}

std::string has_computed_settings(const Graph& graph, const Node& node) {
  return computed_inputs(graph, node) == Names{node.inputs[0]} ? ""
                                                               : "an input other than its first is computed";
}

int64_t axis_of(const Graph& graph, const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  return axis < 0 ? axis + std::ssize(graph.values.at(node.inputs[0]).shape) : axis;
}

double array_cycles(const Graph& graph, const Architecture& architecture) {
  double multiply_adds = 0;
  for (const Node& node : graph.nodes)
    multiply_adds += has_role(node, Role::Array) ? host_work(graph, node) : 0;
  return multiply_adds / static_cast<double>(architecture.rows * architecture.columns);
}

}  // namespace systile::ir
