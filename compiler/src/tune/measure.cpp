// Lifts one operation out of its network, into a program whose one input and one output are the whole of the
// variables buffer.

#include <systile/compiler/tuner.h>
#include <systile/isa/queue.h>
#include <systile/isa/registers.h>
#include <systile/kernels/emitter.h>

#include <random>

namespace systile {
namespace {

using kernels::Placement;
using kernels::Space;

/// For each buffer that the operation touches, the elements from its first to its last.
std::map<int32_t, Interval> footprints(const kernels::Operation& operation,
                                       const Architecture& architecture) {
  std::vector<kernels::ImageView> views = kernels::inputs_of(operation);
  views.push_back(kernels::output_of(operation));
  if (const auto* matrix = std::get_if<kernels::MatrixOp>(&operation)) {
    if (const auto* weights = std::get_if<kernels::ComputedWeights>(&matrix->weights)) {
      const int64_t size = round_up(matrix->output.channels, architecture.columns) * matrix->input.channels;
      views.push_back({.buffer = weights->buffer, .offset = weights->offset, .channels = size});
    }
  }
  std::map<int32_t, Interval> touched;
  for (const kernels::ImageView& view : views) {
    Interval& all = touched.try_emplace(view.buffer, Interval{view.offset, view.end()}).first->second;
    all = {std::min(all.begin, view.offset), std::max(all.end, view.end() + view.plane)};
  }
  return touched;
}

std::vector<int16_t> seeded_elements(int64_t count, const Architecture& architecture) {
  std::minstd_rand random;
  std::vector<int16_t> elements(count);
  for (int16_t& element : elements) {
    element = static_cast<int16_t>(static_cast<int16_t>(random() >> 8) >> (16 - architecture.element_bits()));
  }
  return elements;
}

Program program_of(std::span<const isa::Instruction> instructions, const kernels::Emitter& emitter,
                   const Architecture& architecture, int64_t elements) {
  const DType type = architecture.element_type();
  Program program;
  program.architecture = architecture;
  program.inputs = {{"before", type, {elements}}};
  program.outputs = {{"after", type, {elements}}};
  const auto whole = [&](const TensorSpec& spec) { return Binding{spec, type, 1, 0, 0, {elements}, {1}}; };
  program.segments.emplace_back(AcceleratorSegment{{whole(program.inputs[0])},
                                                   {whole(program.outputs[0])},
                                                   isa::encode(instructions),
                                                   std::vector<int32_t>(instructions.size(), 0)});
  program.layers.resize(1);
  program.constants = emitter.constants();
  program.variables_bytes = elements * architecture.element_bytes();
  return program;
}

/// The instructions, between loads and stores of the operands that are on chip.
std::vector<isa::Instruction> staged(std::span<const isa::Instruction> instructions,
                                     std::span<const isa::Transfer> transfers,
                                     const Architecture& architecture) {
  isa::InstructionQueue queue(architecture);
  for (const isa::Transfer& transfer : transfers) queue.push(isa::Load{.transfer = transfer});
  for (const isa::Instruction& instruction : instructions) {
    if (!std::holds_alternative<isa::Wait>(instruction.action)) queue.push(instruction.action);
  }
  for (const isa::Transfer& transfer : transfers) queue.push(isa::Store{transfer});
  return queue.take();
}

}  // namespace

Measurement measure(const kernels::Operation& operation, const kernels::Tiling& tiling,
                    const kernels::TilingContext& context, const Stopwatch& stopwatch) {
  const Architecture& architecture = context.architecture;
  kernels::Emitter emitter(architecture);
  std::vector<Placement> placements(context.placements.begin(), context.placements.end());
  std::vector<isa::Transfer> transfers;
  int64_t elements = 0;
  for (const auto& [buffer, touched] : footprints(operation, architecture)) {
    Placement& placement = placements.at(buffer);
    if (placement.space == Space::Constants) {
      placement = emitter.add_constant(seeded_elements(touched.end, architecture));
      continue;
    }
    if (placement.space == Space::Chip) {
      transfers.push_back({elements + touched.begin, placement.offset + touched.begin, touched.size()});
    } else {
      placement.offset = elements;
    }
    elements += round_up(touched.end, isa::kSizeAlignment);
  }
  emitter.emit(operation, tiling, {architecture, placements, context.scratch});
  const std::vector<isa::Instruction> instructions = emitter.take_instructions();

  const Tensor input = Tensor::of(DType::Int16, {elements}, seeded_elements(elements, architecture))
                           .cast(architecture.element_type());
  const auto run = [&](std::span<const isa::Instruction> code) {
    return stopwatch(program_of(code, emitter, architecture, elements), input);
  };
  // The time does not depend on what the chip holds, but the result does.
  Measurement measurement = run(instructions);
  if (!transfers.empty()) measurement.output = run(staged(instructions, transfers, architecture)).output;
  return measurement;
}

}  // namespace systile
