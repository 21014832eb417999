#pragma once

// An attention's mask as the accelerator takes it. A softmax ignores what is added to a whole row, so each
// row's largest is taken off: a row that hides every key by a finite amount then hides none.

#include <functional>

#include "formats/format.h"

namespace systile::ir {

/// No exponent this far below another counts.
inline constexpr float kLeastMask = -510;

inline Quantization mask_quantization() { return {{-kLeastMask / 255}, {INT8_MAX}, DType::Int8}; }

/// The host's nodes that level the mask `name`, and the constants that they read. `fresh` makes names.
struct MaskNodes {
  std::vector<host::Node> nodes;
  std::map<std::string, Tensor> constants;
};
MaskNodes mask_nodes(const std::string& name, const std::function<std::string(const std::string&)>& fresh);
Tensor levelled_mask(const Tensor& mask);

/// Whether a levelled mask can hold nothing but 0 and kLeastMask.
bool only_hides(const Graph& graph, const std::string& name);

}  // namespace systile::ir
