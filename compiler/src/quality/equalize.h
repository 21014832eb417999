#pragma once

#include <systile/compiler/lower.h>

namespace systile::quality {

struct Equalized {
  Graph graph;
  /// For the nodes that now standardise an input.
  Remedies remedies;
};

/// A Conv, or a Gemm whose channels are on axis 1, with float weights of its own.
bool is_plain_product(const Graph& graph, const host::Node& node);

/// The same function, with the channels that products read scaled and shifted to like ranges. The product
/// before applies that, or else new nodes do, after an input or before a Concat. The readers' weights undo
/// it. Those values get new names. Nothing if there is no such place.
std::optional<Equalized> equalize_channels(const Graph& graph, const Ranges& ranges);

}  // namespace systile::quality
