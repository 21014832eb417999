#include "assemble/liveness.h"

namespace systile::planning {
namespace {

using kernels::Operation;
using kernels::View;

/// The operands of which each output element reads only its own counterpart.
std::vector<View> pointwise_operands(const Operation& operation) {
  std::vector<View> views = kernels::inputs_of(operation);
  const auto* vector = std::get_if<kernels::VectorOp>(&operation);
  if (vector != nullptr && vector->geometry == kernels::Geometry{}) return views;
  const int32_t windowed = views.front().buffer;
  std::erase_if(views, [&](const View& view) { return view.buffer == windowed; });
  return views;
}

/// The operand whose place the operation's output can take.
std::optional<int32_t> overwritable(const Network& network, const Liveness& liveness, int64_t moment) {
  const Operation& operation = *liveness.operations[moment];
  const View& output = kernels::output_of(operation);
  const BufferUse& written = liveness.buffers[output.buffer];
  if (written.needs_dram || written.writers != 1) return std::nullopt;
  const std::vector<View> operands = pointwise_operands(operation);
  for (const View& candidate : operands) {
    const BufferUse& read = liveness.buffers[candidate.buffer];
    if (read.needs_dram || read.life.end != moment + 1 ||
        network.buffers[candidate.buffer].elements != network.buffers[output.buffer].elements) {
      continue;
    }
    View in_place = output;
    in_place.buffer = candidate.buffer;
    const auto is_safe = [&](const View& view) {
      return view.buffer != candidate.buffer || view == in_place;
    };
    if (std::all_of(operands.begin(), operands.end(), is_safe)) return candidate.buffer;
  }
  return std::nullopt;
}

}  // namespace

Liveness find_liveness(const Network& network) {
  Liveness liveness{{}, std::vector<BufferUse>(network.buffers.size())};
  int64_t stage_begin = 0;
  const auto use = [&](int32_t buffer, bool needs_dram) -> BufferUse& {
    const int64_t moment = std::ssize(liveness.operations) - 1;
    BufferUse& found = liveness.buffers.at(buffer);
    found.life = {found.life.empty() ? moment : found.life.begin, moment + 1};
    found.moments.push_back(moment);
    found.needs_dram |=
        needs_dram || found.life.begin < stage_begin || !network.buffers[buffer].constant.empty();
    return found;
  };
  const auto bind = [&](const std::vector<BufferBinding>& bindings) {
    liveness.operations.push_back(nullptr);
    for (const BufferBinding& binding : bindings) use(binding.buffer, true);
  };

  for (const Stage& stage : network.stages) {
    const auto* accelerated = std::get_if<AcceleratorStage>(&stage);
    if (accelerated == nullptr) continue;
    stage_begin = std::ssize(liveness.operations);
    bind(accelerated->inputs);
    for (const Layer& layer : accelerated->layers) {
      for (const Operation& operation : layer.operations) {
        liveness.operations.push_back(&operation);
        for (const View& view : kernels::inputs_of(operation)) use(view.buffer, false);
        ++use(kernels::output_of(operation).buffer, false).writers;
        const auto* matrix = std::get_if<kernels::MatrixOp>(&operation);
        if (matrix == nullptr) continue;
        if (const auto* weights = std::get_if<kernels::ComputedWeights>(&matrix->weights))
          use(weights->buffer, true);
      }
    }
    bind(accelerated->outputs);
  }
  return liveness;
}

std::vector<std::vector<int32_t>> find_chains(const Network& network, const Liveness& liveness) {
  std::vector<std::vector<int32_t>> chains;
  std::vector<size_t> chain_of(network.buffers.size());
  for (int64_t moment = 0; moment < std::ssize(liveness.operations); ++moment) {
    if (liveness.operations[moment] == nullptr) continue;
    const int32_t output = kernels::output_of(*liveness.operations[moment]).buffer;
    const BufferUse& use = liveness.buffers[output];
    if (use.needs_dram || use.life.begin != moment) continue;
    const std::optional<int32_t> before = overwritable(network, liveness, moment);
    chain_of[output] = before ? chain_of[*before] : chains.size();
    if (!before) chains.emplace_back();
    chains[chain_of[output]].push_back(output);
  }
  return chains;
}

}  // namespace systile::planning
