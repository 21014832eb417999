// A detector joins its levels' class scores, multiplies them by each box's confidence, and then keeps only
// the best of each box. Searching first leaves one number for each box to be joined and multiplied.

#include <algorithm>
#include <unordered_set>

#include "ir/uses.h"
#include "simplify/composer.h"
#include "simplify/movement.h"
#include "simplify/passes.h"

namespace systile {
namespace {

/// These keep the work in proportion to the graph.
constexpr size_t kMostParts = 8;
constexpr size_t kMostMoves = 64;

bool searches_rows(const Graph& graph, const Node& node) {
  if (node.op != "ArgMax" && node.op != "ReduceMax") return false;
  const Value& input = graph.values.at(node.inputs[0]);
  const int64_t rank = std::ssize(input.shape);
  if (input.quantization || graph.values.at(node.outputs[0]).quantization || element_count(input.shape) == 0)
    return false;
  return node.op == "ArgMax" ? resolve_axis(node.integer("axis", 0), rank) == rank - 1
                             : reduced_axes(graph, node) == Integers{rank - 1};
}

/// The values that nothing else reads.
std::unordered_set<std::string> find_searched(const Graph& graph) {
  const ir::Uses uses(graph);
  std::unordered_map<std::string, size_t> searches;
  std::unordered_set<std::string> searched;
  for (const Node& node : graph.nodes) {
    if (searches_rows(graph, node) && ++searches[node.inputs[0]] == uses.reads(node.inputs[0]))
      searched.insert(node.inputs[0]);
  }
  return searched;
}

class Hoister {
 public:
  Hoister(Editor& editor, const Node& search) : editor_(editor), search_(search), c_(editor, search) {}

  /// The search's result for `name`, or "" if it cannot pass that value's producer.
  std::string before(const std::string& name) {
    const Node* producer = editor_.producer(name);
    if (producer == nullptr || editor_.value(name).quantization) return "";
    const Node node = *producer;
    if (node.op == "Concat") return before_concat(node);
    for (size_t side = 0; node.op == "Mul" && side < 2; ++side) {
      const std::string& rows = node.inputs[side];
      const std::string& factors = node.inputs[1 - side];
      Shape column = c_.shape(name);
      column.back() = 1;
      if (c_.shape(rows) != c_.shape(name) || c_.shape(factors) != column || !is_positive(factors)) continue;
      const Node* concat = editor_.producer(rows, "Concat");
      std::string found = concat != nullptr ? before_concat(*concat) : "";
      if (found.empty()) found = search(rows);
      if (search_.op == "ArgMax") return found;
      return editor_.derive(node, "Mul", {found, c_.reshape(factors, c_.shape(found))});
    }
    return "";
  }

 private:
  std::string search(const std::string& name) {
    Names inputs = search_.inputs;
    inputs[0] = name;
    return editor_.derive(search_, search_.op, inputs, search_.attributes);
  }

  std::string before_concat(const Node& concat) {
    const int64_t rank = c_.rank(concat.outputs[0]);
    const int64_t axis = resolve_axis(concat.integer("axis", 0), rank);
    const auto is_empty = [&](const std::string& part) { return element_count(c_.shape(part)) == 0; };
    if (axis == rank - 1 || concat.inputs.size() > kMostParts ||
        std::ranges::any_of(concat.inputs, is_empty) || editor_.value(concat.outputs[0]).quantization)
      return "";
    Names parts;
    for (const std::string& part : concat.inputs) parts.push_back(search(part));
    return c_.concat(parts, axis);
  }

  bool is_positive(const std::string& name) {
    Names open{name};
    for (size_t next = 0; next < open.size() && open.size() <= kMostMoves; ++next) {
      const Node* node = editor_.producer(open[next]);
      if (node == nullptr || editor_.value(open[next]).quantization) return false;
      if (node->op == "Sigmoid") continue;
      const size_t moved = node->op == "Pad" ? 0 : moved_input_count(*node);
      if (moved == 0) return false;
      std::copy_n(node->inputs.begin(), moved, std::back_inserter(open));
    }
    return open.size() <= kMostMoves;
  }

  Editor& editor_;
  const Node& search_;
  Composer c_;
};

}  // namespace

void hoist_searches(Graph& graph) {
  const std::unordered_set<std::string> searched = find_searched(graph);
  if (searched.empty()) return;
  Editor::rewrite(graph, [&](Editor& editor, Node& node) {
    if (node.inputs.empty() || !searched.contains(node.inputs[0])) return false;
    const std::string found = Hoister(editor, node).before(node.inputs[0]);
    if (found.empty()) return false;
    editor.derive(node, "Identity", {found}, {}, node.outputs[0]);
    return true;
  });
}

}  // namespace systile
