// What the devices refuse of version 2: illegal modes and rows out of range; and on `ref`, races and reads of
// the unwritten.

#include <systile/driver/devices.h>
#include <systile/isa/arithmetic.h>

#include "support/architectures.h"
#include "support/refusal.h"

namespace systile::test {
namespace {

using isa::OffsetUse;
using isa::Reduction;
using isa::ResultMode;
using isa::Statistic;
using isa::TapMode;
using isa::Vector;
using testing::HasSubstr;
using Change = std::function<void(Vector&)>;

constexpr const char* kAccepted = "no error";

Vector copy_with(const Change& change) {
  Vector v{.taps = TapMode::Scalar, .output = {64}, .window = {}, .second = {}};
  change(v);
  return v;
}

std::string verdict(const std::vector<isa::Instruction>& program, const Architecture& a,
                    const RefOptions& options, const std::string& device = "ref") {
  std::vector<std::byte> variables(1024);
  return refusal_of(
      [&] { run_code(*open_device(device, a, {.ref = options}), isa::encode(program), {}, variables); });
}

/// The plain loops, the fast ones and the RTL must say the same.
std::string fault(const isa::Action& action, const Architecture& a = int8_square()) {
  std::string plain = verdict({{action}}, a, {.check_races = false, .loops = RefLoops::Plain});
  const std::string fast = verdict({{action}}, a, {.check_races = false});
  EXPECT_EQ(plain.substr(0, plain.find(':')), fast.substr(0, fast.find(':')));
  const std::string rtl = verdict({{action}}, a, {}, "rtl");
  for (const char* word : {kAccepted, "IllegalInstruction", "ChipRange"}) {
    EXPECT_EQ(rtl.find(word) == std::string::npos, plain.find(word) == std::string::npos)
        << isa::disassemble({action}) << " on the RTL: " << rtl;
  }
  return plain;
}

/// After activations 0 to 15, weight rows 0 to 4 and parameter rows 0 to 127 have been loaded.
std::string race(std::vector<isa::Instruction> program) {
  using isa::ChipMemory;
  program.insert(program.begin(), {{isa::Load{.transfer = {0, 0, 16}}},
                                   {isa::Load{.memory = ChipMemory::Weights, .transfer = {0, 0, 40}}},
                                   {isa::Load{.memory = ChipMemory::Parameters, .transfer = {0, 0, 1024}}},
                                   {isa::Wait{isa::Engine::Matrix}, {3}},
                                   {isa::Wait{isa::Engine::Vector}, {3}}});
  return verdict(program, int8_square(), {});
}

std::vector<Change> new_modes() {
  return {[](Vector& v) { v.taps = TapMode::Square; },
          [](Vector& v) { v.wide_input = true; },
          [](Vector& v) { v.wide_second = v.use_second = true; },
          [](Vector& v) { v.wide_output = true; },
          [](Vector& v) { v.shares_parameters = true; },
          [](Vector& v) { v.counts_far = true; },
          [](Vector& v) { v.reduces = Reduction::Totals; },
          [](Vector& v) { v.uses_offset = OffsetUse::Input; },
          [](Vector& v) { v.uses_scale = true; }};
}

TEST(Version2, IsIllegalOnAnInt16Core) {
  std::vector<isa::Action> actions{isa::Matrix{.window = {}, .wide = true},
                                   isa::Matrix{.window = {.channels = 8}, .packed = true},
                                   isa::Matrix{.window = {}, .plane_step = 1},
                                   copy_with([](Vector& v) { v.result = ResultMode::None; }),
                                   copy_with([](Vector& v) { v.result = ResultMode::Weights; }),
                                   copy_with([](Vector& v) { v.keeps = Statistic::Mean; }),
                                   copy_with([](Vector& v) { v.gain_shift = -1; })};
  for (const Change& mode : new_modes()) actions.emplace_back(copy_with(mode));
  for (const isa::Action& action : actions) {
    EXPECT_EQ(fault(action), kAccepted);
    EXPECT_THAT(fault(action, int16_square()), HasSubstr("IllegalInstruction")) << isa::disassemble({action});
  }
}

TEST(Version2, IsIllegalWithARawFlooredOrTransposedResult) {
  for (const ResultMode result :
       {ResultMode::Raw, ResultMode::FloorFloat, ResultMode::FloorHalf, ResultMode::Transpose}) {
    for (const Change& mode : new_modes()) {
      Vector v = copy_with(mode);
      v.result = result;
      EXPECT_THAT(fault(v), HasSubstr("IllegalInstruction")) << isa::disassemble({v});
    }
  }
}

TEST(Version2, HasModesThatNeedOrExcludeOthers) {
  const Vector wide =
      copy_with([](Vector& v) { v.wide_input = v.wide_second = v.use_second = v.wide_output = true; });
  const Vector offset = copy_with([](Vector& v) {
    v.reduces = Reduction::Elements;
    v.uses_scale = true;
  });
  const Vector scale = copy_with([](Vector& v) {
    v.reduces = Reduction::Largest;
    v.keeps = Statistic::ReciprocalRoot;
    v.uses_offset = OffsetUse::Output;
  });
  const Vector lane = copy_with([](Vector& v) {
    v.taps = TapMode::Lane;
    v.uses_scale = true;
    v.uses_offset = OffsetUse::Input;
  });
  const std::vector<std::pair<Vector, Change>> cases{
      {wide, [](Vector& v) { v.taps = TapMode::None; }},
      {wide, [](Vector& v) { v.use_second = false; }},
      {wide, [](Vector& v) { v.result = ResultMode::None; }},
      {wide, [](Vector& v) { v.result = ResultMode::Weights; }},
      {offset, [](Vector& v) { v.result = ResultMode::None; }},
      {offset, [](Vector& v) { v.result = ResultMode::Weights; }},
      {offset, [](Vector& v) { v.uses_offset = OffsetUse::Input; }},
      {offset, [](Vector& v) { v.keeps = Statistic::Reciprocal; }},
      {scale, [](Vector& v) { v.uses_scale = true; }},
      {scale, [](Vector& v) { v.keeps = Statistic::Mean; }},
      {lane, [](Vector& v) { v.result = ResultMode::Table; }},
      {lane, [](Vector& v) { v.uses_offset = OffsetUse::Output; }}};
  for (auto [v, change] : cases) {
    EXPECT_EQ(fault(v), kAccepted);
    change(v);
    EXPECT_THAT(fault(v), HasSubstr("IllegalInstruction")) << isa::disassemble({v});
  }
  EXPECT_THAT(fault(isa::Matrix{.window = {.channels = 12}, .packed = true}),
              HasSubstr("IllegalInstruction"));
}

TEST(Version2, StaysInsideTheChip) {
  const Architecture a = int8_square();
  const auto cases = [&](int64_t excess) {
    const int64_t last = a.activation_elements() - 1 + excess;
    const auto with_rows = [&](const Change& mode) {
      Vector v = copy_with(mode);
      v.window.columns = 2;
      v.statistic_row = isa::kStatisticRows - 2 + excess;
      return v;
    };
    const auto with_planes = [&](const Change& mode) {
      Vector v = copy_with(mode);
      v.input_plane_step = v.second_plane_step = last;
      v.output_plane_step = -64 - excess;
      return v;
    };
    const auto weights_at = [](int64_t address) {
      return Vector{.result = ResultMode::Weights, .output = {address}, .window = {}, .second = {}};
    };
    return std::vector<isa::Action>{isa::Matrix{.window = {}, .wide = true, .plane_step = last},
                                    isa::Matrix{.weight_row = a.weight_rows - 10 + excess,
                                                .groups = 2,
                                                .window = {.channels = 8},
                                                .packed = true},
                                    with_rows([](Vector& v) { v.reduces = Reduction::Totals; }),
                                    with_rows([](Vector& v) { v.uses_offset = OffsetUse::Output; }),
                                    with_rows([](Vector& v) { v.uses_scale = true; }),
                                    with_planes([](Vector& v) { v.wide_input = true; }),
                                    with_planes([](Vector& v) { v.wide_second = v.use_second = true; }),
                                    with_planes([](Vector& v) { v.wide_output = true; }),
                                    weights_at(excess),
                                    weights_at((a.weight_rows - 1 + excess) * a.columns),
                                    Vector{.parameter_row = a.parameter_rows - 7 + excess,
                                           .output = {},
                                           .window = {.channels = 100},
                                           .second = {},
                                           .shares_parameters = true}};
  };
  for (const isa::Action& action : cases(0)) EXPECT_EQ(fault(action), kAccepted);
  for (const isa::Action& action : cases(1))
    EXPECT_THAT(fault(action), HasSubstr("ChipRange")) << isa::disassemble({action});
}

TEST(Version2, ReadsOnlyWhatHasBeenWritten) {
  const auto cases = [](int64_t excess) {
    const Vector keep_offset = copy_with([](Vector& v) { v.reduces = Reduction::Totals; });
    Vector keep_scale = keep_offset;
    keep_scale.keeps = Statistic::Reciprocal;
    const auto with_planes = [&](const Change& mode) {
      Vector v = copy_with(mode);
      v.input_plane_step = v.second_plane_step = v.output_plane_step = 15 + excess;
      return isa::Instruction{v};
    };
    return std::vector<std::pair<std::vector<isa::Instruction>, std::string>>{
        {{{isa::Matrix{.window = {}, .wide = true, .plane_step = 15 + excess}}}, "activation 16"},
        {{{isa::Matrix{.weight_row = excess, .window = {.channels = 8}, .packed = true}}}, "weight row 5"},
        {{with_planes([](Vector& v) { v.wide_input = true; })}, "activation 16"},
        {{with_planes([](Vector& v) { v.wide_second = v.use_second = true; })}, "activation 16"},
        {{{isa::Table{0, 0, 1024 - excess}}, with_planes([](Vector& v) {
            v.result = ResultMode::Table;
            v.wide_output = true;
          })},
         "table entry 1023"},
        {{{excess == 0 ? keep_offset : keep_scale},
          {copy_with([](Vector& v) { v.uses_offset = OffsetUse::Input; })}},
         "the offset of statistic row 0"},
        {{{excess == 0 ? keep_scale : keep_offset}, {copy_with([](Vector& v) { v.uses_scale = true; })}},
         "the scale of statistic row 0"}};
  };
  for (const auto& [program, what] : cases(0)) EXPECT_EQ(race(program), kAccepted) << what;
  for (const auto& [program, what] : cases(1))
    EXPECT_THAT(race(program), HasSubstr("reads " + what + ", which nothing has written"));
}

TEST(Version2, NeedsTokensForLowBytesAndForTheLanesWeights) {
  const Vector weights{.result = ResultMode::Weights, .output = {}, .window = {}, .second = {}};
  EXPECT_EQ(race({{weights}, {isa::Matrix{}, {0, 0, 1}}}), kAccepted);
  EXPECT_THAT(race({{weights}, {isa::Matrix{}}}), HasSubstr("reads weight row 0, which"));
  EXPECT_THAT(race({{isa::Matrix{}}, {weights}}), HasSubstr("writes weight row 0, which"));
  Vector wide{
      .output = {64}, .window = {.channels = 2}, .second = {}, .wide_output = true, .output_plane_step = -64};
  EXPECT_EQ(race({{wide}, {isa::Matrix{}, {0, 0, 1}}}), kAccepted);
  EXPECT_THAT(race({{wide}, {isa::Matrix{}}}), HasSubstr("reads activation 0, which"));
  wide.output_plane_step = 1;
  EXPECT_THAT(race({{wide}}), HasSubstr("writes activation 65, which it has itself written"));
}

}  // namespace
}  // namespace systile::test
