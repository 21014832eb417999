#include "installed.h"

#include <dlfcn.h>

#include <vector>

/// The CMake package defines this in each program that links it (see cmake/package/library_folder.cpp.in).
extern "C" __attribute__((weak)) const char* systile_library_folder();

namespace systile::driver {
namespace {

namespace fs = std::filesystem;

constexpr char kFolder[] = "lib/systile";

std::vector<fs::path> installed_folders() {
  std::vector<fs::path> folders;
  std::error_code error;
  const fs::path program = fs::read_symlink("/proc/self/exe", error);
  if (!error) folders.push_back(program.parent_path().parent_path() / kFolder);
  // The driver may be inside a shared library, such as the Python module.
  if (Dl_info library{}; dladdr(kFolder, &library) != 0 && library.dli_fname[0] == '/')
    folders.push_back(fs::path(library.dli_fname).parent_path() / kFolder);
  if (systile_library_folder != nullptr) folders.emplace_back(systile_library_folder());
  return folders;
}

}  // namespace

std::optional<fs::path> find_installed(std::string_view name) {
  for (const fs::path& folder : installed_folders()) {
    std::error_code ignored;
    if (fs::is_regular_file(folder / name, ignored)) return folder / name;
  }
  return std::nullopt;
}

}  // namespace systile::driver
