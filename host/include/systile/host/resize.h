#pragma once

#include <systile/host/evaluate.h>

namespace systile::host {

struct ResizeTap {
  int64_t source = 0;
  double weight = 1;

  bool operator==(const ResizeTap&) const = default;
};

/// For each output index along `axis` of a Resize node, the input indices that it blends. They are in range
/// and ascending, and their weights are positive and add up to 1. Nearest has one tap; linear has one or two,
/// or more with antialias. `inputs` are as for `infer`. Throws Error, naming the node.
std::vector<std::vector<ResizeTap>> resize_taps(const Node& node, std::span<const ValueInfo* const> inputs,
                                                int64_t axis);

}  // namespace systile::host
