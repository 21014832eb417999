#include "ir/network_text.h"

#include "ir/text.h"

namespace systile::ir {
namespace {

using kernels::ImageView;

std::string text_of(const ImageView& view) {
  const std::string images = view.images > 1 ? fmt::format("{}x", view.images) : "";
  return fmt::format("b{}+{}[{}{}x{}x{}{}]", view.buffer, view.offset, images, view.height, view.width,
                     view.channels, view.plane != 0 ? " wide" : "");
}

std::string text_of(const kernels::Geometry& g) {
  if (g == kernels::Geometry{}) return "";
  return fmt::format(" kernel={}x{} stride={}x{} dilation={}x{} pad={},{}", g.kernel_height, g.kernel_width,
                     g.stride_y, g.stride_x, g.dilation_y, g.dilation_x, g.pad_top, g.pad_left);
}

std::string text_of(const kernels::Epilogue& epilogue) {
  if (epilogue.raw) return " raw";
  return fmt::format(" {}={}..{}", epilogue.table.empty() ? "clamp" : "table", epilogue.low, epilogue.high);
}

struct OperationWriter {
  std::string operator()(const kernels::MatrixOp& op) const {
    const auto* computed = std::get_if<kernels::ComputedWeights>(&op.weights);
    return fmt::format(
        "matrix{}{}{}{}", text_of(op.geometry), op.groups > 1 ? fmt::format(" groups={}", op.groups) : "",
        computed != nullptr ? fmt::format(" weights=b{}+{}", computed->buffer, computed->offset) : "",
        text_of(op.epilogue));
  }
  std::string operator()(const kernels::VectorOp& op) const {
    constexpr std::array<std::string_view, 6> kModes{"none", "scalar", "lane", "depthwise", "max", "product"};
    if (op.floor != kernels::FloatFloor::None) return "vector floor";
    return fmt::format("vector {}{}{}", kModes.at(static_cast<size_t>(op.mode)), text_of(op.geometry),
                       text_of(op.epilogue));
  }
  std::string operator()(const kernels::TransposeOp& /*op*/) const { return "transpose"; }
  std::string operator()(const kernels::RowOp& op) const {
    return std::holds_alternative<kernels::Softmax>(op.function) ? "softmax" : "normalization";
  }
  std::string operator()(const kernels::AttentionOp& op) const {
    return op.has_wide_weights ? "attention wide" : "attention";
  }
};

std::string text_of(const AcceleratorStage& stage) {
  std::string text = "accelerator\n";
  for (const BufferBinding& input : stage.inputs)
    text += fmt::format("  b{} <- {}\n", input.buffer, listed({input.binding.value.name}));
  for (const Layer& layer : stage.layers) {
    for (const kernels::Operation& operation : layer.operations) {
      text += fmt::format("  {} =", text_of(kernels::output_of(operation)));
      for (const ImageView& view : kernels::inputs_of(operation)) text += " " + text_of(view);
      text += fmt::format(" {}  # {}\n", std::visit(OperationWriter(), operation), spelt(layer.name));
    }
  }
  for (const BufferBinding& output : stage.outputs)
    text += fmt::format("  {} <- b{}\n", listed({output.binding.value.name}), output.buffer);
  return text;
}

}  // namespace

std::string to_text(const Network& network) {
  std::string text;
  for (const Stage& stage : network.stages) {
    if (const auto* accelerated = std::get_if<AcceleratorStage>(&stage)) {
      text += text_of(*accelerated);
      continue;
    }
    text += "host\n";
    for (const host::Node& node : std::get<host::Subgraph>(stage).nodes)
      text += fmt::format("  {} = {}({})\n", listed(node.outputs), node.op, listed(node.inputs));
  }
  return text;
}

void verify(const Network& network) {
  std::vector<bool> written;
  for (const NetworkBuffer& buffer : network.buffers)
    written.push_back(!buffer.constant.empty() || buffer.persists);
  for (const Stage& stage : network.stages) {
    const auto* accelerated = std::get_if<AcceleratorStage>(&stage);
    if (accelerated == nullptr) continue;
    for (const BufferBinding& input : accelerated->inputs) written.at(input.buffer) = true;
    for (const Layer& layer : accelerated->layers) {
      for (const kernels::Operation& operation : layer.operations) {
        std::vector<ImageView> views = kernels::inputs_of(operation);
        for (const ImageView& view : views)
          expect(written.at(view.buffer), "'{}' reads b{} before it is written", layer.name, view.buffer);
        written.at(views.emplace_back(kernels::output_of(operation)).buffer) = true;
        for (const ImageView& view : views)
          expect(view.offset >= 0 && view.end() + view.plane <= network.buffers[view.buffer].elements,
                 "'{}' reaches outside b{}", layer.name, view.buffer);
      }
    }
    for (const BufferBinding& output : accelerated->outputs)
      expect(written.at(output.buffer), "nothing writes '{}'", output.binding.value.name);
  }
}

}  // namespace systile::ir
