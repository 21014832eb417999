// Stands in for src/model/ in the runtime-only build.

#include "claim.h"

namespace systile::provider {

std::vector<Claim> claim_nodes(Ort::ConstGraph /*graph*/, Environment& environment) {
  environment.warn(
      "every node is left to ONNX Runtime, because this runtime-only Systile has no compiler; write an "
      "EPContext model with a full build, and copy it here");
  return {};
}

}  // namespace systile::provider
