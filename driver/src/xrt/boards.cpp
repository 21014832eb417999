#include <systile/driver/boards.h>
#include <systile/driver/selftest.h>
#include <systile/isa/file.h>
#include <systile/isa/versions.h>

#include <charconv>

#include "plugin_loader.h"
#include "xrt_card.h"
#include "zynq.h"

namespace systile {
namespace {

namespace fs = std::filesystem;
using driver::Xclbin;
using Board = std::shared_ptr<xrt_api::Board>;

constexpr unsigned kMaxBoards = 256;
constexpr std::chrono::milliseconds kClockTiming{50};

std::string device_name(unsigned index) { return fmt::format("xrt:{}", index); }

fs::path remembered_xclbin(unsigned index) {
  return cache_folder() / "boards" / fmt::format("{}.xclbin", index);
}

std::string loaded_uuid(const Board& board, unsigned index) {
  try {
    return board->loaded_uuid();
  } catch (const std::exception& error) {
    fail("{} does not say what it holds (XRT says: {}); name its xclbin in SYSTILE_XCLBIN",
         device_name(index), error.what());
  }
}

/// XRT needs the file again in each process. Any other would program the board behind its user's back.
Xclbin held_xclbin(const Board& board, unsigned index) {
  const std::string uuid = loaded_uuid(board, index);
  const auto matching = [&](const fs::path& path) -> std::optional<Xclbin> {
    std::error_code ignored;
    if (!fs::exists(path, ignored)) return std::nullopt;
    Xclbin xclbin = driver::read_xclbin(path);
    return xclbin.uuid == uuid ? std::optional(std::move(xclbin)) : std::nullopt;
  };
  if (auto xclbin = matching(driver::installed_xclbin())) return std::move(*xclbin);
  if (auto xclbin = matching(remembered_xclbin(index))) return std::move(*xclbin);
  fail("{} {}; program it with 'systile flash FILE.xclbin', or name the file in SYSTILE_XCLBIN",
       device_name(index),
       uuid == std::string(uuid.size(), '\0') ? "holds no design" : "holds a design that you did not flash");
}

std::unique_ptr<Device> open_core(const Board& board, const Xclbin& xclbin, unsigned index) {
  return driver::drive(driver::open_xrt_card(board, xclbin, device_name(index)), device_name(index));
}

Board open_programmed_zynq() {
  try {
    return driver::open_xrt_board(0);
  } catch (const Error& error) {
    fail("the fabric is programmed, but {}; see 'systile doctor' and 'dmesg'", error.what());
  }
}

/// A Zynq's clock comes from its processor, where other software may have changed it behind Linux's back.
void require_safe_clock(Device& core, double stated_mhz) {
  const double measured_mhz = measure_device(core, kClockTiming).value_or(DeviceSpeed{}).clock_mhz;
  const std::string failure = clock_failure(measured_mhz, stated_mhz);
  require(failure.empty(), "the fabric is programmed, but {}", failure);
}

void remember(const Xclbin& xclbin, unsigned index) {
  const fs::path path = remembered_xclbin(index);
  std::error_code ignored;  // The write then says what is wrong.
  fs::create_directories(path.parent_path(), ignored);
  write_file_atomically(path, xclbin.bytes);
}

}  // namespace

std::optional<unsigned> board_index(std::string_view device) {
  if (device == "xrt") return 0;
  if (!device.starts_with("xrt:")) return std::nullopt;
  unsigned index = 0;
  const auto [end, error] = std::from_chars(device.begin() + 4, device.end(), index);
  return error == std::errc() && end == device.end() && index < kMaxBoards ? std::optional(index)
                                                                           : std::nullopt;
}

BoardStatus board_status(unsigned index) {
  const Board board = driver::open_xrt_board(index);
  BoardStatus status{device_name(index), board->name()};
  try {
    const Xclbin xclbin = held_xclbin(board, index);
    status.clock_mhz = xclbin.clock_mhz;
    status.identity = open_core(board, xclbin, index)->identity();
  } catch (const Error& error) {
    status.problem = error.what();
  }
  return status;
}

BoardList list_boards() {
  BoardList list;
  // XRT's own count leaves out some kinds of board.
  for (unsigned index = 0; index < kMaxBoards; ++index) {
    try {
      list.boards.push_back(board_status(index));
    } catch (const Error& error) {
      if (index == 0) list.problem = error.what();
      break;
    }
  }
  return list;
}

BoardStatus flash_board(unsigned index, const fs::path& path, const Notice& notice) {
  const Xclbin xclbin = driver::read_xclbin(path);
  driver::require_xrt();
  const bool has_overlay = !xclbin.overlay.empty();
  require(!has_overlay || index == 0, "{}: is for a Zynq, whose only device is xrt:0", path.string());
  if (has_overlay) driver::program_zynq(xclbin, notice);
  const Board board = has_overlay ? open_programmed_zynq() : driver::open_xrt_board(index);
  const std::unique_ptr<Device> core = open_core(board, xclbin, index);
  const Identity identity = core->identity();
  if (xclbin.architecture) {
    require(
        is_built_from(*xclbin.architecture, identity),
        "{}: describes another core than the one that {} now holds, so the fabric was not programmed with it",
        path.string(), device_name(index));
  }
  if (has_overlay && xclbin.clock_mhz) require_safe_clock(*core, *xclbin.clock_mhz);
  // A run opens the device only with this copy, so it cannot use a design that failed these checks.
  has_overlay ? write_file_atomically(driver::installed_xclbin(), xclbin.bytes) : remember(xclbin, index);
  return {device_name(index), board->name(), identity, xclbin.clock_mhz};
}

std::unique_ptr<Device> open_board(unsigned index) {
  const char* named = std::getenv("SYSTILE_XCLBIN");
  const Board board = driver::open_xrt_board(index);
  return open_core(
      board, named != nullptr && *named != '\0' ? driver::read_xclbin(named) : held_xclbin(board, index),
      index);
}

}  // namespace systile
