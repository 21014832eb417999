#include <systile/kernels/emitter.h>

#include "emit/operations.h"

namespace systile::kernels {

struct Emitter::State : Machine {
  using Machine::Machine;
};

Emitter::Emitter(const Architecture& architecture, Values values)
    : state_(std::make_unique<State>(architecture, values == Values::Packed)) {}
Emitter::Emitter(Emitter&&) noexcept = default;
Emitter& Emitter::operator=(Emitter&&) noexcept = default;
Emitter::~Emitter() = default;

void Emitter::emit(const Operation& operation, const Tiling& tiling, const Site& site) {
  const Problem first = problem_of(operation, state_->architecture, site.placements);
  for (int64_t index = 0; index < first.parts(); ++index) {
    const Problem part = first.part(index);
    Plan plan;
    make_plan(part, tiling, site, plan).throw_if_failed();
    const Job job{*state_, part, plan, site};
    switch (part.kind) {
      case Problem::Kind::Matrix:
        emit_matrix(job, std::get<MatrixOp>(operation), index * first.outputs());
        break;
      case Problem::Kind::Vector:
        emit_vector(job, std::get<VectorOp>(operation));
        break;
      case Problem::Kind::Floor:
        emit_floor(job, std::get<VectorOp>(operation).floor);
        break;
      case Problem::Kind::Transpose:
        emit_transpose(job);
        break;
    }
  }
}

Placement Emitter::add_constant(std::span<const int16_t> elements) {
  const int64_t size = std::ssize(elements);
  const auto copy = [&] { return ConstantBlock{{elements.begin(), elements.end()}, size, size}; };
  return {Space::Constants, state_->constants.add(size, copy)};
}

size_t Emitter::instruction_count() const { return state_->queue.size(); }

std::vector<isa::Instruction> Emitter::take_instructions() {
  state_->chip = ChipState(state_->architecture);
  return state_->queue.take();
}

const std::vector<std::byte>& Emitter::constants() const { return state_->constants.bytes(); }
int64_t Emitter::constant_values() const { return state_->constants.values(); }
int64_t Emitter::constant_value_bytes() const { return state_->constants.value_bytes(); }

}  // namespace systile::kernels
