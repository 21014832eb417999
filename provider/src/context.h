#pragma once

// EPContext nodes, which keep a part's program inside an ONNX model.

#include "claim.h"

namespace systile::provider {

/// One for each node that Systile wrote. Throws Error if a program is damaged, or not for the options'
/// `arch`.
std::vector<Claim> claim_contexts(Ort::ConstGraph graph, Environment& environment);

/// To stand in the place of `fused`.
Ort::Node context_node(Ort::ConstNode fused, const Program& program);

}  // namespace systile::provider
