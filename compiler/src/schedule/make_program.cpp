#include <systile/isa/device.h>

#include "schedule/emit.h"
#include "schedule/program.h"
#include "schedule/stats.h"

namespace systile::schedule {
namespace {

class ProgramMaker {
 public:
  ProgramMaker(const Network& network, const Dataflow& dataflow, Schedule schedule, kernels::Emitter& emitter)
      : network_(network),
        dataflow_(dataflow),
        architecture_(*dataflow.architecture),
        schedule_(std::move(schedule)),
        emitter_(emitter) {}

  Program run() {
    program_.architecture = architecture_;
    program_.inputs = network_.inputs;
    program_.outputs = network_.outputs;
    program_.host_ops = network_.host_ops;
    program_.range_checks = network_.range_checks;
    program_.variables_bytes = schedule_.variable_elements * architecture_.element_bytes();
    require(program_.variables_bytes <= kMaxBufferBytes,
            "{}: its activations need {} bytes of DRAM, and the limit is {}; use a smaller batch or input",
            network_.source, program_.variables_bytes, kMaxBufferBytes);
    for (size_t buffer = 0; buffer < network_.buffers.size(); ++buffer) {
      const std::vector<int16_t>& constant = network_.buffers[buffer].constant;
      if (!constant.empty()) schedule_.placements[buffer] = emitter_.add_constant(constant);
    }
    for (auto [state, current, previous] : network_.states) {
      if (state.current) state.current = placed({{current, *state.current}})[0];
      if (state.previous) state.previous = placed({{previous, *state.previous}})[0];
      program_.states.push_back(std::move(state));
    }
    for (const Stage& stage : network_.stages) {
      if (const auto* subgraph = std::get_if<host::Subgraph>(&stage)) {
        program_.segments.emplace_back(HostSegment{host::serialize(*subgraph)});
      } else {
        program_.segments.emplace_back(make_segment(std::get<AcceleratorStage>(stage)));
      }
    }
    kernels::finish_program(emitter_, program_);
    return std::move(program_);
  }

 private:
  std::vector<Binding> placed(const std::vector<BufferBinding>& bindings) const {
    std::vector<Binding> found;
    for (const BufferBinding& bound : bindings) {
      const kernels::Placement& placement = schedule_.placements[bound.buffer];
      ensure(placement.space == kernels::Space::Variables, "the host reaches only variables");
      found.push_back(bound.binding);
      found.back().offset += placement.offset * architecture_.element_bytes();
    }
    return found;
  }

  void add_layer(const Layer& layer) {
    const auto index = static_cast<int32_t>(program_.layers.size());
    LayerStats& stats = program_.layers.emplace_back();
    stats.name = layer.name;
    stats.op = layer.op;
    stats.macs = layer.macs;
    stats.bound = "latency";
    bool has_product = false;
    for (const kernels::Operation& operation : layer.operations) {
      const size_t position = layer_at_.size();
      layer_at_.push_back(index);
      if (!has_product) stats.tile = describe(operation, schedule_.tilings[position]);
      has_product |= std::holds_alternative<kernels::MatrixOp>(operation) ||
                     std::holds_alternative<kernels::AttentionOp>(operation);
      stats.chip_bytes =
          std::max(stats.chip_bytes, schedule_.chip_elements[position] * architecture_.element_bytes());
    }
    if (layer.range_check) program_.range_checks.emplace_back(*layer.range_check).layer = index;
  }

  AcceleratorSegment make_segment(const AcceleratorStage& stage) {
    AcceleratorSegment segment{placed(stage.inputs), placed(stage.outputs), {}, {}};
    layer_at_.push_back(0);
    for (const Layer& layer : stage.layers) add_layer(layer);
    layer_at_.push_back(0);
    std::vector<Interval> chains;
    for (; step_ < schedule_.steps.size() && schedule_.steps[step_].positions.end <= std::ssize(layer_at_);
         ++step_) {
      const Step& step = schedule_.steps[step_];
      if (dataflow_.operations[step.positions.begin] == nullptr) continue;
      const int64_t first = std::ssize(segment.layer_of);
      in_layer(network_.source, *dataflow_.layers[step.positions.begin], [&] {
        emit(dataflow_, schedule_, step, emitter_, [&](int64_t position) {
          segment.layer_of.resize(emitter_.instruction_count(), layer_at_[position]);
          return true;
        });
      });
      if (step.chain) chains.push_back({first, std::ssize(segment.layer_of)});
    }
    const std::vector<isa::Instruction> instructions = emitter_.take_instructions();
    segment.code = isa::encode(instructions);
    if (!instructions.empty()) add_segment_stats(program_, instructions, segment.layer_of, chains);
    return segment;
  }

  const Network& network_;
  const Dataflow& dataflow_;
  const Architecture& architecture_;
  Schedule schedule_;
  kernels::Emitter& emitter_;
  Program program_;
  /// For each position so far, its index in Program::layers.
  std::vector<int32_t> layer_at_;
  size_t step_ = 0;
};

}  // namespace

Program make_program(const Network& network, const Dataflow& dataflow, Schedule schedule,
                     kernels::Emitter& emitter) {
  return ProgramMaker(network, dataflow, std::move(schedule), emitter).run();
}

}  // namespace systile::schedule
