#pragma once

// The records of an xclbin file, as XRT's xclbin.h lays them out. A table is a count and then its entries.

#include <array>
#include <cstdint>
#include <string_view>

namespace systile::driver::axlf {

inline constexpr std::string_view kMagic{"xclbin2\0", 8};
/// The sections that Systile adds are told from another tool's by these names.
inline constexpr std::string_view kArchitectureName = "systile.json";
inline constexpr std::string_view kOverlayName = "systile.dtbo";

enum class Kind : uint32_t {
  Bitstream = 0,
  KernelDescriptions = 2,
  /// Holds the overlay. XRT would apply an OVERLAY section again whenever a process opens the core.
  Firmware = 3,
  Banks = 6,
  Connections = 7,
  Cores = 8,
  Clocks = 11,
  UserMetadata = 16,
  GroupedBanks = 26,
  GroupedConnections = 27,
};

struct Header {
  std::array<char, 8> magic{};
  int32_t signature_length = -1;
  std::array<uint8_t, 284> reserved{};
  uint64_t unique_id = 0;
  uint64_t length = 0;
  std::array<uint64_t, 2> time_stamps{};
  uint16_t patch_version = 0;
  uint8_t major_version = 2;
  uint8_t minor_version = 1;
  uint16_t mode = 0;
  uint16_t actions = 0;
  std::array<char, 16> platform_id{};
  std::array<char, 64> platform{};
  std::array<char, 16> uuid{};
  std::array<char, 16> debug_file{};
  uint32_t sections = 0;
  uint32_t padding = 0;
};
static_assert(sizeof(Header) == 456);

/// Header::mode for files that only an emulator runs.
inline constexpr std::array<uint16_t, 3> kEmulationModes{4, 5, 6};

struct Section {
  Kind kind{};
  std::array<char, 16> name{};
  uint32_t padding = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
};
static_assert(sizeof(Section) == 40);

struct Bank {
  static constexpr uint8_t kDdr4 = 1;

  uint8_t type = kDdr4;
  uint8_t used = 1;
  std::array<uint8_t, 6> padding{};
  uint64_t kibibytes = 0;
  uint64_t address = 0;
  std::array<char, 16> tag{};
};
static_assert(sizeof(Bank) == 40);

struct Connection {
  int32_t argument = 0;
  int32_t core = 0;
  int32_t bank = 0;
};

struct Core {
  static constexpr uint32_t kKernel = 1;

  uint32_t type = kKernel;
  /// Zero is ap_ctrl_hs with no interrupt.
  uint32_t properties = 0;
  uint64_t address = 0;
  std::array<char, 64> name{};
};
static_assert(sizeof(Core) == 80);

struct Clock {
  static constexpr uint8_t kData = 1;

  uint16_t megahertz = 0;
  uint8_t type = kData;
  std::array<uint8_t, 5> padding{};
  std::array<char, 128> name{};
};
static_assert(sizeof(Clock) == 136);

}  // namespace systile::driver::axlf
