#pragma once

#include "quality/repair.h"

namespace systile::quality {

/// Gives 16-bit operands to the products that gain most for their cycles, until the outputs are
/// kSearchMarginDb above the floor, or as near as they can be. Past `safe_db` it spends only so much.
/// `before` is the measurement without them.
Measurement widen_products(const RepairTask& task, double safe_db, const Measurement& before,
                           Remedies& remedies);

}  // namespace systile::quality
