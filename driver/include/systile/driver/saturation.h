#pragma once

#include <systile/isa/program.h>

#include <optional>

namespace systile {

/// What to tell the user if `saturated`, the device's count over `inferences` runs, is more than is normal.
std::optional<std::string> saturation_warning(const Program& program, int64_t inferences, int64_t saturated);

}  // namespace systile
