#pragma once

#include <systile/isa/tensor.h>

namespace systile::host {

/// Axis i of the result is axis `permutation[i]` of the tensor. Throws Error unless each axis is named once.
Tensor transpose(const Tensor& tensor, const std::vector<int64_t>& permutation);

}  // namespace systile::host
