#pragma once

// Finds and programs the boards behind the device "xrt"; docs/boards.md is their manual.

#include <systile/driver/devices.h>

namespace systile {

/// N for "xrt:N", 0 for "xrt", and nothing for any other name.
std::optional<unsigned> board_index(std::string_view device);

struct BoardStatus {
  /// Such as "xrt:0".
  std::string device;
  /// XRT's name for the board. It may be empty.
  std::string name;
  /// Read from the core. If there is none, `problem` says why and what to do.
  std::optional<Identity> identity{};
  /// As the xclbin states it.
  std::optional<double> clock_mhz{};
  std::string problem{};
};

/// Throws Error if there is no such board.
BoardStatus board_status(unsigned index);

struct BoardList {
  std::vector<BoardStatus> boards;
  /// With no boards: why, and what to do.
  std::string problem;
};

BoardList list_boards();

/// Checks the file, programs the board, reads the core's identity and keeps a copy of the file, which later
/// processes need to open the device. Throws Error.
BoardStatus flash_board(unsigned index, const std::filesystem::path& xclbin, const Notice& notice = {});

/// Opens the core that `flash_board` left there, or the one in the file that SYSTILE_XCLBIN names.
std::unique_ptr<Device> open_board(unsigned index);

}  // namespace systile
