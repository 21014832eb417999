#pragma once

#include <systile/driver/card.h>
#include <systile/driver/xclbin.h>

#include "xrt_api.h"

namespace systile::driver {

/// Gives the xclbin to XRT and takes its core. `name` names the device in messages.
std::shared_ptr<Card> open_xrt_card(std::shared_ptr<xrt_api::Board> board, const Xclbin& xclbin,
                                    const std::string& name);

}  // namespace systile::driver
