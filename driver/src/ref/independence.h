#pragma once

#include "chip.h"

namespace systile::ref {

/// True only if no position touches what another writes, so that threads may share them.
bool has_independent_positions(const Chip& chip, const isa::Vector& vector);

}  // namespace systile::ref
