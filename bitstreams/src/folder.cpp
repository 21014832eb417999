#include "folder.h"

#include <systile/isa/file.h>

namespace systile::bitstreams {

namespace fs = std::filesystem;

void require_own_folder(const fs::path& folder, std::string_view marker) {
  require(!folder.empty(), "the output folder's name is empty");
  std::error_code error;
  if (!fs::exists(folder, error)) return;
  require(fs::is_directory(folder, error), "{}: is a file; give a folder", folder.string());
  require(fs::is_empty(folder, error) || fs::exists(folder / marker, error),
          "{}: holds other files; give a new or empty folder", folder.string());
}

bool holds(const fs::path& folder, const std::vector<SourceFile>& files) {
  return std::all_of(files.begin(), files.end(), [&](const SourceFile& file) {
    std::error_code missing;
    return fs::file_size(folder / file.name, missing) == file.text.size() &&
           read_file(folder / file.name, std::ssize(file.text)) == file.text;
  });
}

void write_files(const fs::path& folder, const std::vector<SourceFile>& files) {
  for (const SourceFile& file : files) {
    const fs::path path = folder / file.name;
    std::error_code error;
    fs::create_directories(path.parent_path(), error);
    require(!error, "{}: cannot make the folder: {}", path.parent_path().string(), error.message());
    write_file_atomically(path, file.text);
  }
}

void remove_products(const fs::path& folder) {
  for (const char* name : {"systile.xclbin", "bitstream.json", "clock_mhz.txt", "systile.bit", "systile.dtbo",
                           "linked.xclbin", "systile_top.xo"}) {
    std::error_code error;
    fs::remove(folder / name, error);
    require(!error, "{}: cannot remove it: {}", (folder / name).string(), error.message());
  }
}

}  // namespace systile::bitstreams
