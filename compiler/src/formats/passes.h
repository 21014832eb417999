#pragma once

#include <systile/compiler/lower.h>

#include "ir/module.h"

namespace systile::ir {

/// Says which tensors share a format: what is only moved keeps its input's, and the parts of a Concat take
/// its result's, so that neither is rounded twice. It needs no ranges.
void share_formats(Module& module);

/// Says which tensors have 16 bits on an int8 architecture, and which products read all of them.
void choose_widths(Module& module, const Remedies& remedies);

/// Whether choose_formats will look for any range.
bool needs_ranges(const Module& module);

/// Gives each tensor its scale, and each layer its clamp or table. A value's given quantisation comes before
/// its range. Throws Error, naming the node, if a range is missing and may not be assumed.
void choose_formats(Module& module, const Ranges& ranges, bool assume_ranges);

/// Adds the nodes that these ranges show to need float.
Remedies keep_in_float(const Graph& graph, const Ranges& ranges, const Architecture& architecture,
                       Remedies remedies);

/// The layers whose table is further from its function than this share of the function's largest value.
std::vector<const Layer*> coarse_tables(const Module& module, const Ranges& ranges, double tolerance);

}  // namespace systile::ir
