// A detector joins the boxes and the scores of each level, then joins the levels, and then takes boxes and
// scores apart again. With only the levels joined, less is copied, and the two need not share a scale.

#include <algorithm>
#include <unordered_set>

#include "ir/uses.h"
#include "simplify/composer.h"
#include "simplify/movement.h"
#include "simplify/passes.h"

namespace systile {
namespace {

/// These keep the search short.
constexpr size_t kMostParts = 8;
constexpr int kMostDepth = 6;

/// The indices from `begin` up to `end` of one axis.
struct Part {
  int64_t axis = 0;
  int64_t begin = 0;
  int64_t end = 0;
};

/// One for each output, or none unless the node takes plain stretches of one axis.
std::vector<Part> parts_of(const Graph& graph, const Node& node) {
  if ((node.op != "Slice" && node.op != "Split") ||
      ir::computed_inputs(graph, node) != Names{node.inputs[0]} || std::ranges::count(node.outputs, "") > 0)
    return {};
  const Shape& whole = graph.values.at(node.inputs[0]).shape;
  const Shape& first = graph.values.at(node.outputs[0]).shape;
  const int64_t axis = std::ranges::mismatch(whole, first).in1 - whole.begin();
  if (axis == std::ssize(whole) ||
      !std::equal(whole.begin() + axis + 1, whole.end(), first.begin() + axis + 1))
    return {};
  int64_t begin = 0;
  if (node.op == "Slice") {
    const auto list = [&](size_t index) {
      return input_at(node, index).empty()
                 ? Integers()
                 : integers_of(graph.values.at(node.inputs[index]).constant.value());
    };
    const Integers starts = list(1);
    const Integers axes = list(3);
    if (std::ranges::any_of(list(4), [](int64_t step) { return step != 1; })) return {};
    for (int64_t i = 0; i < std::ssize(starts); ++i) {
      if (resolve_axis(axes.empty() ? i : axes[i], std::ssize(whole)) == axis) begin = starts[i];
    }
    begin = std::max<int64_t>(begin < 0 ? begin + whole[axis] : begin, 0);
  }
  std::vector<Part> parts;
  for (const std::string& name : node.outputs) {
    const Shape& shape = graph.values.at(name).shape;
    if (element_count(shape) == 0) return {};
    parts.push_back({axis, begin, begin + shape[axis]});
    begin += shape[axis];
  }
  return parts;
}

/// The values that are only taken apart, and no element twice.
std::unordered_set<std::string> find_divided(const Graph& graph) {
  const ir::Uses uses(graph);
  std::unordered_map<std::string, std::pair<size_t, int64_t>> readers_and_elements;
  for (const Node& node : graph.nodes) {
    if (parts_of(graph, node).empty()) continue;
    auto& [readers, elements] = readers_and_elements[node.inputs[0]];
    ++readers;
    for (const std::string& name : node.outputs) elements += element_count(graph.values.at(name).shape);
  }
  std::unordered_set<std::string> divided;
  for (const auto& [name, taken] : readers_and_elements) {
    if (taken.first == uses.reads(name) && taken.second <= element_count(graph.values.at(name).shape))
      divided.insert(name);
  }
  return divided;
}

int64_t joined_axis(Editor& editor, const Node& concat) {
  return resolve_axis(concat.integer("axis", 0), editor.rank(concat.outputs[0]));
}

/// Which axis of a node's inputs its output's `axis` is, if the node only moves that axis whole.
std::optional<int64_t> axis_before(Editor& editor, const Node& node, int64_t axis) {
  if (node.op == "Concat") return axis;
  if (node.op == "Transpose") return permutation_of(editor.graph(), node)[axis];
  if (node.op != "Reshape") return std::nullopt;
  const Shape& from = editor.shape(node.inputs[0]);
  const Shape& to = editor.shape(node.outputs[0]);
  for (int64_t own = 0; own < std::ssize(from); ++own) {
    if (from[own] == to[axis] &&
        element_count({from.begin() + own, from.end()}) == element_count({to.begin() + axis, to.end()}))
      return own;
  }
  return std::nullopt;
}

bool was_joined_along(Editor& editor, const std::string& name, int64_t axis, int depth = kMostDepth) {
  const Node* node = editor.producer(name);
  if (node == nullptr || depth == 0 || node->inputs.size() > kMostParts || editor.value(name).quantization)
    return false;
  if (node->op == "Concat" && joined_axis(editor, *node) == axis) return true;
  const std::optional<int64_t> before = axis_before(editor, *node, axis);
  return before && std::ranges::all_of(std::span(node->inputs).first(moved_input_count(*node)),
                                       [&](const std::string& input) {
                                         return editor.has_one_reader(input) &&
                                                was_joined_along(editor, input, *before, depth - 1);
                                       });
}

std::string take_part(Editor& editor, const std::string& name, const Part& part) {
  const Node node = *editor.producer(name);
  const Composer c(editor, node);
  Names pieces;
  if (node.op == "Concat" && joined_axis(editor, node) == part.axis) {
    for (int64_t start = 0; const std::string& input : node.inputs) {
      const int64_t extent = c.shape(input)[part.axis];
      const int64_t begin = std::max<int64_t>(part.begin - start, 0);
      const int64_t end = std::min(part.end - start, extent);
      if (begin < end)
        pieces.push_back(end - begin == extent ? input : c.slice(input, part.axis, begin, end));
      start += extent;
    }
  } else {
    const Part before{axis_before(editor, node, part.axis).value(), part.begin, part.end};
    for (const std::string& input : std::span(node.inputs).first(moved_input_count(node)))
      pieces.push_back(take_part(editor, input, before));
  }
  if (node.op == "Concat")
    return pieces.size() == 1 ? pieces[0] : c.concat(pieces, joined_axis(editor, node));
  if (node.op == "Transpose") return editor.transpose(node, pieces[0], permutation_of(editor.graph(), node));
  Shape shape = c.shape(name);
  shape[part.axis] = part.end - part.begin;
  return editor.reshape(node, pieces[0], shape);
}

}  // namespace

void cancel_concats(Graph& graph) {
  const std::unordered_set<std::string> divided = find_divided(graph);
  if (divided.empty()) return;
  Editor::rewrite(graph, [&](Editor& editor, Node& node) {
    if (node.inputs.empty() || !divided.contains(node.inputs[0])) return false;
    const std::vector<Part> parts = parts_of(editor.graph(), node);
    if (parts.empty() || !was_joined_along(editor, node.inputs[0], parts[0].axis)) return false;
    for (size_t i = 0; i < parts.size(); ++i)
      editor.derive(node, "Identity", {take_part(editor, node.inputs[0], parts[i])}, {}, node.outputs[i]);
    return true;
  });
}

}  // namespace systile
