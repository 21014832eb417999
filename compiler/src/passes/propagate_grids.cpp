#include "passes/grid.h"
#include "passes/movement.h"
#include "passes/passes.h"

namespace systile {
namespace {

/// The grid onto which the node's moved inputs could be rounded without changing its outputs, or null.
const GivenQuantization* tolerated_grid(const Graph& graph, const Node& node) {
  const GivenQuantization* common = nullptr;
  for (const std::string& name : node.outputs) {
    if (name.empty()) continue;
    const std::optional<GivenQuantization>& grid = graph.values.at(name).quantization;
    if (!grid || (common != nullptr && !same_grid(*common, *grid))) return nullptr;
    common = &*grid;
  }
  return common != nullptr && is_per_axis(*common) && node.op != "Identity" ? nullptr : common;
}

/// Rounds a value early if all its readers would round it alike.
void propagate_backwards(Graph& graph) {
  std::unordered_map<std::string, const GivenQuantization*> agreed;  // Null once two readers differ.
  const auto settle = [&](const std::string& name) {
    const auto found = agreed.find(name);
    if (name.empty() || found == agreed.end() || found->second == nullptr) return;
    Value& value = graph.values.at(name);
    if (!value.quantization) value.quantization = *found->second;
  };
  for (const std::string& name : graph.outputs) agreed[name] = nullptr;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (const std::string& name : node->outputs) settle(name);
    const size_t moved = moved_input_count(*node);
    const GivenQuantization* tolerated = moved > 0 ? tolerated_grid(graph, *node) : nullptr;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const GivenQuantization* wish = i < moved ? tolerated : nullptr;
      const GivenQuantization*& so_far = agreed.emplace(node->inputs[i], wish).first->second;
      if (wish == nullptr || so_far == nullptr || !same_grid(*wish, *so_far)) so_far = nullptr;
    }
  }
  for (const std::string& name : graph.inputs) settle(name);
}

void propagate_forwards(Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      Value& value = graph.values.at(name);
      if (!value.quantization) value.quantization = inherited_grid(graph, node);
    }
  }
}

}  // namespace

void propagate_grids(Graph& graph) {
  propagate_forwards(graph);
  propagate_backwards(graph);
}

}  // namespace systile
