#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace systile::driver {

/// A file that was installed in lib/systile/: a simulator, or the XRT plugin.
std::optional<std::filesystem::path> find_installed(std::string_view name);

}  // namespace systile::driver
