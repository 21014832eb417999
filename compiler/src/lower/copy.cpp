#include "lower/copy.h"

#include <algorithm>
#include <cmath>

namespace systile::ir {
namespace {

/// Up to these, a matrix of zeros and ones picks spaced channels faster than moving each on its own.
constexpr int64_t kWidestSelectedStride = 4;
constexpr int64_t kMostSelectedChannels = 512;

bool has_contiguous_axis(const TensorView& tensor) {
  const Order order = tensor.order();
  return order.empty() || tensor.is_contiguous_along(order.back());
}

/// Copies on the array, if the two innermost axes of `to` lie together and `from` has them the other way
/// round, as after a channel shuffle.
bool interleave(Lowering& lowering, Operand from, Operand to) {
  const Order order = to.view.order();
  if (order.size() < 3 || from.has_unwritten_gaps) return false;
  const int64_t outer = order.end()[-2];
  const int64_t inner = order.back();
  const int64_t rows = to.view.shape[outer];
  const int64_t columns = to.view.shape[inner];
  const int64_t stride = from.view.strides[inner];
  if (!to.view.is_contiguous_along(inner) || to.view.strides[outer] != columns ||
      from.view.strides[outer] != 1 || stride < rows || stride > kWidestSelectedStride * rows ||
      rows * columns > kMostSelectedChannels) {
    return false;
  }
  Integers indices;
  for (int64_t i = 0; i < rows * columns; ++i) indices.push_back(i / columns + i % columns * stride);
  from.view.shape[outer] = to.view.shape[outer] = 1;
  from.view.shape[inner] = indices.back() + 1;
  from.view.strides[inner] = 1;
  to.view.shape[inner] = rows * columns;
  select_channels(lowering, from, inner, indices, to);
  return true;
}

/// For two tensors of one shape.
void copy_plain(Lowering& lowering, const Operand& from, const Operand& to) {
  const Order order = to.view.order();
  const bool permutes = !order.empty() && !from.view.is_contiguous_along(order.back());
  if (permutes && to.view.is_contiguous_along(order.back())) {
    const int64_t axis = order.back();
    const int64_t count = to.view.shape[axis];
    const int64_t stride = from.view.strides[axis];
    // The array reads the elements in between too, so they must have been written.
    if ((stride == 0 || !has_contiguous_axis(from.view)) && stride <= kWidestSelectedStride &&
        count <= kMostSelectedChannels && !from.has_unwritten_gaps) {
      Operand span = from;
      span.view.shape[axis] = (count - 1) * stride + 1;
      span.view.strides[axis] = 1;
      Integers indices(count);
      for (int64_t i = 0; i < count; ++i) indices[i] = i * stride;
      return select_channels(lowering, span, axis, indices, to);
    }
  }
  if (permutes && interleave(lowering, from, to)) return;
  if (from.format == to.format) return append_copy(lowering.builder(), from.view, to.view);
  Operand ordered = from;
  if (permutes) {
    ordered.view = lowering.module.storage(to.view.shape, order, lowering.module.has_fractions(from.view));
    copy_plain(lowering, from, ordered);
  }
  append_sum(lowering, {{ordered}}, Result::of(to));
}

}  // namespace

void append_over(Lowering& lowering, kernels::VectorOp op, const std::vector<TensorView>& operands,
                 std::optional<int64_t> channel_axis) {
  for (const Views& views : cover(operands, channel_axis, lowering.architecture.columns)) {
    op.input = views.front();
    if (op.second) op.second->view = views[1];
    op.output = views.back();
    lowering.append(op);
  }
}

void append_sum(Lowering& lowering, const WeightedSum& sum, const Result& result) {
  const Term& first = sum.first;
  const double second_step = sum.second ? sum.second->factors[0] * sum.second->value.format.scale() : 0;
  const auto step_of = [&](size_t channel) { return first.factors[channel] * first.value.format.scale(); };

  // A lone term counts in each channel's own unit. Two must share one, since the second has a single weight.
  std::vector<double> units(sum.second ? 1 : first.factors.size(), std::abs(second_step) / kLaneWeight);
  for (size_t channel = 0; channel < std::max(first.factors.size(), sum.shifts.size()); ++channel) {
    double& unit = units[channel % units.size()];
    unit = std::max(
        {unit, std::abs(step_of(channel % first.factors.size())) / kLaneWeight,
         result.requantizer.least_unit(sum.shifts[channel % sum.shifts.size()], lowering.architecture)});
  }
  kernels::VectorOp op;
  op.input_zero = first.value.format.zero();
  op.mode = first.factors.size() > 1 ? isa::TapMode::Lane : isa::TapMode::Scalar;
  op.weights.resize(first.factors.size());
  for (size_t channel = 0; channel < op.weights.size(); ++channel) {
    if (!std::isfinite(step_of(channel))) fail("a factor is {}, which cannot be quantised", step_of(channel));
    op.weights[channel] = static_cast<int32_t>(std::lround(step_of(channel) / units[channel % units.size()]));
  }
  op.epilogue = result.requantizer.epilogue(lowering.architecture, units, sum.shifts);

  std::vector<TensorView> operands{first.value.view, result.view};
  if (sum.second) {
    op.second = {
        {}, sum.second->value.format.zero(), static_cast<int32_t>(std::lround(second_step / units[0]))};
    operands.insert(operands.begin() + 1, sum.second->value.view);
  }
  append_over(lowering, op, operands, sum.channel_axis);
}

void copy(Lowering& lowering, const Operand& from, const Operand& to) {
  const std::optional<std::vector<TensorView>> axes = factorize(from.view, to.view.shape);
  if (!axes) {
    const Shape& shape = from.view.shape;
    const Operand rows{
        lowering.module.storage(shape, row_major(shape.size()), lowering.module.has_fractions(from.view)),
        from.format};
    copy_plain(lowering, from, rows);
    return copy(lowering, rows, to);
  }
  const TensorView source = join(from.view, *axes);
  copy_plain(lowering, {source, from.format, from.has_unwritten_gaps},
             {to.view.reshaped(source.shape).value(), to.format});
}

void select_channels(Lowering& lowering, const Operand& from, int64_t axis, const Integers& indices,
                     const Operand& to) {
  // Each pixel is a matrix of one row.
  const auto as_rows = [&](const TensorView& tensor) {
    TensorView rows = tensor.transposed(with_innermost(to.view.order(), axis));
    rows.shape.insert(rows.shape.end() - 1, 1);
    rows.strides.back() = 0;
    rows.strides.push_back(1);
    return rows;
  };
  kernels::MatMul product{{as_rows(from.view), from.format.zero(), {}}, {}, as_rows(to.view), {}};
  const int64_t k = product.k();
  std::vector<int16_t> ones(product.n() * k);
  for (int64_t i = 0; i < product.n(); ++i) ones[i * k + indices[i]] = 1;
  Shape batched = product.batch();
  batched.insert(batched.end(), {k, product.n()});
  product.rhs = {TensorView{0, 0, {k, product.n()}, {1, k}}.broadcast_to(batched), 0,
                 kernels::ConstantWeights(std::move(ones))};
  product.epilogue = Requantizer(to.format).epilogue(lowering.architecture, {from.format.scale()});
  append_matmul(lowering.builder(), product);
}

}  // namespace systile::ir
