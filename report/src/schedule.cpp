#include "schedule.h"

#include <systile/compiler/cost_model.h>

namespace systile::report {
namespace {

void add_segment(Schedule& schedule, const AcceleratorSegment& segment, const Architecture& architecture) {
  const std::vector<isa::Instruction> instructions = isa::decode(segment.code);
  const Timeline timeline = instructions.empty() ? Timeline() : estimate_timeline(instructions, architecture);
  const int64_t start = schedule.cycles();
  std::array<std::optional<size_t>, isa::kEngines> latest;
  for (size_t index = 0; index < instructions.size(); ++index) {
    const isa::Instruction& instruction = instructions[index];
    if (std::holds_alternative<isa::Wait>(instruction.action)) continue;
    const isa::Engine engine = isa::engine_of(instruction.action);
    const Interval cycles{start + timeline.instructions[index].begin,
                          start + timeline.instructions[index].end};
    // An engine starts an instruction while the last is still in its pipeline.
    std::optional<size_t>& before = latest[static_cast<size_t>(engine)];
    if (before)
      schedule.slices[*before].cycles.end = std::min(schedule.slices[*before].cycles.end, cycles.begin);
    before = schedule.slices.size();
    schedule.slices.push_back({instruction, engine, std::ssize(schedule.segments),
                               segment.layer_of.empty() ? kNoLayer : segment.layer_of[index], cycles});
  }
  schedule.segments.push_back(Interval::sized(start, timeline.cycles));
}

}  // namespace

Schedule schedule_of(const Program& program) {
  validate(program);
  Schedule schedule;
  for (const Segment& segment : program.segments) {
    if (const auto* accelerated = std::get_if<AcceleratorSegment>(&segment))
      add_segment(schedule, *accelerated, program.architecture);
  }
  int64_t charged = 0;
  for (const LayerStats& layer : program.layers) {
    schedule.layers.push_back(
        Interval::sized(charged, std::clamp<int64_t>(layer.cycles, 0, INT64_MAX - charged)));
    charged = schedule.layers.back().end;
  }
  return schedule;
}

std::string_view kind_of(const isa::Action& action) {
  if (const auto* load = std::get_if<isa::Load>(&action)) {
    if (load->memory == isa::ChipMemory::Activations) return "load activations";
    return load->memory == isa::ChipMemory::Weights ? "load weights" : "load parameters";
  }
  if (std::holds_alternative<isa::Table>(action)) return "table";
  return isa::kEngineNames[static_cast<size_t>(isa::engine_of(action))];
}

}  // namespace systile::report
