#include "ir/text.h"
#include "operators/operator.h"

namespace systile::ir {
namespace {

std::string text_of(const TensorView& view) {
  return fmt::format("b{}+{}[{} by {}]", view.buffer, view.offset, to_string(view.shape),
                     fmt::join(view.strides, ","));
}

class Printer {
 public:
  Printer(const Module& module, Pass last) : module_(module), last_(last) {}

  std::string run() {
    std::optional<Turn> turn;
    for (const Layer& layer : module_.layers) {
      if (std::exchange(turn, layer.turn) != layer.turn)
        text_ += fmt::format("{} {}\n", layer.on_host() ? "host" : "accelerator", layer.turn.round);
      layer.on_host() ? add_host_layer(layer) : add_layer(layer);
    }
    return std::move(text_);
  }

 private:
  void add_host_layer(const Layer& layer) {
    text_ +=
        fmt::format("  {} = {}({})", listed(layer.outputs()), layer.head->op, listed(layer.head->inputs));
    text_ += layer.reason.empty() ? "\n" : fmt::format("  # {}\n", layer.reason);
  }

  void add_layer(const Layer& layer) {
    text_ +=
        fmt::format("  {} = {}({})", listed(layer.outputs()), layer.op->text(), listed(layer.op->tensors));
    if (!layer.residual.empty()) text_ += " + " + listed({layer.residual});
    for (const Node* node : layer.activation) text_ += " | " + node->op;
    text_ += layer.returns == Returns::Quantized ? "\n"
             : layer.returns == Returns::Bits    ? " -> bits\n"
                                                 : " -> sums\n";
    if (last_ >= Pass::ShareFormats && last_ < Pass::ChooseLayouts) add_formats(layer);
    if (last_ >= Pass::ChooseLayouts) add_layouts(layer);
  }

  void add_formats(const Layer& layer) {
    for (const Names& names : {quantized_inputs(layer), layer.outputs()}) {
      for (const std::string& name : names) {
        const auto found = module_.tensors.find(name);
        if (found == module_.tensors.end() || !shown_.insert(name).second) continue;
        const TensorPlan& plan = found->second;
        text_ += fmt::format("      {}:", listed({name}));
        if (last_ >= Pass::ChooseFormats) text_ += " " + to_text(plan.format.quantization);
        if (last_ >= Pass::ChooseWidths && module_.is_wide(name)) text_ += " wide";
        text_ += plan.format_of != name             ? " as " + listed({plan.format_of})
                 : module_.value(name).quantization ? " given"
                                                    : " own range";
        text_ += plan.is_symmetric ? ", symmetric\n" : "\n";
      }
    }
    if (const size_t entries = layer.requantizer.table().size(); entries > 0)
      text_ += fmt::format("      table of {} levels\n", entries);
  }

  void add_layouts(const Layer& layer) {
    for (const Upload& upload : layer.uploads)
      text_ += fmt::format("      upload {} -> {}\n", listed({upload.name}), text_of(upload.to.view));
    for (const Copy& copy : layer.copies)
      text_ += fmt::format("      copy {} -> {}\n", text_of(copy.from.view), text_of(copy.to.view));
    for (const Operand& operand : layer.operands)
      text_ += fmt::format("      reads {}\n", text_of(operand.view));
    if (layer.result) {
      text_ += fmt::format("      writes {}\n", text_of(layer.result->view));
      return;
    }
    for (const std::string& name : layer.outputs())
      text_ +=
          fmt::format("      {} is {}\n", listed({name}), text_of(module_.tensors.at(name).view.value()));
  }

  const Module& module_;
  Pass last_;
  std::unordered_set<std::string> shown_;
  std::string text_;
};

}  // namespace

std::string to_text(const Module& module, Pass last) { return Printer(module, last).run(); }

}  // namespace systile::ir
