// Opens, describes and programs the boards behind bridges.

#include <systile/driver/bridge.h>
#include <systile/isa/file.h>

#include <cmath>
#include <sstream>

#include <systile/driver/process.h>
#include <systile/isa/versions.h>
#include "bridge_card.h"
#include "identity.h"

namespace systile {
namespace {

namespace fs = std::filesystem;
namespace bridge = driver::bridge;

constexpr int64_t kMaxListBytes = 1 << 16;

fs::path list_path() { return cache_folder() / "boards" / "bridges.txt"; }

void remember(const std::string& device) {
  std::string lines = device + '\n';
  for (const std::string& other : flashed_bridges()) lines += other != device ? other + '\n' : "";
  std::error_code ignored;  // The write then says what is wrong.
  fs::create_directories(list_path().parent_path(), ignored);
  write_file_atomically(list_path(), lines);
}

void program(const fs::path& bitstream, const std::string& board, const FlashOptions& options) {
  require(driver::find_program("openFPGALoader").has_value(),
          "openFPGALoader is not on PATH; install it (Debian and Ubuntu: apt-get install openfpgaloader)");
  if (options.notice) options.notice("programming the FPGA with openFPGALoader");
  const driver::ProcessResult result = driver::run_process(
      {"openFPGALoader", options.cable.empty() ? "--board=" + board : "--cable=" + options.cable,
       "--file-type=bit", fs::absolute(bitstream)});
  const std::string said = result.output.substr(0, result.output.find_last_not_of("\r\n") + 1);
  require(result.succeeded,
          "openFPGALoader failed: {}; check the board's USB cable and your right to use it, and for an "
          "ECPIX-5 of "
          "revision 3 give --cable ft4232",
          said.substr(said.find_last_of("\r\n") + 1));
}

}  // namespace

bool is_bridge(std::string_view device) {
  const std::string_view kind = device.substr(0, device.find(':'));
  return kind == "serial" || kind == "udp";
}

std::unique_ptr<Device> open_bridge(const std::string& device, const UploadProgress& progress) {
  return driver::drive(bridge::open_card(device, progress), device);
}

BoardStatus bridge_status(const std::string& device) {
  BoardStatus status{.device = device, .name = ""};
  try {
    const std::unique_ptr<bridge::Bus> bus = bridge::connect(device);
    status.clock_mhz = bus->read(bridge::kClockHzAddress) / 1e6;
    status.identity =
        driver::read_identity([&](uint32_t offset) { return bus->read(bridge::kCoreBase + offset); });
  } catch (const Error& error) {
    status.problem = error.what();
  }
  return status;
}

std::vector<std::string> flashed_bridges() {
  std::istringstream lines(first_bytes(list_path(), kMaxListBytes));
  std::vector<std::string> devices;
  for (std::string device; std::getline(lines, device);) {
    std::error_code ignored;
    const bool is_gone =
        device.starts_with("serial:") && !fs::exists(device.substr(device.find(':') + 1), ignored);
    if (is_bridge(device) && !is_gone) devices.push_back(device);
  }
  return devices;
}

BoardStatus flash_bridge(const std::string& device, const fs::path& bitstream, const FlashOptions& options) {
  const driver::BitstreamLabel label = driver::read_label(bitstream);
  try {
    bridge::open_link(device);  // A port that is misspelt or in use stops this before the FPGA is touched.
  } catch (const Error& error) {
    fail("{}: {}", device, error.what());
  }
  program(bitstream, label.board, options);
  BoardStatus status = bridge_status(device);
  require(status.identity.has_value(), "the FPGA is programmed, but on {}, {}", device, status.problem);
  require(is_built_from(label.architecture, *status.identity) &&
              std::abs(status.clock_mhz.value_or(0) - label.architecture.clock_mhz) < 1e-3,
          "{} holds another core than {} does; it may be the port of another board", device,
          bitstream.string());
  remember(device);
  return status;
}

}  // namespace systile
