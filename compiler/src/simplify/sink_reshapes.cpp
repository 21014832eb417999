// A product with a constant matrix is a Gemm between two Reshapes. Whatever works on each row alone moves in
// front of the second, so that it can fuse with the Gemm, and the next Gemm's Reshape cancels.

#include <unordered_set>

#include "simplify/movement.h"
#include "simplify/passes.h"
#include "simplify/patterns.h"

namespace systile {
namespace {

/// The values that a Gemm reads through a Reshape.
std::unordered_set<std::string> values_before_gemms(const Graph& graph) {
  std::unordered_set<std::string> read;
  std::unordered_set<std::string> before;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op == "Gemm") read.insert(node->inputs[0]);
    if (node->op == "Reshape" && read.contains(node->outputs[0])) before.insert(node->inputs[0]);
  }
  return before;
}

class Sinker {
 public:
  explicit Sinker(const Graph& graph) : before_gemms_(values_before_gemms(graph)) {}

  bool operator()(Editor& editor, const Node& node) {
    if (node.op == "Gemm") stream_.insert(node.outputs[0]);
    if (node.op == "Reshape") return share(editor, node);
    const std::optional<Shape> rows = matrix_for(editor, node);
    if (!rows) return false;
    const Shape& shape = editor.shape(node.outputs[0]);
    if (*rows == shape) {
      stream_.insert(node.outputs[0]);
      return false;
    }
    Names inputs = node.inputs;
    for (std::string& name : inputs) {
      if (name.empty()) continue;
      if (const Tensor* constant = editor.constant(name)) {
        if (constant->shape().size() > 1) name = editor.reshape(node, name, {constant->size()});
      } else {
        name = as_matrix(editor, node, name, *rows);
      }
    }
    Attributes attributes = node.attributes;
    if (normalizes_rows(editor, node)) attributes.erase("axis");
    const std::string result = editor.substitute(node, node.op, inputs, attributes);
    stream_.insert(result);
    editor.reshape(node, result, shape, node.outputs[0]);
    return true;
  }

 private:
  /// The value before the Reshape that made this one, if there is one and it rounds nothing.
  static std::string unreshaped(Editor& editor, const std::string& name) {
    const Node* reshape = editor.producer(name, "Reshape");
    return reshape != nullptr && !editor.value(name).quantization ? reshape->inputs[0] : name;
  }

  std::string as_matrix(Editor& editor, const Node& reader, const std::string& name, const Shape& rows) {
    std::string source = unreshaped(editor, name);
    if (editor.shape(source) == rows) return source;
    std::string& matrix = matrices_[{source, rows}];
    if (matrix.empty()) matrix = editor.reshape(reader, source, rows);
    return matrix;
  }

  /// Has all who want a value as the same matrix read one Reshape.
  bool share(Editor& editor, const Node& node) {
    const std::string& output = node.outputs[0];
    if (editor.rank(output) != 2 || editor.value(output).quantization) return false;
    const auto [first, is_new] =
        matrices_.try_emplace({unreshaped(editor, node.inputs[0]), editor.shape(output)}, output);
    if (!is_new) editor.derive(node, "Identity", {first->second}, {}, output);
    return !is_new;
  }

  /// The two dimensions in which the node should work, if it belongs to a stream.
  std::optional<Shape> matrix_for(Editor& editor, const Node& node) const {
    const bool normalizes = normalizes_rows(editor, node);
    if ((!normalizes && !is_elementwise(node)) || node.op == "Identity" || node.outputs.size() != 1)
      return std::nullopt;
    const Value& result = editor.value(node.outputs[0]);
    if (result.type != DType::Float32 || result.shape.empty() || element_count(result.shape) == 0)
      return std::nullopt;
    const Shape rows{element_count(result.shape) / result.shape.back(), result.shape.back()};

    std::optional<Shape> found;
    if (normalizes && before_gemms_.contains(node.outputs[0])) found = rows;
    bool needs_rows = normalizes;
    Names computed;
    for (const std::string& name : node.inputs) {
      if (name.empty()) continue;
      const Value& operand = editor.value(name);
      if (operand.constant) {
        if (!is_one_row(operand.shape)) return std::nullopt;
        needs_rows |= operand.constant->size() > 1;
        continue;
      }
      const std::string source = unreshaped(editor, name);
      if (operand.shape != result.shape || editor.value(source).quantization) return std::nullopt;
      computed.push_back(name);
      if (stream_.contains(source) && found != rows) found = editor.shape(source);
    }
    // A function of one value may work in any shape.
    if (found == rows || !found) return found;
    return needs_rows || computed.size() > 1 ? std::nullopt : found;
  }

  std::unordered_set<std::string> before_gemms_;
  /// The results of Gemms, and the matrices that are made of them row by row.
  std::unordered_set<std::string> stream_;
  std::map<std::pair<std::string, Shape>, std::string> matrices_;
};

}  // namespace

void sink_reshapes(Graph& graph) {
  Editor::rewrite(graph, Sinker(graph));
  remove_identities(graph);  // Or merging would give each its own Reshape again.
  merge_reshapes(graph);
  remove_identities(graph);
}

}  // namespace systile
