#include <systile/kernels/widen.h>

#include <unordered_map>

#include "schedule/program.h"

namespace systile {
namespace schedule {
namespace {

class WeightPool {
 public:
  void share(kernels::ConstantWeights& weights) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(weights.values()));
    weights = known_.try_emplace({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, weights)
                  .first->second;
  }

 private:
  std::unordered_map<std::string_view, kernels::ConstantWeights> known_;
};

/// Null unless it has constant ones.
const int16_t* weights_of(const kernels::Operation* operation) {
  const auto* matrix = std::get_if<kernels::MatrixOp>(operation);
  const auto* weights = matrix == nullptr ? nullptr : std::get_if<kernels::ConstantWeights>(&matrix->weights);
  return weights == nullptr ? nullptr : weights->values().data();
}

}  // namespace

void prepare_operations(Network& network, const Architecture& architecture) {
  WeightPool pool;
  for (Stage& stage : network.stages) {
    auto* accelerated = std::get_if<AcceleratorStage>(&stage);
    if (accelerated == nullptr) continue;
    for (Layer& layer : accelerated->layers) {
      for (kernels::Operation& operation : layer.operations) {
        in_layer(network.source, layer,
                 [&] { kernels::validate(operation, architecture).throw_if_failed(); });
        auto* matrix = std::get_if<kernels::MatrixOp>(&operation);
        if (matrix == nullptr) continue;
        kernels::widen_outputs(*matrix, architecture);
        if (auto* weights = std::get_if<kernels::ConstantWeights>(&matrix->weights)) pool.share(*weights);
      }
    }
  }
}

void tile_lone_steps(const Dataflow& dataflow, const TilingChooser& choose, Schedule& schedule) {
  std::unordered_map<const int16_t*, int64_t> readers;
  for (const kernels::Operation* operation : dataflow.operations) ++readers[weights_of(operation)];
  readers[nullptr] = 0;
  for (const Step& step : schedule.steps) {
    const int64_t position = step.positions.begin;
    const kernels::Operation* operation = dataflow.operations[position];
    if (step.chain || operation == nullptr) continue;
    const kernels::TilingContext context = schedule.context(dataflow, position);
    kernels::Tiling& tiling = schedule.tilings[position];
    in_layer(dataflow.source, *dataflow.layers[position], [&] { tiling = choose(*operation, context); });
    if (readers[weights_of(operation)] < 2) continue;
    // The steps of a recurrent layer then load their weights once.
    kernels::Tiling keeping = tiling;
    keeping.export_weights_to_chip = true;
    if (kernels::validate(*operation, keeping, context)) tiling = keeping;
  }
}

void log_schedule(const Dataflow& dataflow, const Schedule& schedule, const IrLog& log) {
  log.after(
      "tile", [&] { return to_text(dataflow, schedule, Detail::Tiles); },
      [&] { verify_tiles(dataflow, schedule); });
  log.after(
      "schedule", [&] { return to_text(dataflow, schedule, Detail::Order); },
      [&] { verify_order(dataflow, schedule); });
  log.after(
      "allocate", [&] { return to_text(dataflow, schedule, Detail::Allocation); },
      [&] { verify_allocation(dataflow, schedule); });
}

Program assemble_with(kernels::Emitter& emitter, Network network, const TilingChooser& choose,
                      const Architecture& architecture, const IrLog& log) {
  prepare_operations(network, architecture);
  const Dataflow dataflow = dataflow_of(network, architecture);
  Schedule plain{with_lone_steps(dataflow, {})};
  allocate(dataflow, plain);
  tile_lone_steps(dataflow, choose, plain);
  log_schedule(dataflow, plain, log);
  return make_program(network, dataflow, std::move(plain), emitter);
}

}  // namespace schedule

Program assemble(Network network, const Architecture& architecture, const TilingChooser& choose,
                 const IrLog& log) {
  kernels::Emitter emitter(architecture);
  return schedule::assemble_with(emitter, std::move(network), choose, architecture, log);
}

}  // namespace systile
