#pragma once

// The cost model's timeline of a whole program, with its accelerator segments laid end to end.

#include <systile/isa/instructions.h>
#include <systile/isa/program.h>

namespace systile::report {

/// Of an instruction in a program that was written by hand.
inline constexpr int32_t kNoLayer = -1;

struct Slice {
  isa::Instruction instruction;
  isa::Engine engine = isa::Engine::Load;
  int64_t segment = 0;
  int32_t layer = kNoLayer;
  /// It ends no later than the engine's next slice begins.
  Interval cycles;
};

struct Schedule {
  /// In the program's order, without the instructions that only wait.
  std::vector<Slice> slices;
  std::vector<Interval> segments;
  /// The cycles charged to each layer. They do not overlap, though the layers' instructions do.
  std::vector<Interval> layers;

  int64_t cycles() const { return segments.empty() ? 0 : segments.back().end; }
};

Schedule schedule_of(const Program& program);

/// Such as "load weights" or "matrix".
std::string_view kind_of(const isa::Action& action);

}  // namespace systile::report
