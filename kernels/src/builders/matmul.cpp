#include <systile/isa/error.h>
#include <systile/isa/integers.h>

#include "builders/axes.h"

namespace systile::kernels {
namespace {

Shape with(Shape batch, std::initializer_list<int64_t> more) {
  batch.insert(batch.end(), more);
  return batch;
}

/// With an extent of 1 wherever the operand repeats along the batch.
TensorView distinct(TensorView operand) {
  for (size_t axis = 0; axis + 2 < operand.shape.size(); ++axis) {
    if (operand.strides[axis] == 0) operand.shape[axis] = 1;
  }
  return operand;
}

/// A dense view that repeats along its extents of 1.
TensorView broadcasting(int32_t buffer, const Shape& extents) {
  TensorView view = TensorView::dense(buffer, extents);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) view.strides[axis] = 0;
  }
  return view;
}

/// The constant's values in row-major order, less `zero`.
std::vector<int16_t> gather(const std::vector<int16_t>& values, const TensorView& view, int32_t zero) {
  const Shape& extents = view.shape;
  std::vector<Axis> outer;
  for (size_t axis = 0; axis + 1 < extents.size(); ++axis)
    outer.push_back({extents[axis], view.strides[axis]});
  std::vector<int16_t> dense;
  for (const Offsets& row : offsets_of(outer, {view.offset})) {
    for (int64_t index = 0; index < extents.back(); ++index) {
      const int32_t value = values.at(row.source + index * view.strides.back()) - zero;
      if (value != static_cast<int16_t>(value)) {
        fail("a weight less its zero point is {}, which does not fit 16 bits", value);
      }
      dense.push_back(static_cast<int16_t>(value));
    }
  }
  return dense;
}

/// The left-hand side in a buffer, with contiguous rows.
TensorView readable_lhs(const Builder& builder, const MatMul& product) {
  TensorView given = distinct(product.lhs.view);
  if (product.lhs.constant)
    return broadcasting(builder.allocator.constant(gather(product.lhs.constant.values(), given, 0)),
                        given.shape);
  if (product.k() == 1 || given.strides.back() == 1) return given;
  TensorView rows =
      broadcasting(builder.allocator.temporary_like(given.buffer, element_count(given.shape)), given.shape);
  append_copy(builder, given, rows);
  return rows;
}

/// Copies a computed right-hand side into the order of ComputedWeights: [batch..., block, k, column].
TensorView packed_rhs(const Builder& builder, const MatMul& product) {
  const int64_t columns = builder.architecture.columns;
  TensorView source = distinct(product.rhs.view);
  const auto rank = std::ssize(source.shape) - 2;
  const Shape batch(source.shape.begin(), source.shape.begin() + rank);
  const int64_t elements = element_count(batch) * round_up(product.n(), columns) * product.k();
  TensorView packed = broadcasting(builder.allocator.temporary(elements),
                                   with(batch, {ceil_div(product.n(), columns), product.k(), columns}));

  source.strides.insert(source.strides.begin() + rank, source.strides.back() * columns);
  source.shape = packed.shape;
  const int64_t whole = product.n() / columns;
  append_copy(builder, source.sliced(rank, 0, whole), packed.sliced(rank, 0, whole));
  const auto last = [&](const TensorView& view) {
    return view.sliced(rank, whole, 1).sliced(rank + 2, 0, product.n() % columns);
  };
  append_copy(builder, last(source), last(packed));
  return packed;
}

/// The weights of the right-hand matrix that starts at `offset`.
std::variant<ConstantWeights, ComputedWeights> weights_at(const MatMul& product, const TensorView& rhs,
                                                          int64_t offset) {
  if (!product.rhs.constant) return ComputedWeights{rhs.buffer, offset, product.rhs.zero};
  const size_t rank = product.batch().size();
  const TensorView by_column{
      0, offset, {product.n(), product.k()}, {rhs.strides[rank + 1], rhs.strides[rank]}};
  return ConstantWeights(gather(product.rhs.constant.values(), by_column, product.rhs.zero));
}

/// One MatrixOp for each right-hand matrix: the batches that share it become rows of its image.
void append_products(const Builder& builder, const MatMul& product, const TensorView& lhs,
                     const TensorView& rhs, const TensorView& output, int64_t width) {
  const size_t rank = product.batch().size();
  std::vector<Axis> shared{{product.m(), lhs.strides[rank], output.strides[rank] * width}};
  std::vector<Axis> varying;
  std::vector<Axis> varying_rhs;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Axis pair{product.output.shape[axis], lhs.strides[axis], output.strides[axis] * width};
    (rhs.strides[axis] == 0 ? shared : varying).push_back(pair);
    if (rhs.strides[axis] != 0) varying_rhs.push_back({pair.extent, rhs.strides[axis]});
  }
  shared = merged(shared);
  const std::vector<Axis> image = take_longest(shared, 2);
  const Axis& y = image[0];
  const Axis& x = image[1];
  const std::vector<Offsets> starts = offsets_of(varying, {lhs.offset, output.offset * width});
  const std::vector<Offsets> matrices = offsets_of(varying_rhs, {rhs.offset});

  MatrixOp op;
  op.input_zero = product.lhs.zero;
  op.epilogue = product.epilogue;
  for (size_t index = 0; index < starts.size(); ++index) {
    op.weights = weights_at(product, rhs, matrices[index].source);
    for (const Offsets& at : offsets_of(shared, starts[index])) {
      op.input = {lhs.buffer, at.source, y.extent, x.extent, product.k(), y.source_stride, x.source_stride};
      op.output = {output.buffer,        at.destination,      y.extent, x.extent, product.n() * width,
                   y.destination_stride, x.destination_stride};
      builder.operations.emplace_back(op);
    }
  }
}

}  // namespace

void append_matmul(const Builder& builder, const MatMul& product) {
  const Shape& extents = product.output.shape;
  ensure(product.lhs.view.shape == with(product.batch(), {product.m(), product.k()}) &&
             product.rhs.view.shape == with(product.batch(), {product.k(), product.n()}),
         "a product's factors need the batch's axes and two more");
  if (element_count(extents) == 0) return;
  require(product.k() > 0, "a matrix product needs an inner dimension of at least 1");

  const int64_t width = product.epilogue.raw ? 4 / builder.architecture.element_bytes() : 1;
  const TensorView lhs = readable_lhs(builder, product);
  const TensorView rhs = product.rhs.constant ? product.rhs.view : packed_rhs(builder, product);
  if (product.n() == 1 || product.output.strides.back() == 1) {
    return append_products(builder, product, lhs, rhs, product.output, width);
  }
  const TensorView rows = TensorView::dense(
      builder.allocator.temporary_like(product.output.buffer, element_count(extents) * width), extents);
  append_products(builder, product, lhs, rhs, rows, width);
  append_copy(builder, rows, product.output, width);
}

}  // namespace systile::kernels
