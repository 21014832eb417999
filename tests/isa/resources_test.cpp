#include <gtest/gtest.h>
#include <systile/isa/parts.h>
#include <systile/isa/resources.h>

namespace systile {
namespace {

TEST(Resources, AreCountedAsYosysDoes) {
  // By scripts/synth/fit.py, with Yosys 0.69.
  const std::vector<std::pair<std::string, Resources>> synthesised{
      {R"({"extends": "pynq-z2"})", {31200, 178, 126, 0}},
  };
  for (const auto& [file, real] : synthesised) {
    SCOPED_TRACE(file);
    const Resources counted = estimate_resources(parse_architecture(file, "a.json"));
    EXPECT_EQ(counted.dsps, real.dsps);
    EXPECT_EQ(counted.block_rams, real.block_rams);
    EXPECT_EQ(counted.ultra_rams, real.ultra_rams);
    EXPECT_LE(100 * std::abs(counted.luts - real.luts), 8 * real.luts);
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
