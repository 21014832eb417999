#pragma once

#include <systile/driver/devices.h>

namespace systile::ref {

std::unique_ptr<Device> open(const Architecture& architecture, const RefOptions& options);

}  // namespace systile::ref
