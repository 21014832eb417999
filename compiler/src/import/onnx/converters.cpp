#include "import/onnx/converters.h"

#include <systile/host/operators.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <unordered_set>

#include "import/onnx/control_flow.h"
#include "import/tail.h"

namespace systile {
namespace {

/// Exporters often name optional outputs that nothing reads, and those would keep a node off the accelerator.
void drop_unread_outputs(std::vector<Node>& nodes, const Names& outputs) {
  std::unordered_set<std::string> read(outputs.begin(), outputs.end());
  for (const Node& node : nodes) read.insert(node.inputs.begin(), node.inputs.end());
  read.erase("");
  for (Node& node : nodes) {
    const bool are_optional =
        node.op == "MaxPool" || node.op == "Dropout" || node.op.ends_with("LayerNormalization");
    for (size_t i = 1; are_optional && i < node.outputs.size(); ++i) {
      if (!read.contains(node.outputs[i])) node.outputs[i].clear();
    }
    // For these, the number of outputs has a meaning.
    if (node.op == "Split" || node.op == "If" || node.op == "Loop" || node.op == "Scan") continue;
    while (node.outputs.size() > 1 && node.outputs.back().empty()) node.outputs.pop_back();
  }
}

void convert_node(Editor& editor, Node& node, int64_t opset) {
  while (!node.inputs.empty() && node.inputs.back().empty()) node.inputs.pop_back();
  const auto found = onnx_converters().find(node.op);
  if (found == onnx_converters().end()) return editor.add(std::move(node));
  found->second->convert(editor, node, opset);
}

}  // namespace

const std::map<std::string_view, const OnnxConverter*>& onnx_converters() {
  static const auto table = index_by_op<OnnxConverter>(
      {legacy_converters(), static_converters(), quantized_converters(), composite_converters(),
       recurrent_converters(), attention_converters(), fused_converters(), qonnx_converters(),
       signal_converters(), control_flow_converters()});
  return table;
}

bool is_supported_onnx(const std::string& op) {
  return onnx_converters().contains(op) ||
         (host::find_operator(op) != nullptr && op != host::kDetectionPostProcess);
}

void convert_onnx(SourceModel& model) {
  drop_unread_outputs(model.graph.nodes, model.graph.outputs);
  for (Body& body : model.bodies) drop_unread_outputs(body.nodes, body.outputs);
  const auto convert = [&](Editor& editor, Node& node) { convert_node(editor, node, model.opset); };
  ControlFlow flow(model, convert);
  convert_nodes(model, [&](Editor& editor, Node& node) { flow.convert(editor, node); });
  convert_varying_nodes(model, convert);
  for (const std::string& name : model.graph.outputs)
    require(model.graph.values.contains(name),
            "the output '{}' is a sequence; end the model earlier with --stop-at", name);
}

}  // namespace systile
