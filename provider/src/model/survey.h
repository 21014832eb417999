#pragma once

// Finds the groups of nodes that Systile can compile, and that are worth it.

#include <systile/isa/program.h>

#include "model/examples.h"

namespace systile::provider {

/// For each node: why it is left to ONNX Runtime, or empty.
using Reasons = std::vector<std::string>;

struct Candidate {
  Group group;
  /// Of its inputs, for the first example.
  Shapes shapes;
  /// Some of what the accelerator would run is in float.
  bool needs_ranges = false;
};

/// In an order in which they can run. It gives a reason for the nodes that it turns down.
std::vector<Candidate> survey(const Outline& outline, const Examples& examples,
                              const Architecture& architecture, Reasons& reasons);

/// Whether the accelerator's work outweighs the host's in converting the ends.
bool pays(const Program& program);

inline void leave(const Group& group, const std::string& reason, Reasons& reasons) {
  for (const size_t node : group) reasons[node] = reason;
}

}  // namespace systile::provider
