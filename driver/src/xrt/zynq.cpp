#include "zynq.h"

#include <systile/isa/file.h>
#include <systile/isa/spelling.h>

#include <fstream>

#include "rtl/process.h"

namespace systile::driver {
namespace {

namespace fs = std::filesystem;

/// The overlay's firmware-name property repeats the first of these.
constexpr std::string_view kImageFile = "systile.bit.bin";
constexpr std::string_view kOverlayFile = "systile.dtbo";
constexpr std::string_view kShellDescription = "{\"shell_type\": \"XRT_FLAT\", \"num_slots\": \"1\"}\n";

fs::path system_path(std::string_view relative) {
  const char* root = std::getenv("SYSTILE_BOARD_ROOT");
  return fs::path(root != nullptr && *root != '\0' ? root : "/") / relative;
}

fs::path application_folder() { return system_path("lib/firmware/xilinx/systile"); }

std::string first_line(const fs::path& path) {
  std::ifstream in(path);
  std::string line;
  std::getline(in, line);
  return line;
}

void require_done(const std::error_code& error, const fs::path& path) {
  require(!error, "{}: cannot change it: {}; run 'systile flash' as root", path.string(), error.message());
}

void install(const fs::path& folder, const Xclbin& xclbin) {
  write_file_atomically(folder / kImageFile, fabric_image(xclbin.bitstream));
  write_file_atomically(folder / kOverlayFile, xclbin.overlay);
}

/// On a Kria a daemon owns the fabric, and boots with a design of its own loaded.
void load_with_xmutil(const fs::path& xmutil, const Xclbin& xclbin) {
  install(application_folder(), xclbin);
  write_file_atomically(application_folder() / "shell.json", kShellDescription);
  run_process({xmutil, "unloadapp"});  // Fails if nothing is loaded.
  const ProcessResult loading = run_process({xmutil, "loadapp", "systile"});
  // Some versions report a failure only in their text.
  const std::string text = lower_case(loading.output);
  require(loading.succeeded && text.find("error") == text.npos && text.find("slot -1") == text.npos,
          "'xmutil loadapp systile' failed: {}; 'dmesg' may say why", loading.output);
}

void load_with_configfs(const Xclbin& xclbin) {
  const fs::path overlays = system_path("sys/kernel/config/device-tree/overlays");
  std::error_code error;
  require(fs::is_directory(overlays, error),
          "{}: is missing, so no overlay can be applied; mount configfs there, on a kernel with "
          "CONFIG_OF_CONFIGFS",
          overlays.string());
  install(system_path("lib/firmware"), xclbin);
  const fs::path entry = overlays / "systile";
  fs::remove(entry, error);
  require_done(error, entry);
  fs::create_directory(entry, error);
  require_done(error, entry);
  std::ofstream(entry / "path") << kOverlayFile;
  // The write succeeds either way, and the kernel forgets the path if it could not apply the overlay.
  require(first_line(entry / "path") == kOverlayFile,
          "the kernel refused the overlay; check that the xclbin was built for this board and that {} holds "
          "no other "
          "design, and see 'dmesg'",
          overlays.string());
}

}  // namespace

fs::path installed_xclbin() { return application_folder() / "systile.xclbin"; }

void program_zynq(const Xclbin& xclbin, const Notice& notice) {
  const fs::path state = system_path("sys/class/fpga_manager/fpga0/state");
  std::error_code error;
  require(
      fs::exists(state, error),
      "the xclbin is for a Zynq, and this computer has no FPGA manager; run 'systile flash' on the board");
  fs::create_directories(application_folder(), error);
  require_done(error, application_folder());
  // If programming fails, no later run may take the old design to be there: reading an empty fabric hangs a
  // Zynq.
  fs::remove(installed_xclbin(), error);
  require_done(error, installed_xclbin());

  const std::optional<fs::path> xmutil = find_program("xmutil");
  if (notice)
    notice(xmutil ? "programming the fabric with xmutil" : "programming the fabric with an overlay");
  xmutil ? load_with_xmutil(*xmutil, xclbin) : load_with_configfs(xclbin);
  const std::string reached = first_line(state);
  require(reached == "operating",
          "the FPGA manager's state is '{}', not 'operating'; check that the xclbin was built for this "
          "board, and see "
          "'dmesg'",
          reached);
  write_file_atomically(installed_xclbin(), xclbin.bytes);
}

}  // namespace systile::driver
