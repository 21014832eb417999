#include <systile/isa/error.h>
#include <systile/isa/integers.h>

#include "builders/axes.h"

namespace systile::kernels {
namespace {

Shape with(Shape batch, std::initializer_list<int64_t> more) {
  batch.insert(batch.end(), more);
  return batch;
}

/// The batch's extents, with 1 wherever the operand repeats.
Shape distinct_batch(const Shape& batch, const Layout& operand) {
  Shape distinct = batch;
  for (size_t axis = 0; axis < batch.size(); ++axis) {
    if (operand.strides[axis] == 0) distinct[axis] = 1;
  }
  return distinct;
}

/// A dense layout that repeats along its extents of 1.
Layout broadcasting(int32_t buffer, const Shape& extents) {
  Layout layout = Layout::dense(buffer, extents);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) layout.strides[axis] = 0;
  }
  return layout;
}

/// The constant's values in row-major order, less `zero`.
std::vector<int16_t> gather(const std::vector<int16_t>& values, const Shape& extents, const Layout& layout,
                            int32_t zero) {
  std::vector<Axis> outer;
  for (size_t axis = 0; axis + 1 < extents.size(); ++axis)
    outer.push_back({extents[axis], layout.strides[axis]});
  std::vector<int16_t> dense;
  for (const Offsets& row : offsets_of(outer, {layout.offset})) {
    for (int64_t index = 0; index < extents.back(); ++index) {
      const int32_t value = values.at(row.source + index * layout.strides.back()) - zero;
      if (value != static_cast<int16_t>(value)) {
        fail("a weight less its zero point is {}, which does not fit 16 bits", value);
      }
      dense.push_back(static_cast<int16_t>(value));
    }
  }
  return dense;
}

/// The left-hand side in a buffer, with contiguous rows.
Layout readable_lhs(const Builder& builder, const MatMul& product) {
  const Layout& given = product.lhs.layout;
  const Shape extents = with(distinct_batch(product.batch, given), {product.m, product.k});
  if (product.lhs.constant) {
    return broadcasting(builder.allocator.constant(gather(product.lhs.constant.values(), extents, given, 0)),
                        extents);
  }
  if (product.k == 1 || given.strides.back() == 1) return given;
  Layout rows = broadcasting(builder.allocator.temporary(element_count(extents)), extents);
  append_copy(builder, extents, given, rows);
  return rows;
}

/// Copies a computed right-hand side into the order of ComputedWeights. The result has the batch's strides.
Layout packed_rhs(const Builder& builder, const MatMul& product) {
  const int64_t columns = builder.architecture.columns;
  const size_t rank = product.batch.size();
  const Shape batch = distinct_batch(product.batch, product.rhs.layout);
  const Shape padded = with(batch, {ceil_div(product.n, columns), product.k, columns});
  const int64_t elements = element_count(batch) * round_up(product.n, columns) * product.k;
  Layout packed = broadcasting(builder.allocator.temporary(elements), padded);

  Layout source = product.rhs.layout;
  const int64_t block_stride = source.strides.back() * columns;
  source.strides.insert(source.strides.begin() + static_cast<std::ptrdiff_t>(rank), block_stride);
  const int64_t whole = product.n / columns;
  append_copy(builder, with(batch, {whole, product.k, columns}), source, packed);

  Layout last = packed;
  last.offset = whole * product.k * columns;
  source.offset += whole * block_stride;
  append_copy(builder, with(batch, {1, product.k, product.n % columns}), source, last);
  packed.strides.resize(rank);
  return packed;
}

/// The weights of the right-hand matrix that starts at `offset`.
std::variant<ConstantWeights, ComputedWeights> weights_at(const MatMul& product, const Layout& rhs,
                                                          int64_t offset) {
  if (!product.rhs.constant) return ComputedWeights{rhs.buffer, offset, product.rhs.zero};
  const size_t rank = product.batch.size();
  const Layout by_column{0, offset, {rhs.strides[rank + 1], rhs.strides[rank]}};
  return ConstantWeights(
      gather(product.rhs.constant.values(), {product.n, product.k}, by_column, product.rhs.zero));
}

/// One MatrixOp for each right-hand matrix: the batches that share it become rows of its image.
void append_products(const Builder& builder, const MatMul& product, const Layout& lhs, const Layout& rhs,
                     const Layout& output, int64_t width) {
  const size_t rank = product.batch.size();
  std::vector<Axis> shared{{product.m, lhs.strides[rank], output.strides[rank] * width}};
  std::vector<Axis> varying;
  std::vector<Axis> varying_rhs;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Axis pair{product.batch[axis], lhs.strides[axis], output.strides[axis] * width};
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
      op.input = {lhs.buffer, at.source, y.extent, x.extent, product.k, y.source_stride, x.source_stride};
      op.output = {output.buffer,        at.destination,      y.extent, x.extent, product.n * width,
                   y.destination_stride, x.destination_stride};
      builder.operations.emplace_back(op);
    }
  }
}

}  // namespace

void append_matmul(const Builder& builder, const MatMul& product) {
  const Shape extents = with(product.batch, {product.m, product.n});
  for (const Layout* layout : {&product.lhs.layout, &product.rhs.layout, &product.output}) {
    ensure(layout->strides.size() == extents.size(),
           "a product's layouts need the batch's strides and two more");
  }
  if (element_count(extents) == 0) return;
  require(product.k > 0, "a matrix product needs an inner dimension of at least 1");

  const int64_t width = product.epilogue.raw ? 4 / builder.architecture.element_bytes() : 1;
  const Layout lhs = readable_lhs(builder, product);
  const Layout rhs = product.rhs.constant ? product.rhs.layout : packed_rhs(builder, product);
  if (product.n == 1 || product.output.strides.back() == 1) {
    return append_products(builder, product, lhs, rhs, product.output, width);
  }
  const Layout rows = Layout::dense(builder.allocator.temporary(element_count(extents) * width), extents);
  append_products(builder, product, lhs, rhs, rows, width);
  append_copy(builder, extents, rows, product.output, width);
}

}  // namespace systile::kernels
