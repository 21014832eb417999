// ScaledAttention: one operation for each head of keys, with the heads of queries that share it as its rows.

#include "formats/mask.h"
#include "layout/layouts.h"
#include "lower/lowering.h"
#include "operators/operator.h"

namespace systile::ir {
namespace {

/// `heads` of one sample of a B x H x rows x channels tensor.
kernels::ImageView heads_of(const TensorView& tensor, int64_t sample, Interval heads) {
  return {tensor.buffer,    tensor.offset + sample * tensor.strides[0] + heads.begin * tensor.strides[1],
          heads.size(),     tensor.shape[2],
          tensor.shape[3],  tensor.strides[1],
          tensor.strides[2]};
}

/// The value with a zero point of 0, which it lacks only if its format is the model's or another tensor's.
Operand centred(Layouts& layouts, const std::string& name, const Order& order) {
  Operand given = layouts.read_contiguous(name, order);
  if (given.format.zero() == 0) return given;
  const Quantization& q = given.format.quantization;
  const Operand copy{
      layouts.module.storage(given.view.shape, order, layouts.module.has_fractions(given.view)),
      {quantization_over(q.dequantize(q.low()), q.dequantize(q.high()), true, layouts.module.architecture),
       name}};
  layouts.copy(given, copy);
  return copy;
}

class Attention final : public Operator {
 public:
  Attention(const Graph& graph, const Node& node)
      : Operator({node.inputs[0], node.inputs[1], node.inputs[2]}), scale_(node.real("scale", 1)) {
    symmetric = {node.inputs[0], node.inputs[2]};
    fills_table = true;
    mask = input_at(node, 3);
    only_hides_ = !mask.empty() && only_hides(graph, mask);
  }

  std::string text() const override {
    return fmt::format("attention<scale={:g}{}>", scale_, mask.empty() ? "" : " masked");
  }

  void lay_out(Layouts& layouts, Layer& layer) const override {
    // The heads of a token lie side by side, as the products before and after have them.
    const Order by_token{0, 2, 1, 3};
    layer.operands = {centred(layouts, tensors[0], by_token),
                      layouts.read_contiguous(tensors[1], {0, 1, 3, 2}),
                      centred(layouts, tensors[2], by_token)};
    if (!mask.empty()) layer.operands.push_back(layouts.read_mask(mask, !only_hides_));
    layouts.allocate_result(by_token);
  }

  void lower(Lowering& lowering, const Layer& layer) const override {
    const Operand& queries = layer.operands[0];
    const Operand& keys = layer.operands[1];
    const Operand& values = layer.operands[2];
    const Operand& output = layer.result.value();
    const Shape& shape = queries.view.shape;
    const int64_t length = keys.view.shape[2];
    lowering.count_macs((queries.view.size() + output.view.size()) * length);

    kernels::AttentionOp op;
    op.step = scale_ * queries.format.scale() * keys.format.scale();
    op.has_wide_weights = layer.has_wide_weights;
    op.counted_reach = layer.counted_reach;
    op.epilogue = Requantizer(output.format).epilogue(lowering.architecture, {values.format.scale()});
    const int64_t sharing = shape[1] / keys.view.shape[1];
    lowering.budget().expect(shape[0] * keys.view.shape[1]);
    for (int64_t sample = 0; sample < shape[0]; ++sample) {
      for (int64_t head = 0; head < keys.view.shape[1]; ++head) {
        const Interval heads = Interval::sized(head * sharing, sharing);
        op.input = heads_of(queries.view, sample, heads);
        op.keys = heads_of(keys.view.transposed({0, 1, 3, 2}), sample, {head, head + 1});
        op.values = heads_of(values.view, sample, {head, head + 1});
        op.output = heads_of(output.view, sample, heads);
        if (!mask.empty()) {
          const Operand& added = layer.operands[3];
          op.mask = {heads_of(added.view.broadcast_to({shape[0], shape[1], shape[2], length}), sample, heads),
                     added.format.zero(), only_hides_ ? 0 : added.format.scale()};
        }
        lowering.append(op);
      }
    }
  }

 private:
  double scale_;
  bool only_hides_ = false;
};

}  // namespace

std::string cannot_attend(const Graph& graph, const Node& node, const Architecture& architecture) {
  if (architecture.format != NumberFormat::Int8) return "only an int8 core has it";
  const Shape& keys = graph.values.at(node.inputs[1]).shape;
  const int64_t most = kernels::most_keys(architecture.accumulator_rows, architecture.columns);
  if (std::max({keys[2], keys[3], graph.values.at(node.inputs[2]).shape[3]}) > most)
    return fmt::format("it has over {} keys, or channels in a head", most);
  const std::string& mask = input_at(node, 3);
  if (!mask.empty() && graph.values.at(mask).shape[3] != keys[2]) return "its mask is the same for all keys";
  return "";
}

std::span<const Rule> attention_rules() {
  static constexpr Rule kRules[] = {{"ScaledAttention", Role::Array, select<Attention>}};
  return kRules;
}

}  // namespace systile::ir
