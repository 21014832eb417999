#pragma once

// Moves values between the host's tensors and a variables buffer. The binding must lie inside `variables`, as
// `validate` makes sure for a program's.

#include <systile/isa/program.h>

namespace systile::driver {

/// Quantises and lays out `value`, and leaves every other byte alone. Throws Error for a NaN to be quantised.
void write_binding(const Binding& binding, const Tensor& value, std::span<std::byte> variables);

Tensor read_binding(const Binding& binding, std::span<const std::byte> variables);

}  // namespace systile::driver
