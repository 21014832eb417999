#pragma once

// A layer's activation, as the vector engine can apply it: a clamp where that will do, and otherwise a table.

#include <systile/compiler/calibrate.h>

#include "ir/module.h"

namespace systile::ir {

std::optional<Ramp> as_ramp(const Graph& graph, const Layer& layer);

/// Why a function of one value, which the model rounds on both sides, is no work for a table; or "".
std::string is_too_curved(const Graph& graph, const Node& node);

/// For a layer whose tensors have their formats. `source_range` is called only if it is needed. An int8
/// table that spares near misses counts only what lies far beyond the range.
Table tabulate(const Module& module, const Layer& layer, const std::function<const Range&()>& source_range,
               bool spares_near_misses);

/// For a wide output: what to add to max(x, 0), if the activation differs from that only near zero, as GELU
/// and SiLU do.
std::optional<kernels::WideLevels> as_bent_ramp(const Module& module, const Layer& layer);

/// The furthest that the table strays from the function, over the source's calibrated extremes, as a share
/// of the function's largest value there. The rounding of its input and its output is not counted.
double table_error(const Module& module, const Layer& layer, const Range& source);

}  // namespace systile::ir
