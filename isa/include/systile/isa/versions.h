#pragma once

// Which instructions and programs need which version of the instruction set.

#include <systile/isa/instructions.h>

namespace systile {

struct Architecture;
struct Identity;
struct Program;

namespace isa {

/// Whether it has a flag or a mode of version 2. The numbers that go with those, and `keeps`, do nothing
/// alone.
bool has_version_2_modes(const Vector& vector);
/// Here every field counts, since an older core refuses bits that it does not know.
uint32_t version_needed(const Action& action);
uint32_t version_needed(const Program& program);

}  // namespace isa

/// As for the program's architecture, and the device must also have all the instructions that it uses.
void require_compatible(const Program& program, const Identity& device);
/// Whether the device was built from this architecture, with any version of the instruction set.
bool is_built_from(const Architecture& architecture, const Identity& device);

}  // namespace systile
