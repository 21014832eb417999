#pragma once

// Weights that the array can unpack from four bits, exactly, travel so: see isa/arithmetic.h.

#include <systile/kernels/operations.h>

#include "emit/constants.h"

namespace systile::kernels {

/// In the order [group of lanes][packed row][lane], for outputs of `depth` weights. Nothing unless every
/// block has a scale that gives all its weights.
std::optional<ConstantBlock> packed_weights(const ConstantWeights& weights, int64_t depth,
                                            const Architecture& architecture);

}  // namespace systile::kernels
