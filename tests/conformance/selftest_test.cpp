#include <gtest/gtest.h>
#include <systile/driver/devices.h>
#include <systile/driver/selftest.h>

#include "support/architectures.h"
#include "support/miswired.h"

namespace systile::test {
namespace {

template <typename Action>
std::string failures(const Architecture& architecture, const std::function<void(Action&)>& change,
                     int64_t version = 1) {
  Miswired device(architecture, version, [&](isa::Action& action) {
    if (auto* chosen = std::get_if<Action>(&action)) change(*chosen);
  });
  std::string names;
  for (const SelfTestCheck& check : check_device(device))
    names += check.failure.empty() ? "" : check.name + ";";
  return names;
}

TEST(SelfTest, ItsProgramsAreLegalOnEveryPresetAndAtTheLimits) {
  std::vector<Architecture> architectures = small_architectures();
  for (const std::string& preset : preset_names()) architectures.push_back(load_architecture(preset));
  for (const NumberFormat format : {NumberFormat::Int8, NumberFormat::Int16}) {
    for (const int64_t side : {4, 64}) {
      Architecture least = small_architecture("least", side, side, format, 25, 64, 1);
      least.activation_bank_bytes = 1024 * least.element_bytes();
      least.weight_rows = 256;
      least.accumulator_rows = 16;
      architectures.push_back(least);
    }
  }
  for (const Architecture& architecture : architectures) {
    for (const SelfTestCheck& check : check_device(*open_device("ref", architecture)))
      EXPECT_EQ(check.failure, "") << architecture.name << ": " << check.name;
  }
}

TEST(SelfTest, EachCheckFindsAFaultInItsOwnPart) {
  using isa::ResultMode, isa::TapMode, isa::Vector;
  for (const Architecture& a : {int8_square(), int16_square()}) {
    EXPECT_EQ(failures<isa::Load>(
                  a, [](auto& load) { load.transfer.length -= load.transfer.length > 8000 ? 8 : 0; }),
              "activation memory;");
    EXPECT_EQ(failures<isa::Load>(a, [](auto& load) { load.transfer.dram_plane_step += 1; }),
              "strided transfers;");
    EXPECT_EQ(failures<isa::Matrix>(a, [](auto& matrix) { matrix.weight_row %= 256; }), "matrix products;");
    EXPECT_EQ(failures<isa::Table>(a, [](auto& table) { table.first_entry = 1; }), "lookup table;");
    EXPECT_EQ(failures<Vector>(a, [](Vector& v) { v.window.padded = false; }), "windows;");
    for (const TapMode mode : {TapMode::Max, TapMode::Lane, TapMode::Depthwise, TapMode::Product}) {
      EXPECT_EQ(failures<Vector>(a, [&](Vector& v) { v.window.tap_y_step += v.taps == mode ? 1 : 0; }),
                "windows;");
    }
    for (const ResultMode mode : {ResultMode::FloorFloat, ResultMode::FloorHalf, ResultMode::Transpose}) {
      EXPECT_EQ(
          failures<Vector>(a, [&](Vector& v) { v.result = v.result == mode ? ResultMode::Level : v.result; }),
          "floor and transpose;");
    }
  }
}

TEST(SelfTest, ChecksVersion2OnlyOnACoreThatHasIt) {
  for (const int64_t version : {1, 2}) {
    Miswired int8(int8_square(), version);
    EXPECT_EQ(check_device(int8).size(), version == 1 ? 6U : 9U);
    Miswired int16(int16_square(), version);
    EXPECT_EQ(check_device(int16).size(), 6U);
  }
}

TEST(SelfTest, EachCheckOfVersion2FindsAFaultInItsOwnPart) {
  using isa::Matrix, isa::Vector;
  const Architecture a = int8_square();
  EXPECT_EQ(failures<Matrix>(
                a, [](Matrix& m) { m.wide = false; }, 2),
            "wide elements;");
  EXPECT_EQ(failures<Vector>(
                a, [](Vector& v) { ++v.second_plane_step; }, 2),
            "wide elements;");
  EXPECT_EQ(failures<Vector>(
                a, [](Vector& v) { ++v.table_shift; }, 2),
            "wide elements;");
  for (const auto keeps : {isa::Statistic::Offset, isa::Statistic::Mean, isa::Statistic::Reciprocal,
                           isa::Statistic::ReciprocalRoot}) {
    const auto forget = [&](Vector& v) { v.reduces = v.keeps == keeps ? isa::Reduction::None : v.reduces; };
    EXPECT_EQ(failures<Vector>(a, forget, 2), "row statistics;");
  }
  EXPECT_EQ(failures<Matrix>(
                a, [](Matrix& m) { m.packed = false; }, 2),
            "packed and written weights;");
  EXPECT_EQ(failures<Vector>(
                a, [](Vector& v) { v.weight += v.result == isa::ResultMode::Weights ? 1 : 0; }, 2),
            "packed and written weights;");
}

}  // namespace
}  // namespace systile::test
