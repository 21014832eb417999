#include <systile/host/transpose.h>
#include <systile/isa/arithmetic.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "layout/layouts.h"
#include "lower/copy.h"
#include "lower/weights.h"
#include "operators/array.h"
#include "operators/operator.h"

namespace systile::ir {
namespace {

/// A matrix as one image, whose channels are a row's elements in the order in which they lie.
struct Rows {
  /// 1 x K x height x width
  TensorView image;
  /// How the row's index splits, if it was flattened from axes that lie in another order.
  TensorView factors;
};

bool is_dense(const TensorView& tensor) {
  const TensorView ordered = tensor.transposed(tensor.order()).coalesced();
  return ordered.strides.empty() || ordered.strides == Integers{1};
}

/// Rows that can be read in place, or nothing.
std::optional<Rows> rows_in_place(const TensorView& matrix, const Shape& shape, bool transposed) {
  const std::optional<std::vector<TensorView>> axes = factorize(matrix, shape);
  if (!axes) return std::nullopt;
  TensorView pixels = (*axes)[transposed ? 1 : 0];
  const TensorView& row = (*axes)[transposed ? 0 : 1];
  if (pixels.shape.size() > 2 || row.shape.size() >= kMaxRank || !is_dense(row)) return std::nullopt;
  pixels.strides.insert(pixels.strides.begin(), 2 - pixels.shape.size(), 0);
  pixels.shape.insert(pixels.shape.begin(), 2 - pixels.shape.size(), 1);
  return Rows{join(matrix, {{0, 0, {1, row.size()}, {0, 1}}, pixels}), row};
}

/// An M x N matrix as an image with the pixels of `rows`.
TensorView like(const Rows& rows, const TensorView& matrix) {
  const Shape& image = rows.image.shape;
  return matrix.reshaped({1, image[2], image[3], matrix.shape[1]}).value().transposed({0, 3, 1, 2});
}

/// Reorders each row of weights to match, which saves moving the activations.
std::vector<int16_t> in_order_of(const Rows& rows, std::vector<int16_t> weights) {
  if (rows.factors.shape.size() < 2) return weights;
  Shape shape = rows.factors.shape;
  shape.insert(shape.begin(), std::ssize(weights) / rows.factors.size());
  Order order{0};
  for (const int64_t axis : rows.factors.order()) order.push_back(axis + 1);
  const Tensor ordered = host::transpose(Tensor::of(DType::Int16, shape, weights), order);
  return {ordered.values<int16_t>().begin(), ordered.values<int16_t>().end()};
}

/// What a Gemm adds to its product: a bias for each column, or a whole matrix. A residual takes the matrix's
/// place.
class Addend {
 public:
  Addend(const Graph& graph, const Node& node) : beta_(node.real("beta", 1)) {
    const std::string& name = input_at(node, 2);
    const Value* value = name.empty() ? nullptr : &graph.values.at(name);
    if (value != nullptr && (!value->constant || (value->shape.size() == 2 && value->shape[0] > 1))) {
      matrix = name;
      return;
    }
    biases = biases_of(graph, name);
    for (double& bias : biases) bias *= beta_;
    is_vector = value == nullptr || value->shape.size() < 2;
  }

  /// Makes the matrix, if there is one, the layer's last operand.
  void lay_out(Layouts& layouts, Layer& layer) const {
    if (!has_matrix(layer)) return;
    const std::string& name = matrix.empty() ? layer.residual : matrix;
    const Shape& shape = layouts.module.shape(layer.output);
    Operand operand = layouts.read_contiguous(name, row_major(layouts.module.shape(name).size()));
    operand.view = operand.view.broadcast_to(shape);
    layer.operands.push_back(
        operand.view.is_contiguous_along(1) ? operand : layouts.copied(operand, shape, row_major(2)));
  }

  bool has_matrix(const Layer& layer) const { return !matrix.empty() || !layer.residual.empty(); }
  /// What one level of the matrix adds, or 0.
  double step(const Layer& layer) const {
    return has_matrix(layer) ? layer.operands.back().format.scale() * (matrix.empty() ? 1 : beta_) : 0;
  }

  std::vector<double> biases{0};
  std::string matrix;
  bool is_vector = false;

 private:
  double beta_;
};

/// A Gemm whose right-hand side is constant: a convolution of 1 x 1.
class Dense final : public Operator {
 public:
  Dense(const Graph& graph, const Node& node)
      : Operator({node.inputs[0]}),
        weights_(graph.values.at(node.inputs[1])),
        is_transposed_(node.integer("transA", 0) != 0),
        addend_(graph, node) {
    ensure(node.integer("transB", 0) == 0 && node.real("alpha", 1) == 1, "a Gemm was not simplified");
    has_tensor_addend = !addend_.matrix.empty();
    if (has_tensor_addend) tensors.push_back(addend_.matrix);
    takes_activation = true;
    takes_residual = can_return_sums = addend_.is_vector;
  }

  std::string text() const override {
    return fmt::format("dense<{}{}>", to_string(weights_.shape), is_transposed_ ? " transposed" : "");
  }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    const Order order = is_transposed_ ? Order{1, 0} : Order{0, 1};
    const Operand input = layouts.read(tensors[0], order);
    const bool is_readable =
        rows_in_place(input.view, layouts.module.shape(tensors[0]), is_transposed_).has_value();
    layer.operands = {is_readable ? input : layouts.read_contiguous(tensors[0], order)};
    addend_.lay_out(layouts, layer);
    layouts.allocate_result(row_major(2));
  }

  void lower(Lowering& lowering, const Layer& layer) const override {
    const Operand& input = layer.operands[0];
    const Rows rows = rows_in_place(input.view, lowering.module.shape(tensors[0]), is_transposed_).value();
    const Result result = Result::of(layer);
    Filters filters{host::transpose(weights_.constant.value(), {1, 0}), 1, given_scales(weights_, 1),
                    addend_.biases};
    if (!is_transposed_) filters.input_means = lowering.channel_means(tensors[0], rows.image.shape[1]);
    // A core that has wide elements has packed weights too.
    filters.may_pack = layer.reads_wide && rows.factors.shape.size() < 2;
    filters.has_wide_residual =
        addend_.has_matrix(layer) && lowering.module.has_fractions(layer.operands.back().view);
    QuantizedFilters quantized = quantize_filters(filters, lowering.architecture, input.format.scale(),
                                                  result.requantizer, addend_.step(layer));
    lowering.count_macs(result.view.size() * rows.image.shape[1]);

    kernels::MatrixOp op{{},
                         {},
                         input.format.zero(),
                         {},
                         1,
                         kernels::ConstantWeights(in_order_of(rows, std::move(quantized.values))),
                         {},
                         std::move(quantized.epilogue)};
    if (!addend_.has_matrix(layer)) return append_images(lowering, op, {rows.image, like(rows, result.view)});
    const Operand& matrix = layer.operands.back();
    op.residual = {{}, matrix.format.zero(), std::move(quantized.residual_weights)};
    append_images(lowering, op, {rows.image, like(rows, matrix.view), like(rows, result.view)});
  }

 private:
  const Value& weights_;
  bool is_transposed_;
  Addend addend_;
};

/// A vector as a matrix of one row, or of one column.
TensorView as_matrix(TensorView operand, bool is_column) {
  if (operand.shape.size() > 1) return operand;
  operand.shape.insert(operand.shape.begin() + (is_column ? 1 : 0), 1);
  operand.strides.push_back(operand.strides[0]);
  return operand;
}

/// The extents and layouts of NumPy's matmul.
kernels::MatMul product_of(Lowering& lowering, const TensorView& left, const TensorView& right,
                           const TensorView& output) {
  const TensorView lhs = as_matrix(left, false);
  const TensorView rhs = as_matrix(right, true);
  const auto batch_rank = std::max(std::ssize(lhs.shape), std::ssize(rhs.shape)) - 2;
  lowering.budget().expect(element_count({rhs.shape.begin(), rhs.shape.end() - 2}));
  const int64_t m = lhs.shape.end()[-2];
  const int64_t k = lhs.shape.back();
  const int64_t n = rhs.shape.back();
  const auto batched = [&](int64_t rows, int64_t columns) {
    Shape shape(output.shape.begin(), output.shape.begin() + batch_rank);
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  lowering.count_macs(output.size() * k);
  return {{lhs.broadcast_to(batched(m, k)), 0, {}},
          {rhs.broadcast_to(batched(k, n)), 0, {}},
          output.reshaped(batched(m, n)).value(),
          {}};
}

Order rows_of(const Layouts& layouts, const std::string& name) {
  return row_major(layouts.module.shape(name).size());
}

Operand read_factor(Layouts& layouts, const std::string& name, bool transposed) {
  Operand factor = layouts.read_plain(name, transposed ? Order{1, 0} : rows_of(layouts, name));
  if (transposed) factor.view = factor.view.transposed({1, 0});
  return factor;
}

/// A Gemm or a MatMul whose right-hand side is computed.
class Product final : public Operator {
 public:
  Product(const Graph& graph, const Node& node)
      : Operator({node.inputs[0], node.inputs[1]}),
        alpha_(node.real("alpha", 1)),
        transposes_{node.integer("transA", 0) != 0, node.integer("transB", 0) != 0},
        addend_(graph, node) {
    require(alpha_ > 0, "alpha is {}, but must be positive when A and B are both computed", alpha_);
    has_tensor_addend = !addend_.matrix.empty();
    if (has_tensor_addend) tensors.push_back(addend_.matrix);
    takes_activation = multiplies_tensors = true;
    symmetric = {node.inputs[0], node.inputs[1]};
    can_return_sums = addend_.is_vector;
  }

  std::string text() const override {
    return fmt::format("product<alpha={:g} transposed={:d},{:d}>", alpha_, transposes_[0], transposes_[1]);
  }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    for (size_t i = 0; i < 2; ++i) layer.operands.push_back(read_factor(layouts, tensors[i], transposes_[i]));
    addend_.lay_out(layouts, layer);
    layouts.allocate_result(rows_of(layouts, layer.output));
  }

  void lower(Lowering& lowering, const Layer& layer) const override {
    const Operand& lhs = layer.operands[0];
    const Operand& rhs = layer.operands[1];
    const double unit = alpha_ * lhs.format.scale() * rhs.format.scale();
    Operand matrix = layer.operands.back();
    double weight = addend_.step(layer) / unit;
    if (addend_.has_matrix(layer) &&
        matrix.format.quantization.high() >
            std::max(lhs.format.quantization.high(), rhs.format.quantization.high()))
      weight *= coarsen(lowering, matrix, std::abs(weight));
    kernels::MatMul product = product_of(lowering, lhs.view, rhs.view, layer.result.value().view);
    product.lhs.zero = lhs.format.zero();
    product.rhs.zero = rhs.format.zero();
    product.epilogue = layer.requantizer.epilogue(lowering.architecture, {unit}, addend_.biases);
    append_matmul(lowering.builder(), product);
    if (addend_.has_matrix(layer)) add_to_last_product(lowering, matrix, std::round(weight));
  }

 private:
  /// Rounds the matrix so that a level adds a whole number of units. Beside a product of bytes, a 16-bit
  /// level may be less than one. Returns the factor by which its step grew.
  static double coarsen(Lowering& lowering, Operand& matrix, double weight) {
    const double factor = std::ceil(weight) / weight;
    require(std::isfinite(factor), "beta cannot be quantised; add C with a node of its own");
    const Operand fine = matrix;
    matrix.view = lowering.module.scratch(fine.view.shape, row_major(2));
    matrix.format.quantization.scales = {static_cast<float>(fine.format.scale() * factor)};
    copy(lowering, fine, matrix);
    return factor;
  }

  /// Gives the one MatrixOp that was just appended a residual.
  static void add_to_last_product(Lowering& lowering, const Operand& matrix, double weight) {
    require(
        std::abs(weight) <= std::ldexp(1.0, isa::lane_format(lowering.architecture.format).weight_bits - 2),
        "C is too large beside the product of its computed A and B; add it with a node of its own");
    auto& op = std::get<kernels::MatrixOp>(lowering.builder().operations.back());
    kernels::ImageView view = op.output;
    view.buffer = matrix.view.buffer;
    view.offset = matrix.view.offset;
    view.row_pitch = view.pixel_pitch = matrix.view.strides[0];
    op.residual = {view, matrix.format.zero(), {static_cast<int32_t>(weight)}};
  }

  double alpha_;
  std::array<bool, 2> transposes_;
  Addend addend_;
};

/// A MatMul by a vector or a batch of matrices that is constant.
class BatchedDense final : public Operator {
 public:
  BatchedDense(const Graph& graph, const Node& node)
      : Operator({node.inputs[0]}), weights_(graph.values.at(node.inputs[1])) {
    takes_activation = can_return_sums = true;
  }

  std::string text() const override { return fmt::format("batched_dense<{}>", to_string(weights_.shape)); }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    layer.operands = {read_factor(layouts, tensors[0], false)};
    layouts.allocate_result(rows_of(layouts, layer.output));
  }

  void lower(Lowering& lowering, const Layer& layer) const override {
    // The same column of every matrix in the batch shares one scale.
    const Tensor& weights = weights_.constant.value();
    const Shape shape = weights.shape().size() > 1 ? weights.shape() : Shape{weights.size(), 1};
    Order by_column = row_major(shape.size());
    std::rotate(by_column.begin(), by_column.end() - 1, by_column.end());
    const Filters filters{
        host::transpose(weights.reshaped({weights.size() / shape.back(), shape.back()}), {1, 0}), 1,
        given_scales(weights_, by_column[0])};
    const Operand& lhs = layer.operands[0];
    QuantizedFilters quantized =
        quantize_filters(filters, lowering.architecture, lhs.format.scale(), layer.requantizer);
    kernels::MatMul product =
        product_of(lowering, lhs.view, TensorView::dense(0, shape, by_column), layer.result.value().view);
    product.lhs.zero = lhs.format.zero();
    product.rhs.constant = kernels::ConstantWeights(std::move(quantized.values));
    product.epilogue = std::move(quantized.epilogue);
    append_matmul(lowering.builder(), product);
  }

 private:
  const Value& weights_;
};

class MatMulInteger final : public Operator {
 public:
  MatMulInteger(const Graph& graph, const Node& node)
      : Operator({node.inputs[0]}),
        weights_(graph.values.at(node.inputs[1]).constant),
        lhs_zero_(signed_zero_point(graph, node, 0)),
        rhs_zeros_(weights_ ? zero_points(graph, node, 3) : Integers{signed_zero_point(graph, node, 1)}) {
    if (!weights_) tensors.push_back(node.inputs[1]);
  }

  std::string text() const override { return "matmul_integer"; }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    for (const std::string& name : tensors)
      layer.operands.push_back(layouts.read_bits(name, rows_of(layouts, name)));
    layouts.allocate_result(rows_of(layouts, layer.output));
  }

  void lower(Lowering& lowering, const Layer& layer) const override {
    const TensorView rhs = weights_ ? TensorView::dense(0, weights_->shape()) : layer.operands[1].view;
    kernels::MatMul product = product_of(lowering, layer.operands[0].view, rhs, layer.result.value().view);
    product.lhs.zero = lhs_zero_;
    product.epilogue.raw = true;
    if (weights_) {
      product.rhs.constant = centred(*weights_, product.k(), product.n());
    } else {
      product.rhs.zero = static_cast<int32_t>(rhs_zeros_[0]);
    }
    append_matmul(lowering.builder(), product);
  }

 private:
  /// There is one zero point, or one for each column, or one for each column of each matrix.
  kernels::ConstantWeights centred(const Tensor& weights, int64_t k, int64_t n) const {
    const Integers integers = integers_of(weights);
    std::vector<int16_t> values(integers.size());
    for (int64_t i = 0; i < std::ssize(values); ++i)
      values[i] =
          static_cast<int16_t>(integers[i] - rhs_zeros_[(i / (k * n) * n + i % n) % std::ssize(rhs_zeros_)]);
    return kernels::ConstantWeights(std::move(values));
  }

  const std::optional<Tensor>& weights_;
  int32_t lhs_zero_;
  Integers rhs_zeros_;
};

template <typename ByConstant>
OperatorPointer select_product(const Graph& graph, const Node& node) {
  return graph.values.at(node.inputs[1]).constant ? select<ByConstant>(graph, node)
                                                  : select<Product>(graph, node);
}

}  // namespace

std::span<const Rule> product_rules() {
  static constexpr Rule kRules[] = {
      {"Gemm", Role::Array, select_product<Dense>},
      {"MatMul", Role::Array, select_product<BatchedDense>},
      {"MatMulInteger", Role::Array, select<MatMulInteger>},
  };
  return kRules;
}

}  // namespace systile::ir
