#include "import/onnx/converters.h"

#include <systile/host/operators.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <unordered_set>

#include "import/nodes.h"

namespace systile {
namespace {

/// Exporters often name optional outputs that nothing reads, and those would keep a node off the accelerator.
void drop_unread_outputs(Graph& graph) {
  std::unordered_set<std::string> read(graph.outputs.begin(), graph.outputs.end());
  for (const Node& node : graph.nodes) read.insert(node.inputs.begin(), node.inputs.end());
  read.erase("");
  for (Node& node : graph.nodes) {
    if (node.op != "MaxPool" && node.op != "Dropout" && node.op != "LayerNormalization") continue;
    while (node.outputs.size() > 1 && !read.contains(node.outputs.back())) node.outputs.pop_back();
  }
}

void keep_taken_branch(Editor& editor, Node& node) {
  const int64_t count = std::ssize(node.outputs);
  require(std::ssize(node.inputs) == 1 + 2 * count, "each of its two branches must give {} results", count);
  const Tensor* condition = editor.constant(node.inputs[0]);
  require(
      condition != nullptr && condition->size() == 1,
      "its condition depends on the data, and only one that follows from shapes and constants is supported");
  const auto first = node.inputs.begin() + (integers_of(*condition)[0] != 0 ? 1 : 1 + count);
  node.inputs = Names(first, first + count);
}

void convert_node(Editor& editor, Node& node, int64_t opset) {
  if (opset < 6) node.attributes.erase("consumed_inputs");  // A hint about reusing memory.
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  const auto found = onnx_converters().find(node.op);
  if (found == onnx_converters().end()) return editor.add(std::move(node));
  found->second->convert(editor, node, opset);
}

}  // namespace

const std::map<std::string_view, const OnnxConverter*>& onnx_converters() {
  static const auto table =
      index_by_op<OnnxConverter>({legacy_converters(), static_converters(), quantized_converters(),
                                  composite_converters(), recurrent_converters()});
  return table;
}

bool is_supported_onnx(const std::string& op) {
  return onnx_converters().contains(op) || host::find_operator(op) != nullptr;
}

void convert_onnx(SourceModel& model) {
  drop_unread_outputs(model.graph);
  // A branch that is not taken need not suit the shapes, so its errors wait until its results are read.
  std::unordered_map<std::string, std::string> errors;
  convert_nodes(model, [&](Editor& editor, Node& node) {
    const bool is_in_branch = node.attributes.erase(kInBranch) > 0;
    const Names outputs = node.outputs;
    const auto check = [&](const std::string& input) {
      if (const auto found = errors.find(input); found != errors.end()) throw Error(found->second);
    };
    try {
      if (node.op == "If") {
        check(required_input(node, 0));
        keep_taken_branch(editor, node);
      }
      std::for_each(node.inputs.begin(), node.inputs.end(), check);
      convert_node(editor, node, model.opset);
    } catch (const Error& error) {
      if (!is_in_branch) throw;
      for (const std::string& name : outputs) errors[name] = error.what();
      errors.erase("");
    }
  });
}

}  // namespace systile
