#pragma once

// Slices, gathers, pads and resizes are one thing: along each axis, every output index names its source.

#include "lower/context.h"

namespace systile::lowering {

/// (1 - blend) * input[index] + blend * input[index + 1], or the filler.
struct Source {
  static constexpr int64_t kFiller = -1;

  int64_t index = kFiller;
  double blend = 0;
};

using Sources = std::vector<Source>;

/// Defines the step's output from its head's first input, with the sources of each axis that changes. The
/// output may have another shape of the same size. It is only an alias if strides can express it.
void resample(Context& context, const Step& step, const std::map<int64_t, Sources>& axes, float filler = 0);

}  // namespace systile::lowering
