#include <algorithm>
#include <cmath>

#include "lower/copy.h"
#include "lower/families/families.h"
#include "lower/rules.h"
#include "lower/weights.h"

namespace systile::lowering {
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

std::optional<int64_t> channel_axis(const Context& context, const std::string& constant, const Step& step) {
  const Integers axes = varying_axes(context.shape(constant), context.shape(step.output).size());
  return axes.empty() ? std::nullopt : std::optional(axes[0]);
}

/// The order of the first operand that is on the accelerator and as large as the result.
Order order_for(const Context& context, const Step& step, const Names& operands,
                std::optional<int64_t> innermost = {}) {
  const auto leads = [&](const std::string& name) {
    return context.is_stored(name) && context.shape(name) == context.shape(step.output);
  };
  const auto leader = std::find_if(operands.begin(), operands.end(), leads);
  Order order = context.order_of(leader != operands.end() ? *leader : step.output);
  if (innermost) return with_innermost(order, *innermost);
  std::stable_partition(order.begin(), order.end(),
                        [&](int64_t axis) { return context.shape(step.output)[axis] == 1; });
  return order;
}

/// The operand with the result's shape, and contiguous along the innermost axis of `order`.
Stored read_broadcast(Context& context, const std::string& name, const Shape& shape, const Order& order) {
  const int64_t missing = std::ssize(shape) - std::ssize(context.shape(name));
  Order own;
  for (const int64_t axis : order) {
    if (axis >= missing) own.push_back(axis - missing);
  }
  Stored operand = context.read_contiguous(name, own);
  operand.elements = operand.elements.broadcast_to(shape);
  if (order.empty() || operand.elements.is_contiguous_along(order.back())) return operand;

  // Lanes cannot share an element, so it is repeated in memory along that one axis.
  Stored narrow = operand;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (narrow.elements.strides[axis] == 0 && axis != order.back()) narrow.elements.shape[axis] = 1;
  }
  const Stored repeated{context.scratch(narrow.elements.shape, order), operand.grid};
  copy(context, narrow, repeated);
  return {repeated.elements.broadcast_to(shape), repeated.grid};
}

/// output = factors * input + shifts, by channel.
void append_affine(Context& context, const Step& step, const std::string& name, std::optional<int64_t> axis,
                   const std::vector<double>& factors, const std::vector<double>& shifts) {
  const Order order = order_for(context, step, {name}, axis);
  const Stored input = read_broadcast(context, name, context.shape(step.output), order);
  append_sum(context, {{input, factors}, {}, shifts, axis}, allocate_result(context, step, order));
}

void lower_by_channel(Context& context, const Step& step, size_t constant) {
  const Node& node = *step.head;
  const std::string& name = node.inputs[1 - constant];
  const std::optional<int64_t> axis = channel_axis(context, node.inputs[constant], step);
  std::vector<double> values = biases_of(context, node.inputs[constant]);
  const bool subtracts = node.op == "Sub";
  for (double& value : values)
    value = node.op == "Div" ? 1 / value : subtracts && constant == 1 ? -value : value;
  if (node.op == "Mul" || node.op == "Div") return append_affine(context, step, name, axis, values, {0});
  append_affine(context, step, name, axis, {subtracts && constant == 0 ? -1.0 : 1.0}, values);
}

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

}  // namespace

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

std::string has_awkward_constant(const Graph& graph, const Node& node) {
  const std::optional<size_t> index = constant_operand(graph, node);
  if (index && !varies_by_channel_only(graph, node.inputs[*index]))
    return "quantising its constant would lose precision";
  const bool is_mask = node.op != "Div" && any_constant(graph, node, [](float value) {
                         return std::abs(value) > kLargestTameConstant;
                       });
  return is_mask ? "its constant is too large to quantise well" : "";
}

void lower_activation(Context& context, const Step& step) {
  const Order order = order_for(context, step, {step.source});
  const Stored input = context.read_contiguous(step.source, order);
  const Stored output = context.allocate(step.output, order);
  append_sum(context, {{input}}, {output.elements, Target(context, step, output.grid, input.grid)});
}

void lower_arithmetic(Context& context, const Step& step) {
  const Node& node = *step.head;
  const std::optional<size_t> constant = constant_operand(context.graph(), node);
  if (constant && varies_by_channel_only(context.graph(), node.inputs[*constant])) {
    return lower_by_channel(context, step, *constant);
  }
  const Order order = order_for(context, step, node.inputs);
  const Stored a = read_broadcast(context, node.inputs[0], context.shape(step.output), order);
  const Stored b = read_broadcast(context, node.inputs[1], context.shape(step.output), order);
  const Result result = allocate_result(context, step, order);
  if (node.op != "Mul") return append_sum(context, {{a}, Term{b, {node.op == "Sub" ? -1.0 : 1.0}}}, result);

  kernels::VectorOp op;
  op.input_zero = a.grid.zero;
  op.mode = isa::TapMode::Product;
  op.weights.clear();
  op.second = {{}, b.grid.zero, 0};
  op.epilogue = result.target.epilogue(context.architecture(), {double{a.grid.scale} * b.grid.scale});
  append_over(context, op, {a.elements, b.elements, result.elements});
}

void lower_batch_normalization(Context& context, const Step& step) {
  const Node& node = *step.head;
  std::vector<double> factors = biases_of(context, node.inputs[1]);
  std::vector<double> shifts = biases_of(context, node.inputs[2]);
  const std::vector<double> means = biases_of(context, node.inputs[3]);
  const std::vector<double> variances = biases_of(context, node.inputs[4]);
  for (size_t channel = 0; channel < factors.size(); ++channel) {
    factors[channel] /= std::sqrt(variances[channel] + node.real("epsilon", 1e-5F));
    shifts[channel] -= factors[channel] * means[channel];
  }
  const std::optional<int64_t> axis = factors.size() > 1 ? std::optional<int64_t>(1) : std::nullopt;
  append_affine(context, step, node.inputs[0], axis, factors, shifts);
}

// PRelu(x) = (slope - 1) * min(x, 0) + x
void lower_prelu(Context& context, const Step& step) {
  const Node& node = *step.head;
  const std::optional<int64_t> axis = channel_axis(context, node.inputs[1], step);
  const Order order = order_for(context, step, {node.inputs[0]}, axis);
  const Stored input = context.read_contiguous(node.inputs[0], order);
  const Stored negative{context.scratch(input.elements.shape, order), input.grid};
  kernels::VectorOp clamp;
  clamp.epilogue.low = input.grid.low;
  clamp.epilogue.high = input.grid.zero;
  append_over(context, clamp, {input.elements, negative.elements});

  std::vector<double> factors = biases_of(context, node.inputs[1]);
  for (double& factor : factors) factor -= 1;
  append_sum(context, {{negative, factors}, Term{input}, {0}, axis}, allocate_result(context, step, order));
}

void lower_floor(Context& context, const Step& step) {
  const std::string& name = step.head->inputs[0];
  const Shape& shape = context.shape(name);
  if (step.place.returns_bits) {
    const Strided input = context.read_bits(name, row_major(shape.size()));
    const Strided output = context.allocate_bits(step.output, row_major(shape.size()));
    return append_float_floor(context.builder(), shape, input.layout(), output.layout(),
                              kernels::FloatFloor::Float32);
  }
  const Order order = order_for(context, step, {name});
  const Stored input = context.read_contiguous(name, order);
  // Steps of one hold every result exactly, if the input's steps are no larger.
  Grid integers = input.grid;
  integers.origin = &context.value(step.output);
  integers.scale = std::max(input.grid.scale, 1.0F);
  const Stored output = context.allocate(step.output, order, integers);
  append_quantized_floor(context.builder(), shape, input.elements.layout(), input.grid,
                         output.elements.layout(), output.grid);
}

}  // namespace systile::lowering
