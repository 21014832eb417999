#pragma once

#include <systile/isa/arithmetic.h>
#include <systile/isa/program.h>
#include <systile/isa/queue.h>

namespace systile::test {

inline constexpr int64_t kDoubled = 64;

/// For an int8 architecture: y = 2 * x, saturating, on kDoubled whole numbers held as floats.
inline Program doubling_program(const Architecture& a) {
  const isa::LaneFormat lane = isa::lane_format(a.format);
  const int64_t groups = kDoubled / a.columns;
  Program program;
  program.architecture = a;
  program.inputs = {{"x", DType::Float32, {1, kDoubled}}};
  program.outputs = {{"y", DType::Float32, {1, kDoubled}}};
  program.variables_bytes = 2 * kDoubled;
  program.constants.resize((lane.bias_rows + lane.scale_rows) * a.columns);
  std::fill_n(program.constants.begin() + lane.bias_rows * a.columns, a.columns, std::byte{1});

  isa::InstructionQueue queue(a);
  queue.push(isa::Load{
      isa::DramBuffer::Constants, isa::ChipMemory::Parameters, {.length = std::ssize(program.constants)}});
  queue.push(isa::Load{.transfer = {.length = kDoubled}});
  isa::Vector doubling;
  doubling.taps = isa::TapMode::Scalar;
  doubling.count_low = doubling.count_high = true;
  doubling.low = -128;
  doubling.high = 127;
  doubling.weight = 2;
  doubling.output = {kDoubled, a.columns};
  doubling.window = {.channels = a.columns, .columns = groups, .column_step = a.columns};
  queue.push(doubling);
  queue.push(isa::Store{{kDoubled, kDoubled, kDoubled}});

  AcceleratorSegment segment;
  segment.inputs = {{program.inputs[0], DType::Int8, 1, 0, 0, {kDoubled}, {1}}};
  segment.outputs = {{program.outputs[0], DType::Int8, 1, 0, kDoubled, {kDoubled}, {1}}};
  segment.layer_of.resize(queue.size());
  segment.code = isa::encode(queue.take());
  program.segments = {segment};
  program.layers.emplace_back().name = "double";
  return program;
}

/// `samples` rows that count up from `first` in `step`s, held within int8.
inline Tensor ramp(float first, float step, int64_t samples = 1) {
  std::vector<float> values(samples * kDoubled);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = std::clamp(first + step * static_cast<float>(i), -128.0F, 127.0F);
  return Tensor::of(DType::Float32, {samples, kDoubled}, values);
}

}  // namespace systile::test
