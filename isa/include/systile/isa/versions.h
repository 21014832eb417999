#pragma once

// Which instructions need which version of the instruction set.

#include <systile/isa/instructions.h>

namespace systile::isa {

/// Whether it has a flag or a mode of version 2. The numbers that go with those, and `keeps`, do nothing
/// alone.
bool has_version_2_modes(const Vector& vector);
/// Here every field counts, since an older core refuses bits that it does not know.
uint32_t version_needed(const Action& action);

}  // namespace systile::isa
