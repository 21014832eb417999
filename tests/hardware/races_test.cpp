// ref's race checker refuses each kind of race, and only for want of the token that would prevent it.

#include <gmock/gmock.h>

#include "bench.h"

namespace systile::test {
namespace {

using isa::ChipMemory;
using isa::TapMode;
using testing::HasSubstr;
using Program = std::vector<isa::Instruction>;

constexpr int64_t kRow = 8;

isa::Load load(int64_t address, int64_t length = 1, ChipMemory memory = ChipMemory::Activations) {
  return {isa::DramBuffer::Constants, memory, {0, address, length}};
}
isa::Load load_row(ChipMemory memory, int64_t row, int64_t rows = 1) {
  return load(row * kRow, rows * kRow, memory);
}
isa::Load load_variable(int64_t offset) { return {.transfer = {offset, 500}}; }
isa::Store store(int64_t address, int64_t offset = 0) { return {{offset, address}}; }
isa::Matrix matrix(int64_t address, int64_t weight_row = 0, int64_t bank = 0) {
  return {.weight_row = weight_row, .accumulator_bank = bank, .window = {.address = address}};
}
isa::Vector copy(int64_t from, int64_t to) {
  return {.taps = TapMode::Scalar, .output = {to}, .window = {.address = from}, .second = {}};
}
isa::Vector drain(int64_t bank, int64_t row = 0) {
  return {.use_accumulators = true,
          .accumulator_bank = bank,
          .accumulator_row = row,
          .output = {600},
          .window = {},
          .second = {}};
}
isa::Vector add_second(int64_t address) {
  return {.use_second = true, .output = {600}, .window = {}, .second = {address}};
}
isa::Vector look_up(int64_t low, int64_t high) {
  return {.result = isa::ResultMode::Table,
          .low = low,
          .high = high,
          .output = {600},
          .window = {},
          .second = {}};
}

/// Runs `rest` after activations 0 to 99, 16 rows of weights and parameters, the first row of both
/// accumulator banks and table entries 0 to 7 have been written. Returns the checker's complaint, if it has
/// one.
std::string complaint(const Program& rest) {
  Program program{{load(0, 100)},
                  {load_row(ChipMemory::Weights, 0, 16)},
                  {load_row(ChipMemory::Parameters, 0, 16)},
                  {matrix(0, 0, 0), {3}},
                  {matrix(0, 0, 1)},
                  {isa::Table{0, 0, 8}, {3}},
                  {isa::Wait{isa::Engine::Load}, {3, 2, 1}},
                  {isa::Wait{isa::Engine::Matrix}, {0, 2, 1}},
                  {isa::Wait{isa::Engine::Vector}, {0, 2, 1}},
                  {isa::Wait{isa::Engine::Store}, {3, 2, 1}}};
  program.insert(program.end(), rest.begin(), rest.end());
  try {
    EXPECT_EQ(fault_of(*open_device("ref", int8_square()), job_of(program)), isa::Fault::None);
  } catch (const RaceError& error) {
    return error.what();
  }
  return "";
}

TEST(RaceChecker, NamesEachClashAndIsContentWithATokenOrANearMiss) {
  struct Clash {
    isa::Action earlier, later, near_miss;
    std::string message;
  };
  const std::vector<Clash> clashes{
      {load(5), store(5), store(6), "reads activation 5"},
      {load(5), matrix(5), matrix(4), "reads activation 5"},
      {load(5), copy(5, 600), copy(6, 600), "reads activation 5"},
      {load(5), add_second(5), add_second(6), "reads activation 5"},
      {load(5), copy(0, 5), copy(0, 6), "writes activation 5"},
      {load(5, 3), load(7), load(8), "writes activation 7"},
      {store(5), load(5), load(6), "writes activation 5"},
      {store(5), copy(0, 5), copy(0, 4), "writes activation 5"},
      {matrix(5), load(5), load(6), "writes activation 5"},
      {matrix(5), copy(0, 5), copy(0, 6), "writes activation 5"},
      {copy(5, 600), load(5), load(6), "writes activation 5"},
      {copy(0, 5), load(5), load(6), "writes activation 5"},
      {copy(0, 5), store(5), store(6), "reads activation 5"},
      {copy(0, 5), matrix(5), matrix(6), "reads activation 5"},
      {copy(0, 5), copy(5, 600), copy(6, 600), "reads activation 5"},
      {load_row(ChipMemory::Weights, 3), matrix(0, 3), matrix(0, 4), "reads weight row 3"},
      {matrix(0, 3), load_row(ChipMemory::Weights, 3), load_row(ChipMemory::Weights, 2),
       "writes weight row 3"},
      {load_row(ChipMemory::Parameters, 6), copy(0, 600), isa::Table{7}, "reads parameter row 6"},
      {load_row(ChipMemory::Parameters, 9), isa::Table{9}, copy(0, 600), "reads parameter row 9"},
      {copy(0, 600), load_row(ChipMemory::Parameters, 6), load_row(ChipMemory::Parameters, 7),
       "writes parameter row 6"},
      {matrix(0, 0, 1), drain(1), drain(0), "uses accumulator bank 1"},
      {drain(0), matrix(0, 0, 0), matrix(0, 0, 1), "uses accumulator bank 0"},
      {store(0, 9), load_variable(9), load_variable(8), "reads variables element 9"},
      {load_variable(9), store(0, 9), store(0, 10), "writes variables element 9"}};
  for (const Clash& clash : clashes) {
    SCOPED_TRACE(isa::disassemble({clash.earlier}) + ", then " + isa::disassemble({clash.later}));
    EXPECT_THAT(complaint({{clash.earlier}, {clash.later}}),
                testing::AllOf(HasSubstr("a race: instruction 11"), HasSubstr(clash.message),
                               HasSubstr("instruction 10")));
    EXPECT_EQ(complaint({{clash.earlier}, {clash.near_miss}}), "");
    isa::Instruction ordered{clash.later};
    ordered.take[static_cast<size_t>(isa::engine_of(clash.earlier))] = 1;
    EXPECT_EQ(complaint({{clash.earlier}, ordered}), "");
  }
}

TEST(RaceChecker, AllowsWhatAnEngineKeepsInOrderItself) {
  EXPECT_EQ(complaint({{store(5)}, {matrix(5)}, {copy(5, 600)}}), "");
  EXPECT_EQ(complaint({{store(5, 9)}, {store(6, 9)}}), "");
  EXPECT_EQ(complaint({{matrix(5)}, {matrix(6)}}), "");
  EXPECT_EQ(complaint({{copy(5, 6)}, {copy(0, 5)}, {copy(0, 6)}, {copy(7, 7)}}), "");
}

TEST(RaceChecker, FollowsTokensThroughAThirdEngineAndCountsThem) {
  EXPECT_EQ(complaint({{load(5)}, {matrix(0), {1}}, {store(5), {0, 1}}}), "");
  EXPECT_THAT(complaint({{load(5)}, {matrix(0)}, {store(5), {0, 1}}}), HasSubstr("reads activation 5"));
  EXPECT_THAT(complaint({{load(4)}, {load(5)}, {store(5), {1}}}), HasSubstr("reads activation 5"));
  EXPECT_THAT(complaint({{store(5), {1}}, {load(6)}}), HasSubstr("takes a token from a later load"));
}

TEST(RaceChecker, RefusesAnInstructionThatRacesWithItself) {
  isa::Vector chain = copy(5, 6);
  chain.window.columns = 2;
  chain.window.column_step = chain.output.column_step = 1;
  for (const isa::Action& action :
       {isa::Action{chain}, isa::Action{isa::Load{.transfer = {0, 0, 2, 2, 2, 1}}},
        isa::Action{isa::Store{{0, 0, 2, 2, 1, 2}}}}) {
    EXPECT_THAT(complaint({{action}}), HasSubstr("it has itself written"));
  }
}

TEST(RaceChecker, RefusesTheFirstReadPastWhatWasWritten) {
  const auto reads = [](int64_t excess) {
    isa::Matrix accumulate = matrix(0);
    accumulate.accumulate = true;
    accumulate.accumulator_row = excess;
    isa::Matrix padded = matrix(99);
    padded.window = {.channels = 4, .address = 99, .padded = true, .width = 1 + excess, .height = 1};
    isa::Vector late_parameters = copy(0, 600);
    late_parameters.parameter_row = 9 + excess;
    return std::vector<std::pair<isa::Action, std::string>>{{store(99 + excess), "activation 100"},
                                                            {matrix(99 + excess), "activation 100"},
                                                            {padded, "activation 100"},
                                                            {copy(99 + excess, 600), "activation 100"},
                                                            {add_second(99 + excess), "activation 100"},
                                                            {matrix(0, 15 + excess), "weight row 16"},
                                                            {late_parameters, "parameter row 16"},
                                                            {isa::Table{15 + excess}, "parameter row 16"},
                                                            {accumulate, "accumulator row 1"},
                                                            {drain(1, excess), "accumulator row 1"},
                                                            {look_up(0, 7 + excess), "table entry 8"},
                                                            {look_up(-excess, 7), "table entry 1023"}};
  };
  for (const auto& read : reads(0)) EXPECT_EQ(complaint({{read.first}}), "");
  for (const auto& read : reads(1))
    EXPECT_THAT(complaint({{read.first}}), HasSubstr("reads " + read.second + ", which nothing has written"));
}

TEST(RaceChecker, ForgetsWhatAnEarlierRunWrote) {
  const auto ref = open_device("ref", int8_square());
  EXPECT_EQ(fault_of(*ref, job_of(Program{{load(5)}})), isa::Fault::None);
  EXPECT_THROW(fault_of(*ref, job_of(Program{{store(5)}})), RaceError);
}

/// Puts off one instruction's take from one engine until the next instruction of its own.
Program with_a_late_take(Program program, size_t index, size_t giver) {
  const int64_t tokens = std::exchange(program[index].take[giver], 0);
  for (size_t next = index + 1; next < program.size(); ++next) {
    if (isa::engine_of(program[next].action) != isa::engine_of(program[index].action)) continue;
    program[next].take[giver] += tokens;
    break;
  }
  return program;
}

class FewestTokens : public Bench {};

/// The hardware needs no more order than the checker asks for: take away every token that it can do without.
TEST_P(FewestTokens, AreEnoughForTheRtl) {
  int64_t needed = 0;
  int64_t spared = 0;
  for (int64_t seed = seeds(4).begin; seed < seeds(4).end; ++seed) {
    RandomProgram program = random_program(a_, seed, 20);
    for (size_t index = 0; index < program.instructions.size(); ++index) {
      for (size_t giver = 0; giver < isa::kEngines; ++giver) {
        if (program.instructions[index].take[giver] == 0) continue;
        RandomProgram looser = program;
        looser.instructions = with_a_late_take(program.instructions, index, giver);
        try {
          ASSERT_EQ(fault_of(*ref_, looser), isa::Fault::None);
          program = looser;
          ++spared;
        } catch (const RaceError&) {
          ++needed;
        }
      }
    }
    ASSERT_EQ(difference(program, *ref_, *rtl_), "") << "seed " << seed;
  }
  EXPECT_GT(needed, 0);
  EXPECT_GT(spared, 0);
}

INSTANTIATE_TEST_SUITE_P(, FewestTokens, both_formats(), name_of_case);

}  // namespace
}  // namespace systile::test
