#pragma once

// The columns that the cache, the profile and the trace share.

#include <systile/compiler/tuner.h>

#include <string>
#include <string_view>

namespace systile::tune {

inline constexpr std::string_view kColumns =
    "volume\tname\taux\tm0\tn0\tk0\texport_weights\texport_input\texport_output\tcycles\torigin";

/// One line in the order of kColumns, without its line break.
std::string format_row(const TuneKey& key, const TuneEntry& entry);
/// The inverse. Throws Error, with the reason.
TunedLaunch parse_row(std::string_view line);

}  // namespace systile::tune
