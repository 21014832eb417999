#pragma once

// A step's activation, as the vector engine can apply it: a clamp where that will do, and otherwise a table.

#include <limits>

#include "lower/context.h"

namespace systile::lowering {

/// clamp(gain * x + shift, low, high), with a positive gain.
struct Ramp {
  double gain = 1;
  double shift = 0;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

std::optional<Ramp> as_ramp(const Graph& graph, const Step& step);

struct Table {
  Grid inputs;
  /// The output's level for each level of `inputs`.
  std::vector<int16_t> entries;
  /// Whether the function still changes beyond that end of `inputs`.
  bool loses_below = false;
  bool loses_above = false;
};

/// `source` is the grid on which the activation's input already lies, if any.
Table tabulate(const Context& context, const Step& step, const Grid& output,
               const std::optional<Grid>& source);

}  // namespace systile::lowering
