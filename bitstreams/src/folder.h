#pragma once

#include <systile/driver/simulator.h>

namespace systile::bitstreams {

using driver::SourceFile;

/// Throws Error unless the folder is new, empty or holds `marker`, so that no stranger's file is overwritten.
void require_own_folder(const std::filesystem::path& folder, std::string_view marker);

bool holds(const std::filesystem::path& folder, const std::vector<SourceFile>& files);
/// In order, making folders as needed.
void write_files(const std::filesystem::path& folder, const std::vector<SourceFile>& files);

/// The RTL in compilation order, with the architecture as its top's default parameters.
std::vector<SourceFile> configured_rtl(const Architecture& architecture);

/// Removes all that the tools and `package` hand on, so that none of it can be taken for a later build's.
void remove_products(const std::filesystem::path& folder);

}  // namespace systile::bitstreams
