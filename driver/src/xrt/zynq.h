#pragma once

// Programs a Zynq's fabric from its own Linux. XRT does not: it only reads the xclbin's tables.

#include <systile/driver/devices.h>
#include <systile/driver/xclbin.h>

namespace systile::driver {

/// Where `program_zynq` keeps the xclbin, for every user of the board.
std::filesystem::path installed_xclbin();

/// Installs the bitstream and the overlay as firmware, and has the kernel load them. Throws Error.
void program_zynq(const Xclbin& xclbin, const Notice& notice);

}  // namespace systile::driver
