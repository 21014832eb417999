#include <systile/kernels/emitter.h>

#include "emit/operations.h"

namespace systile::kernels {

struct TileEmitter::State {
  void begin_part() {
    job.emplace(Job{machine, first.part(part), {}, context});
    make_plan(job->problem, tiling, context, job->plan).throw_if_failed();
    order.emplace(job->problem, job->plan, machine.architecture);
    switch (first.kind) {
      case Problem::Kind::Matrix:
        emitter = matrix_emitter(*job, std::get<MatrixOp>(operation), part * first.outputs());
        break;
      case Problem::Kind::Vector:
        emitter = vector_emitter(*job, std::get<VectorOp>(operation));
        break;
      case Problem::Kind::Floor:
        emitter = floor_emitter(*job, std::get<VectorOp>(operation).floor);
        break;
      case Problem::Kind::Transpose:
        emitter = transpose_emitter(*job);
        break;
      case Problem::Kind::Softmax:
      case Problem::Kind::Normalization:
        emitter = row_emitter(*job, std::get<RowOp>(operation));
        break;
      case Problem::Kind::Attention:
        emitter = attention_emitter(*job, std::get<AttentionOp>(operation));
        break;
    }
  }

  Machine& machine;
  const Operation& operation;
  Tiling tiling;
  TilingContext context;
  Problem first;
  int64_t part = 0;
  int64_t tile = 0;
  std::optional<Job> job{};
  std::optional<TileOrder> order{};
  std::unique_ptr<PartEmitter> emitter{};
};

TileEmitter::TileEmitter(std::unique_ptr<State> state) : state_(std::move(state)) {}
TileEmitter::TileEmitter(TileEmitter&&) noexcept = default;
TileEmitter& TileEmitter::operator=(TileEmitter&&) noexcept = default;
TileEmitter::~TileEmitter() = default;

bool TileEmitter::done() const { return state_->part == state_->first.parts(); }

void TileEmitter::emit_next(const OperandShifts& shifts) {
  ensure(!done(), "an operation has no more tiles");
  State& state = *state_;
  if (state.tile == 0) state.begin_part();
  state.emitter->operands().shift(shifts);
  state.emitter->emit(state.order.value()[state.tile]);
  if (++state.tile < state.order.value().size()) return;
  state.emitter->operands().finish();
  state.emitter.reset();
  state.tile = 0;
  ++state.part;
}

Emitter::Emitter(const Architecture& architecture, Values values)
    : machine_(std::make_unique<Machine>(architecture, values == Values::Packed)) {}
Emitter::Emitter(Emitter&&) noexcept = default;
Emitter& Emitter::operator=(Emitter&&) noexcept = default;
Emitter::~Emitter() = default;

TileEmitter Emitter::open(const Operation& operation, const Tiling& tiling, const TilingContext& context) {
  const Problem first = problem_of(operation, machine_->architecture, context.placements);
  return TileEmitter(
      std::make_unique<TileEmitter::State>(TileEmitter::State{*machine_, operation, tiling, context, first}));
}

void Emitter::emit(const Operation& operation, const Tiling& tiling, const TilingContext& context) {
  for (TileEmitter tiles = open(operation, tiling, context); !tiles.done();) tiles.emit_next();
}

Placement Emitter::add_constant(std::span<const int16_t> elements) {
  const int64_t size = std::ssize(elements);
  const auto copy = [&] { return ConstantBlock{{elements.begin(), elements.end()}, size, size}; };
  return {Space::Constants, machine_->constants.add(size, copy)};
}

size_t Emitter::instruction_count() const { return machine_->queue.size(); }

std::vector<isa::Instruction> Emitter::take_instructions() {
  machine_->chip = ChipState(machine_->architecture);
  return machine_->queue.take();
}

const std::vector<std::byte>& Emitter::constants() const { return machine_->constants.bytes(); }
int64_t Emitter::constant_values() const { return machine_->constants.values(); }
int64_t Emitter::constant_value_bytes() const { return machine_->constants.value_bytes(); }

void finish_program(const Emitter& emitter, Program& program) {
  const auto share = [](int64_t part, int64_t whole) {
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
  };
  program.constants = emitter.constants();
  CompilerStats& stats = program.stats;
  stats.constsUsedSize = std::ssize(program.constants);
  stats.constsScalarSize = emitter.constant_values();
  stats.constsUtilization = share(emitter.constant_value_bytes(), stats.constsUsedSize);
  stats.varsUsedSize = program.variables_bytes;
  stats.layersNumber = std::ssize(program.layers);
  for (const Segment& segment : program.segments) {
    if (const auto* accelerated = std::get_if<AcceleratorSegment>(&segment))
      stats.programSizeBytes += std::ssize(std::as_bytes(std::span(accelerated->code)));
  }
  for (const LayerStats& layer : program.layers) stats.macs += layer.macs;
  stats.macEfficiency =
      share(stats.macs, program.architecture.rows * program.architecture.columns * stats.cycles);
}

}  // namespace systile::kernels
