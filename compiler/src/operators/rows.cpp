// Functions of a whole row, which lies along the lanes.

#include <algorithm>
#include <cmath>

#include "layout/layouts.h"
#include "lower/lowering.h"
#include "lower/views.h"
#include "lower/weights.h"
#include "operators/operator.h"

namespace systile::ir {
namespace {

constexpr int64_t kLongestRow = 1 << 16;

int64_t row_axis(const Graph& graph, const Node& node) {
  const int64_t axis = node.integer("axis", -1);
  return axis < 0 ? axis + std::ssize(graph.values.at(node.inputs[0]).shape) : axis;
}

class RowFunction : public Operator {
 public:
  void lay_out(Layouts& layouts, Layer& layer) const override {
    const Order order = with_innermost(layouts.order_of(tensors[0]), axis_);
    layer.operands = {layouts.read_contiguous(tensors[0], order)};
    layouts.allocate_result(order);
  }

  void lower(Lowering& lowering, const Layer& layer) const override {
    const Operand& input = layer.operands[0];
    const Operand& output = layer.result.value();
    kernels::RowOp op{{},
                      {},
                      input.format.zero(),
                      function(input.format, output.format),
                      layer.requantizer.epilogue(lowering.architecture, {output.format.scale()})};
    for (const Views& views : cover({input.view, output.view}, axis_, lowering.architecture.columns)) {
      op.input = views[0];
      op.output = views[1];
      lowering.append(op);
    }
  }

 protected:
  RowFunction(const Graph& graph, const Node& node)
      : Operator({node.inputs[0]}), axis_(row_axis(graph, node)) {
    needs_wide = true;
  }

  virtual std::variant<kernels::Softmax, kernels::Normalization> function(const Format& input,
                                                                          const Format& output) const = 0;

  int64_t axis_;
};

class Softmax final : public RowFunction {
 public:
  Softmax(const Graph& graph, const Node& node) : RowFunction(graph, node) {}

  std::string text() const override { return fmt::format("softmax<axis={}>", axis_); }

 private:
  std::variant<kernels::Softmax, kernels::Normalization> function(const Format& input,
                                                                  const Format& output) const override {
    return kernels::Softmax{input.scale(), 1.0 / output.scale()};
  }
};

class Normalization final : public RowFunction {
 public:
  Normalization(const Graph& graph, const Node& node)
      : RowFunction(graph, node),
        reals_{node.op == "LayerNormalization", node.real("epsilon", 1e-5F), biases_of(graph, node.inputs[1]),
               biases_of(graph, input_at(node, 2))} {
    if (!reals_.centres) symmetric = tensors;
    // Finer steps would make epsilon overflow a total.
    const int64_t channels = graph.values.at(tensors[0]).shape[axis_];
    const auto reach =
        static_cast<float>(129 * std::sqrt(reals_.epsilon / kernels::largest_epsilon(channels)));
    const auto [low, high] = std::ranges::minmax(reals_.shifts);
    spans = {{tensors[0], -reach, reach},
             {node.outputs[0], static_cast<float>(low), static_cast<float>(high)}};
  }

  std::string text() const override { return reals_.centres ? "layer_norm" : "rms_norm"; }

 private:
  std::variant<kernels::Softmax, kernels::Normalization> function(const Format& input,
                                                                  const Format& output) const override {
    kernels::Normalization steps = reals_;
    steps.epsilon /= std::pow(double{input.scale()}, 2);
    for (double& gain : steps.gains) gain /= output.scale();
    for (double& shift : steps.shifts) shift /= output.scale();
    return steps;
  }

  kernels::Normalization reals_;
};

std::string has_no_row(const Graph& graph, const Node& node) {
  const Shape& shape = graph.values.at(node.inputs[0]).shape;
  const int64_t length = shape.empty() ? 1 : shape[row_axis(graph, node)];
  return length > 1 && length <= kLongestRow
             ? ""
             : fmt::format("its rows have {} elements, and not 2 to {}", length, kLongestRow);
}

std::string cannot_normalize(const Graph& graph, const Node& node) {
  if (std::string reason = has_computed_settings(graph, node); !reason.empty()) return reason;
  const Value& input = graph.values.at(node.inputs[0]);
  if (input.shape.empty() || row_axis(graph, node) != std::ssize(input.shape) - 1)
    return "it spans several axes";
  if (std::ranges::count(node.outputs, "") + 1 != std::ssize(node.outputs))
    return "its statistics are outputs";
  for (const std::string& name : std::span(node.inputs).subspan(1)) {
    if (name.empty()) continue;
    const Shape& shape = graph.values.at(name).shape;
    if (!shape.empty() && element_count(shape) != shape.back())
      return "its scale or bias varies from row to row";
    if (!std::ranges::all_of(biases_of(graph, name), [](double real) { return std::isfinite(real); }))
      return "its scale or bias is not finite";
  }
  const double epsilon = node.real("epsilon", 1e-5F);
  if (!(epsilon >= 0 && epsilon <= 1)) return "its epsilon is not from 0 to 1";
  // The model's own formats cannot be widened to suit.
  const std::optional<Quantization>& from = input.quantization;
  if (from && epsilon / std::pow(double{from->scale()}, 2) >
                  (node.op == "LayerNormalization" ? kernels::largest_epsilon(input.shape.back()) : 200))
    return "its epsilon is too large for its input's scale";
  if (const std::optional<Quantization>& to = graph.values.at(node.outputs[0]).quantization) {
    for (const double shift : biases_of(graph, input_at(node, 2))) {
      if (shift < to->dequantize(to->low()) || shift > to->dequantize(to->high()))
        return "its bias lies outside its output's range";
    }
  }
  return has_no_row(graph, node);
}

}  // namespace

std::span<const Rule> row_rules() {
  static constexpr Rule kRules[] = {
      {"LayerNormalization", Role::Row, select<Normalization>, cannot_normalize},
      {"RMSNormalization", Role::Row, select<Normalization>, cannot_normalize},
      {"Softmax", Role::Row, select<Softmax>, has_no_row},
  };
  return kRules;
}

}  // namespace systile::ir
