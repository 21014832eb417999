#pragma once

#include <systile/bitstreams/recipe.h>

namespace systile::bitstreams {

/// Where a Zynq's processor sees the core's registers: the start of its first window onto the fabric.
constexpr uint64_t control_address(Flow flow) { return flow == Flow::Zynq7 ? 0x4000'0000 : 0xa000'0000; }

}  // namespace systile::bitstreams
