#pragma once

#include <systile/isa/instructions.h>
#include <systile/isa/program.h>

#include <span>

namespace systile::planning {

/// Adds a segment's cycles, traffic and energy to the program's stats and to those of its layers.
void add_segment_stats(Program& program, std::span<const isa::Instruction> instructions,
                       std::span<const int32_t> layer_of);

}  // namespace systile::planning
