#include <systile/host/operators.h>

#include <algorithm>
#include <set>

#include "ir/uses.h"
#include "simplify/passes.h"

namespace systile {
namespace {

/// What follows from a node, itself included.
struct Future {
  /// The host can do all of it, with nothing lost.
  bool may_leave = true;
  bool gathers = false;
  bool selects = false;
};

bool decides(const Node& node) {
  return node.op.starts_with("Arg") || node.op.starts_with("Greater") || node.op.starts_with("Less") ||
         node.op == "TopK";
}

std::set<std::string> inputs_of(const host::Subgraph& subgraph) {
  std::set<std::string> names;
  for (auto node = subgraph.nodes.rbegin(); node != subgraph.nodes.rend(); ++node) {
    for (const std::string& name : node->outputs) names.erase(name);
    names.insert(node->inputs.begin(), node->inputs.end());
  }
  std::erase_if(names,
                [&](const std::string& name) { return name.empty() || subgraph.constants.contains(name); });
  return names;
}

/// For each node, whether the tail starts there.
std::vector<bool> find_starts(const Graph& graph) {
  const ir::Uses uses(graph);
  const std::set<std::string> selected =
      graph.tail ? inputs_of(graph.tail->subgraph) : std::set<std::string>();
  std::vector<Future> futures(graph.nodes.size());
  std::vector<bool> starts(graph.nodes.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    Future& future = futures[index];
    future.may_leave = !node.op.starts_with("Conv") && !node.op.starts_with("MatMul") && node.op != "Gemm";
    future.gathers = node.op.starts_with("Gather") && !graph.values.at(node.inputs[0]).constant;
    future.selects = node.op == host::kDetectionPostProcess;
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      future.may_leave &= !graph.values.at(name).quantization &&
                          std::ranges::count(graph.states, name, &GraphState::output) == 0;
      future.selects |= selected.contains(name);
      for (const size_t reader : uses.readers(name)) {
        const Future& next = futures[reader];
        future = {future.may_leave && next.may_leave, future.gathers || next.gathers,
                  future.selects || next.selects};
      }
    }
    future.selects |= node.op == "TopK" && future.gathers;
    starts[index] =
        future.may_leave && future.selects && (decides(node) || node.op == host::kDetectionPostProcess);
  }
  return starts;
}

}  // namespace

void set_tail(Graph& graph, Tail tail, size_t states) {
  const std::set<std::string> inputs = inputs_of(tail.subgraph);
  Names dense;
  std::ranges::copy_if(tail.outputs, std::back_inserter(dense), [&](const std::string& name) {
    return !tail.values.contains(name) && !inputs.contains(name);
  });
  dense.insert(dense.end(), inputs.begin(), inputs.end());
  dense.insert(dense.end(), graph.outputs.end() - static_cast<int64_t>(states), graph.outputs.end());
  graph.outputs = std::move(dense);
  graph.tail = std::move(tail);
}

void gather_selections(Graph& graph) {
  const std::vector<bool> starts = find_starts(graph);
  if (std::ranges::count(starts, true) == 0) return;
  Tail tail =
      graph.tail.value_or(Tail{{}, {graph.returned_outputs().begin(), graph.returned_outputs().end()}, {}});
  std::set<std::string> written;
  std::vector<Node> moved;
  for (size_t index = 0; index < starts.size(); ++index) {
    const Node& node = graph.nodes[index];
    const auto follows = [&](const std::string& name) { return !name.empty() && written.contains(name); };
    if (!starts[index] && std::ranges::none_of(node.inputs, follows)) continue;
    written.insert(node.outputs.begin(), node.outputs.end());
    for (const std::string& name : node.inputs) {
      if (!name.empty() && graph.values.at(name).constant)
        tail.subgraph.constants[name] = *graph.values.at(name).constant;
    }
    moved.push_back(node);
  }
  tail.subgraph.nodes.insert(tail.subgraph.nodes.begin(), moved.begin(), moved.end());
  for (const std::string& name : tail.outputs) {
    if (written.contains(name)) tail.values[name] = graph.values.at(name);
  }
  set_tail(graph, std::move(tail), graph.states.size());
  remove_unused(graph);
}

}  // namespace systile
