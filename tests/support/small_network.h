#pragma once

#include <systile/isa/program.h>

namespace systile::test {

/// A convolution with padding, a residual add, pooling and a dense layer.
Program small_network(const Architecture& architecture);

Tensor small_network_input(uint32_t seed);

}  // namespace systile::test
