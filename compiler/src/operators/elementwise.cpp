#include <algorithm>
#include <cmath>

#include "layout/layouts.h"
#include "lower/copy.h"
#include "lower/weights.h"
#include "operators/operator.h"

namespace systile::ir {
namespace {

/// Constants beyond this are masks: adding one leaves no levels for the other operand.
constexpr float kLargestTameConstant = 9999;

/// The index of the node's constant operand, if it has one.
std::optional<size_t> constant_operand(const Graph& graph, const Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (graph.values.at(node.inputs[i]).constant) return i;
  }
  return std::nullopt;
}

/// The axes of the result along which an operand varies.
Integers varying_axes(const Shape& operand, size_t rank) {
  Integers axes;
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] > 1) axes.push_back(static_cast<int64_t>(axis + rank - operand.size()));
  }
  return axes;
}

/// The one axis of the node's result along which that input varies, if it does.
std::optional<int64_t> channel_axis(const Graph& graph, const Node& node, size_t input) {
  const Integers axes =
      varying_axes(graph.values.at(node.inputs[input]).shape, graph.values.at(node.outputs[0]).shape.size());
  return axes.empty() ? std::nullopt : std::optional(axes[0]);
}

/// The operand with the result's shape, and contiguous along the innermost axis of `order`.
Operand read_broadcast(Layouts& layouts, const std::string& name, const Shape& shape, const Order& order) {
  const int64_t missing = std::ssize(shape) - std::ssize(layouts.module.shape(name));
  Order own;
  for (const int64_t axis : order) {
    if (axis >= missing) own.push_back(axis - missing);
  }
  Operand operand = layouts.read_contiguous(name, own);
  operand.view = operand.view.broadcast_to(shape);
  if (order.empty() || operand.view.is_contiguous_along(order.back())) return operand;

  // Lanes cannot share an element, so it is repeated in memory along that one axis.
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (operand.view.strides[axis] == 0 && axis != order.back()) operand.view.shape[axis] = 1;
  }
  Operand repeated = layouts.copied(operand, operand.view.shape, order);
  repeated.view = repeated.view.broadcast_to(shape);
  return repeated;
}

/// Lays all its tensors out alike, with the result's shape.
class Elementwise : public Operator {
 public:
  void lay_out(Layouts& layouts, Layer& layer) const override {
    const Shape& shape = layouts.module.shape(layer.output);
    // It follows the first operand that is on the accelerator and as large as the result.
    const auto leader = std::ranges::find_if(tensors, [&](const std::string& name) {
      return layouts.is_stored(name) && layouts.module.shape(name) == shape;
    });
    Order order = layouts.order_of(leader != tensors.end() ? *leader : layer.output);
    if (axis) {
      order = with_innermost(order, *axis);
    } else {
      std::stable_partition(order.begin(), order.end(), [&](int64_t each) { return shape[each] == 1; });
    }
    for (const std::string& name : tensors)
      layer.operands.push_back(read_broadcast(layouts, name, shape, order));
    layouts.allocate_result(order);
  }

 protected:
  explicit Elementwise(Names read, std::optional<int64_t> channels = {})
      : Operator(std::move(read)), axis(channels) {
    takes_activation = true;
  }

  /// Along which its constants vary, if they do.
  std::optional<int64_t> axis;
};

/// output = factors * input + shifts, by channel.
class Affine final : public Elementwise {
 public:
  Affine(const std::string& input, std::optional<int64_t> channels, std::vector<double> factors,
         std::vector<double> shifts)
      : Elementwise({input}, channels), factors_(std::move(factors)), shifts_(std::move(shifts)) {}

  std::string text() const override {
    if (axis) return fmt::format("affine<axis={}>", *axis);
    return factors_[0] == 1 && shifts_[0] == 0
               ? "map"
               : fmt::format("affine<factor={:g} shift={:g}>", factors_[0], shifts_[0]);
  }

  void lower(Lowering& lowering, const Layer& layer) const override {
    append_sum(lowering, {{layer.operands[0], factors_}, {}, shifts_, axis}, Result::of(layer));
  }

 private:
  std::vector<double> factors_;
  std::vector<double> shifts_;
};

class Sum final : public Elementwise {
 public:
  Sum(const Graph& /*graph*/, const Node& node)
      : Elementwise(node.inputs), sign_(node.op == "Sub" ? -1 : 1) {}

  std::string text() const override { return sign_ < 0 ? "subtract" : "add"; }

  void lower(Lowering& lowering, const Layer& layer) const override {
    append_sum(lowering, {{layer.operands[0]}, Term{layer.operands[1], {sign_}}}, Result::of(layer));
  }

 private:
  double sign_;
};

class Multiply final : public Elementwise {
 public:
  Multiply(const Graph& /*graph*/, const Node& node) : Elementwise(node.inputs) {}

  std::string text() const override { return "multiply"; }

  void lower(Lowering& lowering, const Layer& layer) const override {
    const Operand& a = layer.operands[0];
    const Operand& b = layer.operands[1];
    kernels::VectorOp op;
    op.input_zero = a.format.zero();
    op.mode = isa::TapMode::Product;
    op.weights.clear();
    op.second = {{}, b.format.zero(), 0};
    op.epilogue =
        layer.requantizer.epilogue(lowering.architecture, {double{a.format.scale()} * b.format.scale()});
    append_over(lowering, op, {a.view, b.view, layer.result.value().view});
  }
};

/// PRelu(x) = (slope - 1) * min(x, 0) + x
class PRelu final : public Elementwise {
 public:
  PRelu(const Graph& graph, const Node& node)
      : Elementwise({node.inputs[0]}, channel_axis(graph, node, 1)),
        slopes_(biases_of(graph, node.inputs[1])) {}

  std::string text() const override { return fmt::format("prelu<{} slopes>", slopes_.size()); }

  void lower(Lowering& lowering, const Layer& layer) const override {
    const Operand& input = layer.operands[0];
    const Result result = Result::of(layer);
    const Operand negative{lowering.module.scratch(input.view.shape, result.view.order()), input.format};
    kernels::VectorOp clamp;
    clamp.epilogue.low = input.format.quantization.low();
    clamp.epilogue.high = input.format.zero();
    append_over(lowering, clamp, {input.view, negative.view});

    std::vector<double> factors = slopes_;
    for (double& factor : factors) factor -= 1;
    append_sum(lowering, {{negative, factors}, Term{input}, {0}, axis}, result);
  }

 private:
  std::vector<double> slopes_;
};

/// Of floats from the host, bit for bit, or of quantised values.
class Floor final : public Elementwise {
 public:
  Floor(const Graph& /*graph*/, const Node& node) : Elementwise(node.inputs) {
    takes_activation = false;
    keeps_format = derives_format = needs_whole_steps = true;
  }

  std::string text() const override { return "floor"; }

  // Steps of one hold every result exactly, if the input's steps are no larger.
  Format format_after(const Format& input, const std::string& output) const override {
    return {{{std::max(input.scale(), 1.0F)}, {input.zero()}, input.quantization.type}, output};
  }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    if (layer.returns != Returns::Bits) return Elementwise::lay_out(layouts, layer);
    const Order order = row_major(layouts.module.shape(layer.output).size());
    layer.operands = {layouts.read_bits(tensors[0], order)};
    layouts.allocate_result(order);
  }

  void lower(Lowering& lowering, const Layer& layer) const override {
    const Operand& input = layer.operands[0];
    const Operand& output = layer.result.value();
    if (layer.returns == Returns::Bits)
      return append_float_floor(lowering.builder(), input.view, output.view, kernels::FloatFloor::Float32);
    append_quantized_floor(lowering.builder(), input.view, input.format.quantization, output.view,
                           output.format.quantization);
  }
};

bool varies_by_channel_only(const Graph& graph, const std::string& name) {
  const Shape& shape = graph.values.at(name).shape;
  return varying_axes(shape, shape.size()).size() <= 1;
}

template <typename Test>
bool any_constant(const Graph& graph, const Node& node, Test test) {
  const std::optional<size_t> index = constant_operand(graph, node);
  if (!index) return false;
  const std::span<const float> values = graph.values.at(node.inputs[*index]).constant->values<float>();
  return std::any_of(values.begin(), values.end(), test);
}

std::string cannot_combine(const Graph& graph, const Node& node) {
  if (node.inputs.size() != 2) return "it does not have two operands";
  return any_constant(graph, node, [](float value) { return !std::isfinite(value); })
             ? "its constant is not finite"
             : "";
}

std::string cannot_divide(const Graph& graph, const Node& node) {
  if (constant_operand(graph, node) != 1) return "its divisor is computed";
  if (!varies_by_channel_only(graph, node.inputs[1])) return "its divisor varies along several axes";
  return any_constant(graph, node, [](float value) { return value == 0; }) ? "it divides by zero"
                                                                           : cannot_combine(graph, node);
}

std::string cannot_prelu(const Graph& graph, const Node& node) {
  if (constant_operand(graph, node) != 1) return "its slope is computed";
  return varies_by_channel_only(graph, node.inputs[1]) ? cannot_combine(graph, node)
                                                       : "its slope varies along several axes";
}

std::string is_awkward(const Graph& graph, const Node& node) {
  if (node.op == "Mul" && node.inputs[0] == node.inputs[1])
    return "its results span too wide a range to quantise well";
  const std::optional<size_t> index = constant_operand(graph, node);
  if (index && !varies_by_channel_only(graph, node.inputs[*index]))
    return "quantising its constant would lose precision";
  const bool is_mask = node.op != "Div" && any_constant(graph, node, [](float value) {
                         return std::abs(value) > kLargestTameConstant;
                       });
  return is_mask ? "its constant is too large to quantise well" : "";
}

OperatorPointer select_arithmetic(const Graph& graph, const Node& node) {
  const std::optional<size_t> constant = constant_operand(graph, node);
  if (!constant || !varies_by_channel_only(graph, node.inputs[*constant]))
    return node.op == "Mul" ? select<Multiply>(graph, node) : select<Sum>(graph, node);
  const std::string& input = node.inputs[1 - *constant];
  const std::optional<int64_t> axis = channel_axis(graph, node, *constant);
  std::vector<double> values = biases_of(graph, node.inputs[*constant]);
  const bool subtracts = node.op == "Sub";
  for (double& value : values)
    value = node.op == "Div" ? 1 / value : subtracts && constant == 1 ? -value : value;
  if (node.op == "Mul" || node.op == "Div")
    return std::make_shared<Affine>(input, axis, values, std::vector{0.0});
  return std::make_shared<Affine>(input, axis, std::vector{subtracts && constant == 0 ? -1.0 : 1.0}, values);
}

OperatorPointer select_batch_normalization(const Graph& graph, const Node& node) {
  std::vector<double> factors = biases_of(graph, node.inputs[1]);
  std::vector<double> shifts = biases_of(graph, node.inputs[2]);
  const std::vector<double> means = biases_of(graph, node.inputs[3]);
  const std::vector<double> variances = biases_of(graph, node.inputs[4]);
  for (size_t channel = 0; channel < factors.size(); ++channel) {
    factors[channel] /= std::sqrt(variances[channel] + node.real("epsilon", 1e-5F));
    shifts[channel] -= factors[channel] * means[channel];
  }
  return std::make_shared<Affine>(
      node.inputs[0], factors.size() > 1 ? std::optional<int64_t>(1) : std::nullopt, factors, shifts);
}

}  // namespace

OperatorPointer activation_of(const std::string& source) {
  return std::make_shared<Affine>(source, std::nullopt, std::vector{1.0}, std::vector{0.0});
}

std::span<const Rule> elementwise_rules() {
  static constexpr Rule kRules[] = {
      {"Add", Role::Elementwise, select_arithmetic, cannot_combine, is_awkward, true},
      {"BatchNormalization", Role::Elementwise, select_batch_normalization, has_computed_settings},
      {"Div", Role::Elementwise, select_arithmetic, cannot_divide, is_awkward, true},
      {"Floor", Role::Elementwise, select<Floor>},
      {"Mul", Role::Elementwise, select_arithmetic, cannot_combine, is_awkward, true},
      {"PRelu", Role::Elementwise, select<PRelu>, cannot_prelu, nullptr, true},
      {"Sub", Role::Elementwise, select_arithmetic, cannot_combine, is_awkward, true},
      {"Sum", Role::Elementwise, select_arithmetic, cannot_combine, is_awkward, true},
  };
  return kRules;
}

}  // namespace systile::ir
