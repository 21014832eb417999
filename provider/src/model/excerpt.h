#pragma once

// ONNX files made from ONNX Runtime's graph. Both functions throw Error for what a file cannot hold.

#include <systile/session/options.h>

#include "model/outline.h"

namespace systile::provider {

using Shapes = std::map<std::string, Shape>;

/// A model of these nodes. An input has its shape in `shapes`, where -1 is open, or else not even a rank.
std::string excerpt(const Outline& outline, const Group& group, const Names& outputs,
                    const Shapes& shapes = {});

/// A model that has these inputs and computes nothing, so that any open first axis is a batch.
std::string model_of_inputs(const std::vector<Declaration>& inputs);

}  // namespace systile::provider
