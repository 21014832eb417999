#pragma once

#include "model/outline.h"

namespace systile::provider {

/// Joins the eligible nodes into groups that can each run as one node, and lists those in an order in which
/// they can run. A node that only prepares an operand goes with its readers, or into no group.
std::vector<Group> group_nodes(const Outline& outline, std::vector<bool> is_eligible);

}  // namespace systile::provider
