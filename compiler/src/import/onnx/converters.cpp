#include "import/onnx/converters.h"

#include <systile/host/operators.h>

#include <unordered_set>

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

}  // namespace

const std::map<std::string_view, const OnnxConverter*>& onnx_converters() {
  static const auto table =
      index_by_op<OnnxConverter>({legacy_converters(), static_converters(), quantized_converters()});
  return table;
}

bool is_supported_onnx(const std::string& op) {
  return onnx_converters().contains(op) || host::find_operator(op) != nullptr;
}

void convert_onnx(SourceModel& model) {
  drop_unread_outputs(model.graph);
  convert_nodes(model, [&](Editor& editor, Node& node) {
    if (model.opset < 6) node.attributes.erase("consumed_inputs");  // A hint about reusing memory.
    while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
    const auto found = onnx_converters().find(node.op);
    if (found == onnx_converters().end()) {
      editor.add(std::move(node));
    } else {
      found->second->convert(editor, node, model.opset);
    }
  });
}

}  // namespace systile
