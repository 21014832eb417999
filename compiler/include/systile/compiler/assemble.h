#pragma once

#include <systile/compiler/network.h>
#include <systile/kernels/tiling.h>

#include <functional>

namespace systile {

/// Picks a tiling that fits the site.
using TilingChooser = std::function<kernels::Tiling(const kernels::Operation&, const kernels::Site&)>;

/// Plans the network's memory, tiles and emits each operation, and estimates the result. Throws Error, naming
/// the layer, if one cannot fit the architecture.
Program assemble(Network network, const Architecture& architecture,
                 const TilingChooser& choose = kernels::default_tiling);

}  // namespace systile
