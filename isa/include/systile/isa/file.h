#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace systile {

/// The whole file. Throws Error, naming it, if it is missing, a folder, larger than `max_bytes`, or a Git LFS
/// pointer.
std::string read_file(const std::filesystem::path& path, int64_t max_bytes);

/// Replaces the file in one step: a reader sees the old contents or the new. After an Error, such as a full
/// disk, nothing has changed. The folder must exist.
void write_file_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace systile
