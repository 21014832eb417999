#include <algorithm>

#include "simplify/movement.h"
#include "simplify/passes.h"

namespace systile {
namespace {

constexpr int kMostDepth = 4;

bool only_arranges(const Node& node) {
  return node.op == "Concat" || node.op == "Reshape" || node.op == "Transpose";
}

bool comes_from_convolutions(Editor& editor, const std::string& name, int depth = kMostDepth) {
  const Node* node = editor.producer(name);
  if (node == nullptr || !editor.has_one_reader(name) || editor.value(name).quantization) return false;
  if (node->op == "Conv") return true;
  return depth > 0 && only_arranges(*node) &&
         std::ranges::all_of(
             std::span(node->inputs).first(moved_input_count(*node)),
             [&](const std::string& input) { return comes_from_convolutions(editor, input, depth - 1); });
}

std::string sigmoid_of(Editor& editor, const Node& sigmoid, const std::string& name) {
  Node node = *editor.producer(name);
  if (node.op == "Conv") return editor.derive(sigmoid, "Sigmoid", {name});
  for (std::string& input : std::span(node.inputs).first(moved_input_count(node)))
    input = sigmoid_of(editor, sigmoid, input);
  return editor.derive(node, node.op, node.inputs, node.attributes);
}

bool hoist(Editor& editor, Node& node) {
  const Node* before = node.op == "Sigmoid" ? editor.producer(node.inputs[0]) : nullptr;
  if (before == nullptr || !only_arranges(*before) || editor.value(node.outputs[0]).quantization ||
      !comes_from_convolutions(editor, node.inputs[0]))
    return false;
  editor.derive(node, "Identity", {sigmoid_of(editor, node, node.inputs[0])}, {}, node.outputs[0]);
  return true;
}

}  // namespace

void hoist_sigmoids(Graph& graph) { Editor::rewrite(graph, hoist); }

}  // namespace systile
