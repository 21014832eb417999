#include <systile/kernels/builders.h>
#include <systile/kernels/tiling.h>

#include <algorithm>

namespace systile::kernels {
namespace {

VectorOp magnified(VectorOp op, int32_t factor) {
  for (int32_t& weight : op.weights) weight *= factor;
  if (op.second) op.second->weight *= factor;
  for (int64_t& bias : op.epilogue.bias) bias *= factor;
  for (double& scale : op.epilogue.scale) scale /= factor;
  return op;
}

void fit(VectorOp& op, const Architecture& architecture) {
  const bool has_wide_second = op.second && op.second->view.plane != 0;
  if (op.input.plane == 0 && !has_wide_second) return;
  if (op.mode == isa::TapMode::Product) {
    // The product of two wide elements fills a total.
    const bool has_bias = std::ranges::any_of(op.epilogue.bias, [](int64_t bias) { return bias != 0; });
    if (op.second && (has_bias || op.geometry.taps() > 1)) op.second->view.plane = 0;
    return;
  }
  const auto is_small = [](int32_t weight) { return std::abs(weight) < 1 << 12; };
  if (op.mode == isa::TapMode::Depthwise || !std::ranges::all_of(op.weights, is_small) ||
      (op.second && !is_small(op.second->weight))) {
    return;
  }
  if (VectorOp finer = magnified(op, 256); validate(finer, architecture)) op = std::move(finer);
}

}  // namespace

void fit_to_planes(Operation& operation, const Architecture& architecture) {
  if (auto* vector = std::get_if<VectorOp>(&operation)) fit(*vector, architecture);
  if (auto* transpose = std::get_if<TransposeOp>(&operation);
      transpose != nullptr && transpose->output.plane == 0)
    transpose->input.plane = 0;
  if (auto* attention = std::get_if<AttentionOp>(&operation))
    attention->keys.plane = attention->values.plane = 0;
}

}  // namespace systile::kernels
