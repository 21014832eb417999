#pragma once

#include "part.h"

namespace systile::provider {

struct Claim {
  /// No path between two of them leads through another node.
  std::vector<Ort::ConstNode> nodes;
  std::unique_ptr<Part> part;
  /// What the device must be.
  Architecture architecture;
};

/// Chooses and compiles the parts of a model that pay, and logs why the other nodes are left. Throws Error
/// only for what is wrong with the options.
std::vector<Claim> claim_nodes(Ort::ConstGraph graph, Environment& environment);

}  // namespace systile::provider
