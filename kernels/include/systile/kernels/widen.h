#pragma once

#include <systile/isa/architecture.h>
#include <systile/kernels/operations.h>

namespace systile::kernels {

/// A convolution with few output channels leaves columns of the array idle. Where it saves cycles, this makes
/// one wider kernel compute several neighbouring pixels side by side. The result is the same, bit for bit.
void widen_outputs(MatrixOp& op, const Architecture& architecture);

}  // namespace systile::kernels
