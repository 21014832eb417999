#pragma once

// The compiler holds each part to float, but their errors add up, and the nodes after them may magnify those.

#include "model/examples.h"
#include "part.h"

namespace systile::provider {

struct PlacedPart {
  Group group;
  Part* part = nullptr;
};

/// The worst of the model's outputs, with these parts on `ref`, against ONNX Runtime alone. The parts are in
/// an order in which they can run, and there are calibration samples.
OutputQuality whole_model_quality(const Outline& outline, const Examples& examples,
                                  const std::vector<PlacedPart>& parts);

}  // namespace systile::provider
