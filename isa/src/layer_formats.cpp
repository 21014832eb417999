#include <systile/isa/error.h>
#include <systile/isa/instructions.h>
#include <systile/isa/layer_formats.h>

namespace systile {
namespace {

struct Widths {
  bool reads_wide = false;
  bool writes_wide = false;
  bool writes_sums = false;

  void add(const isa::Action& action) {
    if (const auto* matrix = std::get_if<isa::Matrix>(&action)) reads_wide |= matrix->wide;
    const auto* vector = std::get_if<isa::Vector>(&action);
    if (vector == nullptr) return;
    if (!vector->use_accumulators) reads_wide |= vector->wide_input || vector->wide_second;
    // What only clears a second plane, or gathers a statistic, says nothing of the result.
    if (vector->result == isa::ResultMode::None ||
        (vector->taps == isa::TapMode::None && !vector->use_accumulators))
      return;
    writes_wide = vector->wide_output;
    writes_sums = vector->result == isa::ResultMode::Raw;
  }
};

}  // namespace

std::vector<std::string> layer_formats(const Program& program) {
  std::vector<Widths> widths(program.layers.size());
  for (const Segment& segment : program.segments) {
    const auto* accelerated = std::get_if<AcceleratorSegment>(&segment);
    if (accelerated == nullptr) continue;
    const std::vector<isa::Instruction> instructions = isa::decode(accelerated->code);
    for (size_t index = 0; index < std::min(instructions.size(), accelerated->layer_of.size()); ++index) {
      // A program that was made by hand may have no layers.
      if (const auto layer = static_cast<size_t>(accelerated->layer_of[index]); layer < widths.size())
        widths[layer].add(instructions[index].action);
    }
  }
  const auto name = [&](bool is_wide) {
    return name_of(is_wide ? DType::Int16 : program.architecture.element_type());
  };
  std::vector<std::string> formats;
  for (const Widths& layer : widths)
    formats.push_back(fmt::format("{} to {}", name(layer.reads_wide),
                                  layer.writes_sums ? "int32" : name(layer.writes_wide)));
  return formats;
}

}  // namespace systile
