// The host's operators take any shape as they run, but converters need to see one. So the nodes are converted
// and run on examples in which each selection has some length, and then another. The two must give the same
// nodes, and an extent that differs between them is open.

#include <systile/host/evaluate.h>
#include <systile/host/operators.h>
#include <systile/isa/error.h>

#include <algorithm>

#include "import/tail.h"
#include "simplify/passes.h"

namespace systile {
namespace {

using Convert = std::function<void(Editor&, Node&)>;

constexpr std::string_view kWayOut = "end the model earlier with --stop-at";

bool selects(const Node& node) { return node.op == "NonMaxSuppression" || node.op == "NonZero"; }

/// Checks the node, and has it select the first element `length` times.
void select_example(Editor& editor, const Node& node, int64_t length) {
  std::vector<Tensor> zeros(node.inputs.size());
  std::vector<const Tensor*> inputs;
  for (size_t i = 0; i < zeros.size(); ++i) {
    inputs.push_back(editor.constant(node.inputs[i]));
    // With a limit of no boxes, there is no long search.
    if (i == 2 && inputs[i] != nullptr)
      inputs[i] = &(zeros[i] = Tensor(inputs[i]->type(), inputs[i]->shape()));
  }
  Shape shape = host::evaluate(node, inputs)[0].shape();
  shape[node.op == "NonZero" ? 1 : 0] = length;
  editor.define(node.outputs[0], Tensor(DType::Int64, shape));
}

bool convert_example(Editor& editor, Node& node, int64_t length, const Convert& convert) {
  if (selects(node)) {
    select_example(editor, node, length);
    return false;
  }
  const bool is_plain =
      host::find_operator(node.op) != nullptr || node.op == "Scatter" || node.op == "CastLike";
  require(is_plain && !node.op.starts_with("Conv"),
          "it reads a value whose length depends on the data, which this operator cannot; {}", kWayOut);
  // Their converters would fold the example's shape in, and keep float16 out.
  const bool is_ready = node.op == "Shape" || node.op == "Size" || node.source_op.empty();
  if (node.source_op.empty()) node.source_op = node.op;
  is_ready ? editor.add(node) : convert(editor, node);
  return true;
}

/// `example` has the nodes, and the values that they read from outside, as constants.
Graph run_example(Graph example, int64_t length, const Convert& convert) {
  const auto rule = [&](Editor& editor, Node& node) {
    bool is_replaced = false;
    in_node(node, [&] { is_replaced = convert_example(editor, node, length, convert); });
    return is_replaced;
  };
  Editor::rewrite(example, rule, Editor::Folded::Keep);
  return example;
}

/// `dense` are the values that the rest of the graph computes for it.
host::Subgraph subgraph_of(const Graph& example, const Names& dense) {
  host::Subgraph subgraph{example.nodes, {}};
  std::set<std::string> computed(dense.begin(), dense.end());
  for (const Node& node : example.nodes) {
    for (const std::string& name : node.inputs) {
      if (!name.empty() && !computed.contains(name))
        subgraph.constants[name] = example.values.at(name).constant.value();
    }
    computed.insert(node.outputs.begin(), node.outputs.end());
  }
  return subgraph;
}

void open_differences(Tail& tail, const Graph& example) {
  for (auto& [name, value] : tail.values) {
    const Shape& other = example.values.at(name).shape;
    require(other.size() == value.shape.size(), "the rank of the output '{}' depends on the data; {}", name,
            kWayOut);
    for (size_t axis = 0; axis < other.size(); ++axis) {
      if (other[axis] != value.shape[axis]) value.shape[axis] = Tail::kOpen;
    }
  }
}

}  // namespace

bool has_varying_result(Editor& editor, const Node& node) {
  const auto is_computed = [&](const std::string& name) {
    return !name.empty() && (!editor.graph().values.contains(name) || editor.constant(name) == nullptr);
  };
  return selects(node) && std::ranges::any_of(node.inputs, is_computed);
}

void convert_varying_nodes(SourceModel& model, const Convert& convert) {
  if (model.varying_nodes.empty()) return;
  Graph& graph = model.graph;
  Graph example{graph.source, std::move(model.varying_nodes), {}, {}, {}};
  std::set<std::string> varying{""};
  Names dense;
  for (const Node& node : example.nodes) {
    for (const std::string& name : node.inputs) {
      if (varying.contains(name) || example.values.contains(name)) continue;
      require(graph.values.contains(name), "{}: it reads a sequence; {}", describe(node), kWayOut);
      const Value& value = graph.values.at(name);
      example.values[name] = {
          value.type, value.shape, value.constant ? *value.constant : Tensor(value.type, value.shape), {}};
      if (!value.constant) dense.push_back(name);
    }
    varying.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const Tie& tie : model.ties)
    require(!varying.contains(tie.output), "the length of the state '{}' depends on the data", tie.output);

  const Graph shorter = run_example(example, 2, convert);
  const Graph longer = run_example(example, 3, convert);
  Tail tail{
      subgraph_of(shorter, dense), {graph.outputs.begin(), graph.outputs.end() - std::ssize(model.ties)}, {}};
  require(
      host::serialize(tail.subgraph) == host::serialize(subgraph_of(longer, dense)),
      "the nodes after {} would need other code for each length of its result; export the model at a newer "
      "opset, or {}",
      describe(example.nodes.front()), kWayOut);
  for (const std::string& name : tail.outputs) {
    if (varying.contains(name))
      tail.values[name] = {shorter.values.at(name).type, shorter.values.at(name).shape, {}, {}};
  }
  open_differences(tail, longer);
  try {
    // This finds a length that is capped at one or two.
    open_differences(tail, run_example(example, 0, convert));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): not every model takes an empty selection.
  }
  set_tail(graph, std::move(tail), model.ties.size());
}

}  // namespace systile
