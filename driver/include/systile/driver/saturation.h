#pragma once

#include <systile/isa/program.h>

#include <optional>

namespace systile {

/// What to tell the user if more values were clipped than is normal: of the samples as they were quantised,
/// or by the device, which counted `saturated` in all of them.
std::optional<std::string> saturation_warning(const Program& program,
                                              std::span<const std::vector<Tensor>> samples,
                                              int64_t saturated);

}  // namespace systile
