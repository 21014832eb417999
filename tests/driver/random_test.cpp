// Random programs: ref's fast loops against its plain ones, and the RTL against ref.
// SYSTILE_RANDOM_ARCH names one more preset or file to test on.

#include <gtest/gtest.h>
#include <systile/driver/devices.h>

#include "support/random_check.h"

namespace systile::test {
namespace {

constexpr int64_t kSteps = 40;

/// On a difference, shows the end of the shortest beginning of the program that has one.
testing::AssertionResult agree(const Architecture& architecture, int64_t seed, Device& expected,
                               Device& actual, int64_t guard = 0) {
  const std::string whole = difference(random_program(architecture, seed, kSteps), expected, actual, guard);
  if (whole.empty()) return testing::AssertionSuccess();
  auto failure = testing::AssertionFailure() << "seed " << seed << ": " << whole;
  for (int64_t steps = 0; steps <= kSteps; ++steps) {
    const RandomProgram program = random_program(architecture, seed, steps);
    const std::string found = difference(program, expected, actual, guard);
    if (found.empty()) continue;
    failure << "\nafter " << steps << " steps: " << found;
    const size_t count = program.instructions.size();
    for (size_t i = count - std::min<size_t>(count, 8); i < count; ++i) {
      failure << "\n  " << i << ": " << isa::disassemble(program.instructions[i]);
    }
    break;
  }
  return failure;
}

std::vector<Architecture> with_extra(std::vector<Architecture> architectures) {
  if (const char* extra = std::getenv("SYSTILE_RANDOM_ARCH")) {
    architectures.push_back(load_architecture(extra));
    architectures.back().name = "extra";
  }
  return architectures;
}

std::string name_of_case(const testing::TestParamInfo<Architecture>& info) { return info.param.name; }

class RandomOnRef : public testing::TestWithParam<Architecture> {};

TEST_P(RandomOnRef, FastLoopsMatchPlainOnesAndFindNoRace) {
  const auto plain = open_device("ref", GetParam(), {.ref = {.loops = RefLoops::Plain}});
  for (const RefLoops loops : {RefLoops::Portable, RefLoops::Avx2, RefLoops::Avx512}) {
    if (loops > fastest_ref_loops()) break;
    const auto fast = open_device("ref", GetParam(), {.ref = {.check_races = false, .loops = loops}});
    for (int64_t seed = seeds(20).begin; seed < seeds(20).end; ++seed) {
      ASSERT_TRUE(agree(GetParam(), seed, *plain, *fast)) << "loops " << static_cast<int>(loops);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomOnRef,
                         testing::ValuesIn(with_extra({int8_square(), int16_square(), int8_tall(),
                                                       int8_wide(), load_architecture("kv260"),
                                                       load_architecture("zcu104")})),
                         name_of_case);

class RandomOnRtl : public testing::TestWithParam<Architecture> {};

TEST_P(RandomOnRtl, MatchesRef) {
  const auto ref = open_device("ref", GetParam());
  std::unique_ptr<Device> rtl;
  for (int64_t seed = seeds(24).begin; seed < seeds(24).end; ++seed) {
    // A core runs two programs: one from a random state, and one from what that left behind.
    if (!rtl || seed % 2 == 1) {
      const SimulationOptions options{
          .seed = static_cast<uint64_t>(seed), .random_stalls = seed % 8 != 1, .random_state = true};
      rtl = open_device("rtl", GetParam(), {.rtl = options});
    }
    // Without guards, even a stray read fails, because the simulator's memory has nothing there.
    ASSERT_TRUE(agree(GetParam(), seed, *ref, *rtl, seed % 3 == 0 ? isa::kBufferAlignment : 0));
  }
}

/// Only an array of 64 rows has tiles of two packed blocks.
Architecture int8_two_blocks() {
  return small_architecture("int8_64x4", 64, 4, NumberFormat::Int8, 27, 64, 2);
}

INSTANTIATE_TEST_SUITE_P(, RandomOnRtl,
                         testing::ValuesIn(with_extra({int8_square(), int16_square(), int8_tall(),
                                                       int8_wide(), int16_wide_port(), int8_two_blocks()})),
                         name_of_case);

}  // namespace
}  // namespace systile::test
