#include <gtest/gtest.h>
#include <systile/isa/parts.h>
#include <systile/isa/resources.h>

namespace systile {
namespace {

TEST(Resources, AreCountedAsYosysDoes) {
  // By scripts/synth/fit.py, with Yosys 0.69. The estimate was not fitted to the last six.
  const std::vector<std::pair<std::string, Resources>> synthesised{
      {R"({"extends": "pynq-z2"})", {31200, 178, 126, 0}},
      {R"({"extends": "ultra96"})", {36322, 352, 189, 0}},
      {R"({"extends": "zcu104"})", {57487, 1216, 91.5, 79}},
      {R"({"extends": "kv260"})", {86589, 1218, 109.5, 56}},
      {R"({"extends": "kv260-2x"})", {93445, 1218, 109.5, 56}},
      {R"({"extends": "u50"})", {102162, 2242, 173.5, 157}},
      {R"({"extends": "pynq-z2", "rows": 8, "columns": 4, "weight_rows": 4096, "activation_banks": 2,
           "vector_taps": 1, "part": {"name": "XC7Z010"}})",
       {14656, 26, 48.5, 0}},
      {R"({"extends": "pynq-z2", "rows": 4, "columns": 8, "format": "int16", "weight_rows": 2048,
           "activation_banks": 3, "activation_bank_bytes": 32768})",
       {21157, 80, 57.5, 0}},
      {R"({"extends": "pynq-z2", "rows": 16, "columns": 8, "weight_rows": 1024, "activation_banks": 3,
           "activation_bank_bytes": 8192, "accumulator_rows": 1024})",
       {21621, 90, 41, 0}},
      {R"({"extends": "ultra96", "rows": 16, "columns": 32, "format": "int8", "weight_rows": 2048,
           "activation_banks": 4, "activation_bank_bytes": 65536, "vector_taps": 1})",
       {42006, 322, 136.5, 0}},
      {R"({"extends": "kv260", "rows": 8, "columns": 16, "weight_rows": 8192, "activation_banks": 3,
           "activation_bank_bytes": 131072})",
       {30824, 114, 32, 16}},
      {R"({"extends": "ultra96", "rows": 8, "columns": 4, "weight_rows": 16384, "activation_banks": 4,
           "activation_bank_bytes": 131072, "vector_taps": 1})",
       {15717, 48, 175, 0}},
  };
  for (const auto& [file, real] : synthesised) {
    SCOPED_TRACE(file);
    const Resources counted = estimate_resources(parse_architecture(file, "a.json"));
    EXPECT_EQ(counted.dsps, real.dsps);
    EXPECT_EQ(counted.block_rams, real.block_rams);
    EXPECT_EQ(counted.ultra_rams, real.ultra_rams);
    EXPECT_LE(100 * std::abs(counted.luts - real.luts), 7 * real.luts);
  }
}

TEST(Parts, AreThoseOfThePresetsWhichFitThem) {
  for (const std::string& name : preset_names()) {
    const Architecture preset = load_architecture(name);
    Part known = part_or_board(preset.part.name).part;
    known.name = preset.part.name;  // which may have a speed grade
    EXPECT_EQ(known, preset.part) << name;
    EXPECT_EQ(shortfall(preset), "") << name;
  }
}

TEST(Parts, BringTheirSizesUnlessAFileGivesThem) {
  const Architecture a = parse_architecture(
      R"({"extends": "pynq-z2", "part": {"name": "xc7z010clg400-1", "dsps": 70}})", "a.json");
  EXPECT_EQ(a.part, (Part{"xc7z010clg400-1", "xc7", 17600, 70, 60, 0}));
}

}  // namespace
}  // namespace systile
