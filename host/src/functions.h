#pragma once

// Functions of many values, in place. In float they are Eigen's, for SSE2 and NEON, and are within a few
// units in the last place. A result never depends on where its argument lies.

#include <span>

namespace systile::host {

void apply_exp(std::span<float> values);
void apply_exp(std::span<double> values);
void apply_erf(std::span<float> values);
void apply_tanh(std::span<float> values);

}  // namespace systile::host
