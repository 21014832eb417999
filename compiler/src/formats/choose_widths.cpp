// A function of rows reads and writes 16 bits, and so does a product that the remedies name. What leads to
// those without passing a product, such as a residual stream, has 16 bits too.

#include <algorithm>

#include "formats/passes.h"
#include "operators/operator.h"

namespace systile::ir {
namespace {

class WidthChooser {
 public:
  WidthChooser(Module& module, const Remedies& remedies) : module_(module), remedies_(remedies) {}

  void run() {
    for (auto layer = module_.layers.rbegin(); layer != module_.layers.rend(); ++layer) {
      if (!layer->on_host()) widen_inputs(*layer);
    }
    std::unordered_set<std::string> read_by_host(module_.graph.outputs.begin(), module_.graph.outputs.end());
    for (const Layer& layer : module_.layers) {
      if (layer.on_host()) read_by_host.insert(layer.head->inputs.begin(), layer.head->inputs.end());
    }
    for (const std::string& name : read_by_host) {
      if (module_.tensors.contains(name)) results_.insert(module_.tensors.at(name).format_of);
    }
    for (const Layer& layer : module_.layers) {
      if (!layer.on_host()) finish(layer);
    }
    for (const StatePlan& state : module_.states) {
      if (!state.on_host()) root(state.recall->outputs[0]).is_read_narrow = true;
    }
  }

 private:
  TensorPlan& root(const std::string& name) { return module_.tensors.at(module_.tensors.at(name).format_of); }
  bool is_given(const std::string& name) const {
    return module_.value(module_.tensors.at(name).format_of).quantization.has_value();
  }
  void widen(const std::string& name) { root(name).is_wide |= !is_given(name); }
  static bool is_product(const Layer& layer) {
    return layer.head != nullptr && has_role(*layer.head, Role::Array);
  }

  /// Those that a product multiplies come first.
  static size_t factors_of(const Layer& layer) {
    return !is_product(layer)            ? 0
           : layer.op->has_tensor_addend ? layer.op->tensors.size() - 1
                                         : layer.op->tensors.size();
  }

  void widen_inputs(Layer& layer) {
    const Names inputs = quantized_inputs(layer);
    if (inputs.empty()) return;
    layer.reads_wide = remedies_.wide_inputs.contains(layer.first_node().name);
    layer.has_wide_weights = remedies_.wide_weights.contains(layer.first_node().name);
    if (layer.reads_wide) widen(inputs[0]);
    if (layer.returns != Returns::Quantized || layer.op->needs_whole_steps) return;
    if (layer.op->needs_wide) root(layer.output).is_wide = true;
    const auto is_wide = [&](const std::string& name) { return module_.is_wide(name); };
    if (!std::ranges::any_of(layer.outputs(), is_wide)) return;
    for (const std::string& name : std::span(inputs).subspan(factors_of(layer))) widen(name);
  }

  void finish(const Layer& layer) {
    const Names inputs = quantized_inputs(layer);
    bool reads_wide = false;
    for (size_t index = 0; index < inputs.size(); ++index) {
      const bool takes_all =
          index < factors_of(layer) ? index == 0 && layer.reads_wide : !layer.op->needs_whole_steps;
      root(inputs[index]).is_read_narrow |= !takes_all;
      reads_wide |= takes_all && module_.is_wide(inputs[index]);
    }
    // What was worked out to 16 bits reaches the host with them.
    if (reads_wide && layer.returns == Returns::Quantized &&
        results_.contains(module_.tensors.at(layer.output).format_of))
      widen(layer.output);
  }

  Module& module_;
  const Remedies& remedies_;
  /// The formats of the values that the host reads.
  std::unordered_set<std::string> results_;
};

}  // namespace

void choose_widths(Module& module, const Remedies& remedies) {
  if (module.architecture.format == NumberFormat::Int8) WidthChooser(module, remedies).run();
}

}  // namespace systile::ir
