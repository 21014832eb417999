#include "lower/copy.h"

#include <algorithm>
#include <cmath>

namespace systile::lowering {
namespace {

/// Up to these, a matrix of zeros and ones picks spaced channels faster than moving each on its own.
constexpr int64_t kWidestSelectedStride = 4;
constexpr int64_t kMostSelectedChannels = 512;

bool has_contiguous_axis(const Strided& tensor) {
  const Order order = tensor.order();
  return order.empty() || tensor.is_contiguous_along(order.back());
}

/// For two tensors of one shape.
void copy_plain(Context& context, const Stored& from, const Stored& to) {
  const Order order = to.elements.order();
  const bool permutes = !order.empty() && !from.elements.is_contiguous_along(order.back());
  if (permutes && to.elements.is_contiguous_along(order.back())) {
    const int64_t axis = order.back();
    const int64_t count = to.elements.shape[axis];
    const int64_t stride = from.elements.strides[axis];
    // The array reads the elements in between too, so they must have been written.
    if ((stride == 0 || !has_contiguous_axis(from.elements)) && stride <= kWidestSelectedStride &&
        count <= kMostSelectedChannels && !context.awaits_parts(from.elements.buffer)) {
      Stored span = from;
      span.elements.shape[axis] = (count - 1) * stride + 1;
      span.elements.strides[axis] = 1;
      Integers indices(count);
      for (int64_t i = 0; i < count; ++i) indices[i] = i * stride;
      return select_channels(context, span, axis, indices, to);
    }
  }
  if (from.grid == to.grid) {
    return append_copy(context.builder(), to.elements.shape, from.elements.layout(), to.elements.layout());
  }
  Stored ordered = from;
  if (permutes) {
    ordered.elements = context.scratch(to.elements.shape, order);
    copy_plain(context, from, ordered);
  }
  append_sum(context, {{ordered}}, {to.elements, Target(to.grid)});
}

}  // namespace

void append_over(Context& context, kernels::VectorOp op, const std::vector<Strided>& operands,
                 std::optional<int64_t> channel_axis) {
  for (const Views& views : cover(operands, channel_axis, context.architecture().columns)) {
    op.input = views.front();
    if (op.second) op.second->view = views[1];
    op.output = views.back();
    context.append(op);
  }
}

void append_sum(Context& context, const WeightedSum& sum, const Result& result) {
  const Term& first = sum.first;
  const double second_step = sum.second ? sum.second->factors[0] * sum.second->value.grid.scale : 0;
  const auto step_of = [&](size_t channel) { return first.factors[channel] * first.value.grid.scale; };

  // A lone term counts in each channel's own unit. Two must share one, since the second has a single weight.
  std::vector<double> units(sum.second ? 1 : first.factors.size(), std::abs(second_step) / kLaneWeight);
  for (size_t channel = 0; channel < std::max(first.factors.size(), sum.shifts.size()); ++channel) {
    double& unit = units[channel % units.size()];
    unit =
        std::max({unit, std::abs(step_of(channel % first.factors.size())) / kLaneWeight,
                  result.target.least_unit(sum.shifts[channel % sum.shifts.size()], context.architecture())});
  }
  kernels::VectorOp op;
  op.input_zero = first.value.grid.zero;
  op.mode = first.factors.size() > 1 ? isa::TapMode::Lane : isa::TapMode::Scalar;
  op.weights.resize(first.factors.size());
  for (size_t channel = 0; channel < op.weights.size(); ++channel) {
    if (!std::isfinite(step_of(channel))) fail("a factor is {}, which cannot be quantised", step_of(channel));
    op.weights[channel] = static_cast<int32_t>(std::lround(step_of(channel) / units[channel % units.size()]));
  }
  op.epilogue = result.target.epilogue(context.architecture(), units, sum.shifts);

  std::vector<Strided> operands{first.value.elements, result.elements};
  if (sum.second) {
    op.second = {{}, sum.second->value.grid.zero, static_cast<int32_t>(std::lround(second_step / units[0]))};
    operands.insert(operands.begin() + 1, sum.second->value.elements);
  }
  append_over(context, op, operands, sum.channel_axis);
}

void copy(Context& context, const Stored& from, const Stored& to) {
  const std::optional<std::vector<Strided>> axes = factorize(from.elements, to.elements.shape);
  if (!axes) {
    const Shape& shape = from.elements.shape;
    const Stored rows{context.scratch(shape, row_major(shape.size())), from.grid};
    copy_plain(context, from, rows);
    return copy(context, rows, to);
  }
  const Strided source = join(from.elements, *axes);
  copy_plain(context, {source, from.grid}, {to.elements.reshaped(source.shape).value(), to.grid});
}

void select_channels(Context& context, const Stored& from, int64_t axis, const Integers& indices,
                     const Stored& to) {
  // Each pixel is a matrix of one row.
  const auto as_rows = [&](const Strided& tensor) {
    kernels::Layout layout = tensor.transposed(with_innermost(to.elements.order(), axis)).layout();
    layout.strides.back() = 0;
    layout.strides.push_back(1);
    return layout;
  };
  kernels::MatMul product;
  product.batch = to.elements.transposed(with_innermost(to.elements.order(), axis)).shape;
  product.batch.pop_back();
  product.n = std::ssize(indices);
  product.k = from.elements.shape[axis];
  std::vector<int16_t> ones(product.n * product.k);
  for (int64_t i = 0; i < product.n; ++i) ones[i * product.k + indices[i]] = 1;
  product.lhs = {as_rows(from.elements), from.grid.zero, {}};
  product.rhs.layout.strides.resize(product.batch.size());
  product.rhs.layout.strides.insert(product.rhs.layout.strides.end(), {1, product.k});
  product.rhs.constant = kernels::ConstantWeights(std::move(ones));
  product.output = as_rows(to.elements);
  product.epilogue = Target(to.grid).epilogue(context.architecture(), {from.grid.scale});
  append_matmul(context.builder(), product);
}

}  // namespace systile::lowering
