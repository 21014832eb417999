// One Gemm often makes attention's queries, keys and values side by side. Their ranges differ, and cutting
// them apart afterwards may take a copy, so the weights are cut instead.

#include <algorithm>
#include <unordered_set>

#include "ir/uses.h"
#include "simplify/passes.h"
#include "simplify/rearrangement.h"

namespace systile {
namespace {

using NameSet = std::unordered_set<std::string>;

bool selects(const Node& node) { return node.op == "Split" || node.op == "Slice" || node.op == "Gather"; }

/// The values that a Softmax's result multiplies, and those from which they come by little but moving.
NameSet values_attended_to(const Graph& graph) {
  NameSet shares;
  NameSet values;
  for (const Node& node : graph.nodes) {
    const bool passes_on = rearranges(node) || node.op == "Where";
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.op == "Softmax" || (passes_on && shares.contains(node.inputs[i])))
        shares.insert(node.outputs[0]);
      if (node.op == "MatMul" && shares.contains(node.inputs[i])) values.insert(node.inputs[1 - i]);
    }
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!values.contains(node->outputs[0])) continue;
    if (rearranges(*node) || node->op == "Concat" || node->op == "Add")
      values.insert(node->inputs.begin(), node->inputs.end());
  }
  return values;
}

/// The values from which attention's values are cut, and which are only ever cut into separate parts.
NameSet packed_values(const Graph& graph) {
  const NameSet attended = values_attended_to(graph);
  const ir::Uses uses(graph);
  NameSet seen;
  NameSet packed;
  for (const Node& node : graph.nodes) {
    const auto is_attended = [&](const std::string& name) { return attended.contains(name); };
    if (!selects(node) || std::ranges::none_of(node.outputs, is_attended)) continue;
    const std::string& whole = node.inputs[0];
    if (!seen.insert(whole).second) continue;
    bool is_only_cut = uses.reads(whole) == uses.readers(whole).size();
    int64_t elements = 0;
    for (const size_t index : uses.readers(whole)) {
      is_only_cut &= selects(graph.nodes[index]);
      for (const std::string& part : graph.nodes[index].outputs)
        elements += part.empty() ? 0 : element_count(graph.values.at(part).shape);
    }
    if (is_only_cut && elements <= element_count(graph.values.at(whole).shape)) packed.insert(whole);
  }
  return packed;
}

/// The node's outputs lie one after the other along `axis` of its input, from `begin` on.
struct Cut {
  int64_t axis = 0;
  int64_t begin = 0;
};

std::optional<Cut> cut_of(Editor& editor, const Node& node) {
  const Shape& whole = editor.shape(node.inputs[0]);
  const int64_t rank = std::ssize(whole);
  if (ir::computed_inputs(editor.graph(), node).size() != 1) return std::nullopt;
  for (const std::string& part : node.outputs) {
    if (part.empty() || element_count(editor.shape(part)) == 0) return std::nullopt;
  }
  if (node.op == "Split") return Cut{resolve_axis(node.integer("axis", 0), rank), 0};
  const auto from_start = [&](int64_t axis, int64_t index) {
    return Cut{axis, index < 0 ? std::max<int64_t>(index + whole[axis], 0) : index};
  };
  const Integers starts = integers_of(*editor.constant(node.inputs[1]));
  if (node.op == "Gather") {
    const Cut cut = from_start(resolve_axis(node.integer("axis", 0), rank), starts[0]);
    return starts.size() == 1 ? std::optional(cut) : std::nullopt;
  }
  const Tensor* axes = editor.constant(input_at(node, 3));
  const Tensor* steps = editor.constant(input_at(node, 4));
  if (steps != nullptr && integers_of(*steps) != Integers(starts.size(), 1)) return std::nullopt;
  std::vector<Cut> cuts;
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    const int64_t axis = resolve_axis(axes != nullptr ? integers_of(*axes)[i] : i, rank);
    if (editor.shape(node.outputs[0])[axis] != whole[axis]) cuts.push_back(from_start(axis, starts[i]));
  }
  return cuts.size() == 1 ? std::optional(cuts[0]) : std::nullopt;
}

bool has_plain_weights(Editor& editor, const Node& gemm) {
  const auto is_plain = [&](const std::string& name, int64_t rank) {
    return editor.constant(name) != nullptr && editor.rank(name) == rank && !editor.value(name).quantization;
  };
  return editor.value(gemm.outputs[0]).type == DType::Float32 &&
         !editor.value(gemm.outputs[0]).quantization && is_plain(gemm.inputs[1], 2) &&
         (input_at(gemm, 2).empty() || is_plain(gemm.inputs[2], 1));
}

bool split(Editor& editor, const Node& node) {
  const Path path = path_to(editor, node.inputs[0], [&](const Node& step) {
    return (step.op == "Reshape" || step.op == "Transpose") && editor.has_one_reader(step.inputs[0]);
  });
  const Node* found = editor.producer(path.source, "Gemm");
  const std::optional<Cut> cut = found != nullptr ? cut_of(editor, node) : std::nullopt;
  if (found == nullptr || !cut || !has_plain_weights(editor, *found)) return false;
  const Node& gemm = *found;
  const Composer c(editor, node);
  Rearrangement whole(c, path.source);
  for (const Node* step : path.nodes) whole.apply(editor.graph(), *step);
  const Rearrangement::Runs runs = whole.axes()[cut->axis];
  if (whole.source() != path.source || runs.size() != 1) return false;
  const int64_t extent = runs[0].extent;
  const int64_t stride = runs[0].stride;
  if (c.shape(path.source)[1] % (extent * stride) != 0) return false;  // It cuts across the rows.

  int64_t begin = cut->begin;
  for (const std::string& output : node.outputs) {
    const int64_t count = node.op == "Gather" ? 1 : c.shape(output)[cut->axis];
    Names inputs = gemm.inputs;
    for (size_t i = 1; i < inputs.size() && !inputs[i].empty(); ++i) {
      Shape shape = c.shape(inputs[i]);
      shape.back() = -1;
      inputs[i] =
          c.reshape(c.slice(c.reshape(inputs[i], {-1, extent, stride}), 1, begin, begin + count), shape);
    }
    const std::string product = editor.derive(gemm, "Gemm", inputs, gemm.attributes);
    const std::string part = Rearrangement(whole).narrow(cut->axis, count, product).spell();
    editor.reshape(node, part, c.shape(output), output);
    begin += count;
  }
  return true;
}

}  // namespace

void split_projections(Graph& graph) {
  const NameSet packed = packed_values(graph);
  if (packed.empty()) return;
  Editor::rewrite(graph, [&](Editor& editor, const Node& node) {
    return selects(node) && packed.contains(node.inputs[0]) && split(editor, node);
  });
  // A bias or a scale after the cut can now be folded.
  for (const auto pass : {merge_reshapes, remove_identities, remove_unused, fold_affine}) pass(graph);
}

}  // namespace systile
