#pragma once

// The tables of an xclbin as v++ lays them out for an Alveo, written by offset from XRT's xclbin.h and not by
// the driver's own writer. There is no bitstream in it.

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace systile::test {

struct VitisXclbin {
  std::string kernel = "systile_top";
  /// Of four banks, those that each of the three pointers reaches.
  std::vector<std::vector<int32_t>> banks{{1, 2}, {2, 3}, {2}};
  uint16_t clock_mhz = 273;
  uint16_t mode = 1;
  char uuid = 'u';

  std::string bytes() const {
    const std::vector<std::pair<uint32_t, std::string>> sections{
        {6, memories()}, {8, cores()}, {7, connections()}, {11, clocks()}, {2, description()}};
    std::string file(456 + 40 * sections.size(), '\0');
    file.replace(0, 7, "xclbin2");
    for (size_t i = 0; i < sections.size(); ++i) {
      file.resize((file.size() + 7) / 8 * 8);
      put(file, 456 + 40 * i, sections[i].first);
      put<uint64_t>(file, 456 + 40 * i + 24, file.size());
      put<uint64_t>(file, 456 + 40 * i + 32, sections[i].second.size());
      file += sections[i].second;
    }
    put<int32_t>(file, 8, -1);
    put<uint64_t>(file, 304, file.size());
    put(file, 332, mode);
    file.replace(416, 16, 16, uuid);
    put<uint32_t>(file, 448, sections.size());
    return file;
  }

 private:
  template <typename T>
  static void put(std::string& bytes, size_t offset, T value) {
    bytes.resize(std::max(bytes.size(), offset + sizeof value));
    std::memcpy(&bytes[offset], &value, sizeof value);
  }

  static std::string memories() {
    std::string table(8 + 4 * 40, '\0');
    put<int32_t>(table, 0, 4);
    for (uint64_t bank = 0; bank < 4; ++bank) {
      put<uint16_t>(table, 8 + 40 * bank, 0x0106);  // HBM, used.
      put<uint64_t>(table, 16 + 40 * bank, 1 << 18);
      put<uint64_t>(table, 24 + 40 * bank, bank << 28);
      table.replace(32 + 40 * bank, 6, "HBM[" + std::to_string(bank) + "]");
    }
    return table;
  }

  /// A memory controller, and then the kernel.
  std::string cores() const {
    std::string table(8 + 2 * 80, '\0');
    const std::string name = kernel + ":" + kernel + "_1";
    put<int32_t>(table, 0, 2);
    put<uint32_t>(table, 8, 5);
    put<uint64_t>(table, 16, UINT64_MAX);
    put<uint32_t>(table, 88, 1);
    put<uint64_t>(table, 96, 0x1400000);
    return table.replace(104, name.size(), name);
  }

  std::string connections() const {
    std::string table(4, '\0');
    for (size_t argument = 0; argument < banks.size(); ++argument) {
      for (const int32_t bank : banks[argument]) {
        for (const int32_t field : {static_cast<int32_t>(argument), 1, bank}) put(table, table.size(), field);
      }
    }
    put<int32_t>(table, 0, table.size() / 12);
    return table;
  }

  /// The data clock, which drives ap_clk, and then the second kernel clock.
  std::string clocks() const {
    std::string table(2 + 2 * 136, '\0');
    put<int16_t>(table, 0, 2);
    put(table, 2, clock_mhz);
    put<uint8_t>(table, 4, 1);
    put<uint16_t>(table, 138, 500);
    put<uint8_t>(table, 140, 2);
    return table;
  }

  std::string description() const {
    std::string xml = R"(<project name="p"><platform><device><core><kernel name=")" + kernel +
                      R"("><port name="s_axi_control" mode="slave" range="0x1000" dataWidth="32"/>)";
    for (int id = 0; id < 3; ++id) {
      xml += R"(<arg name="a)" + std::to_string(id) + R"(" id=")" + std::to_string(id) + R"(" offset=")" +
             std::to_string(16 + 8 * id) + R"(" addressQualifier="1" size="0x8" hostSize="0x8"/>)";
    }
    return xml + "</kernel></core></device></platform></project>";
  }
};

}  // namespace systile::test
