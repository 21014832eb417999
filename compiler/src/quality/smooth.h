#pragma once

#include "quality/equalize.h"

namespace systile::quality {

/// The same function, with a transformer's outlier channels scaled and shifted into the weights of the
/// products that read them. A normalisation or a product before them does that if it can, and else a new
/// node. Those values get new names. Nothing if no place would gain.
std::optional<Equalized> smooth_channels(const Graph& graph, const Ranges& ranges);

}  // namespace systile::quality
