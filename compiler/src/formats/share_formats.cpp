#include <algorithm>

#include "formats/activation.h"
#include "formats/passes.h"
#include "operators/operator.h"
#include "simplify/movement.h"

namespace systile::ir {
namespace {

using ConcatParts = std::unordered_map<std::string, ConcatPart>;

ConcatParts find_concat_parts(const Module& module) {
  ConcatParts parts;
  for (const Layer& layer : module.layers) {
    if (layer.on_host() || !layer.op->concat_axis) continue;
    ConcatPart part{layer.output, *layer.op->concat_axis, 0};
    for (const std::string& name : layer.head->inputs) {
      if (module.value(name).quantization == module.value(layer.output).quantization)
        parts.emplace(name, part);
      part.start += module.shape(name)[part.axis];
    }
  }
  return parts;
}

std::unordered_set<std::string> find_symmetric(const Module& module) {
  std::unordered_set<std::string> symmetric;
  for (auto layer = module.layers.rbegin(); layer != module.layers.rend(); ++layer) {
    if (layer->on_host() || layer->head == nullptr) continue;
    const Node& node = *layer->head;
    const bool is_read_so =
        std::ranges::any_of(node.outputs, [&](const std::string& name) { return symmetric.contains(name); });
    const size_t operands = is_read_so ? moved_input_count(node) : 0;
    symmetric.insert(layer->op->symmetric.begin(), layer->op->symmetric.end());
    symmetric.insert(node.inputs.begin(), node.inputs.begin() + static_cast<std::ptrdiff_t>(operands));
  }
  return symmetric;
}

/// Whether the value's format is its input's, or follows from that.
bool inherits_format(const Module& module, const Layer& layer, const std::string& name) {
  return layer.op->keeps_format && layer.activation.empty() && !module.value(name).quantization;
}

/// A state takes the format of its next value, so that carrying it rounds nothing.
void share_with_states(Module& module) {
  Renaming merged;
  const auto resolved = [&](std::string name) {
    while (merged.contains(name)) name = merged.at(name);
    return name;
  };
  for (const StatePlan& state : module.states) {
    if (state.on_host()) continue;
    const std::string& recalled = state.recall->outputs[0];
    const std::string root = resolved(module.tensors.at(state.keep->inputs[0]).format_of);
    if (root != recalled && !module.value(recalled).quantization && !module.tensors.at(root).is_derived)
      merged[recalled] = root;
    module.tensors.at(state.keep->outputs[0]).format_of = recalled;
  }
  for (auto& [name, plan] : module.tensors) plan.format_of = resolved(plan.format_of);
}

}  // namespace

void share_formats(Module& module) {
  const ConcatParts parts = find_concat_parts(module);
  const std::unordered_set<std::string> symmetric = find_symmetric(module);
  const auto add = [&](const std::string& name) -> TensorPlan& {
    return module.tensors.try_emplace(name, TensorPlan{name, std::nullopt, symmetric.contains(name)})
        .first->second;
  };
  for (const Layer& layer : module.layers) {
    if (layer.on_host()) continue;
    for (const std::string& name : quantized_inputs(layer)) add(name);
    if (layer.returns != Returns::Quantized) continue;
    for (const std::string& name : layer.outputs()) {
      TensorPlan& plan = add(name);
      if (!layer.op->is_view && parts.contains(name)) {
        plan.part = parts.at(name);
        while (parts.contains(plan.format_of)) plan.format_of = parts.at(plan.format_of).whole;
        add(plan.format_of);
      } else if (inherits_format(module, layer, name) && !layer.op->derives_format) {
        plan.format_of = module.tensors.at(layer.op->tensors.front()).format_of;
      } else {
        plan.is_derived = inherits_format(module, layer, name);
      }
    }
  }
  share_with_states(module);
}

bool needs_ranges(const Module& module) {
  const auto is_calibrated = [&](const auto& entry) {
    const auto& [name, plan] = entry;
    return plan.format_of == name && !plan.is_derived && !module.value(name).constant &&
           !module.value(name).quantization;
  };
  const auto has_calibrated_table = [&](const Layer& layer) {
    const bool has_entry_for_each_input =
        layer.head == nullptr && module.architecture.format == NumberFormat::Int8;
    return !layer.activation.empty() && !module.value(layer.source).quantization &&
           !has_entry_for_each_input && !as_ramp(module.graph, layer);
  };
  return std::ranges::any_of(module.tensors, is_calibrated) ||
         std::ranges::any_of(module.layers, has_calibrated_table);
}

}  // namespace systile::ir
