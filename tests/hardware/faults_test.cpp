// Wrong programs. Each ends in its fault code on the RTL and on ref, and the core runs the next one rightly.

#include "bench.h"

namespace systile::test {
namespace {

using isa::ChipMemory;
using isa::DramBuffer;
using isa::Fault;
using isa::ResultMode;
using isa::TapMode;
using Program = std::vector<isa::Instruction>;
using Cases = std::vector<isa::Action>;

// Each table gives instructions that just keep a limit for an `excess` of 0, and just break it for 1.

Cases dram_limits(const Architecture& a, int64_t excess) {
  const auto ends = [&](int64_t bytes) {
    const int64_t end = bytes / a.element_bytes() + excess;
    return std::vector<isa::Transfer>{{end - 1, 0, 1},
                                      {end - 700, 0, 700},
                                      {end - 36, 0, 4, 3, 16, 4},
                                      {end - 108, 0, 4, 2, 4, 4, 2, 100, 8},
                                      {8 - excess, 0, 4, 2, (int64_t{1} << 32) - 8, 4},
                                      {excess * UINT32_MAX, 0, 2},
                                      {excess << 31, 0, 2}};
  };
  Cases cases;
  for (const isa::Transfer& t : ends(kVariablesBytes))
    cases.insert(cases.end(), {isa::Load{.transfer = t}, isa::Store{t}});
  for (const isa::Transfer& t : ends(kConstantsBytes))
    cases.emplace_back(isa::Load{.buffer = DramBuffer::Constants, .transfer = t});
  return cases;
}

isa::Vector vector_over(const isa::Window& window, TapMode taps = TapMode::Scalar,
                        ResultMode result = ResultMode::Level) {
  return {.taps = taps, .result = result, .output = {2000}, .window = window, .second = {}};
}

template <typename Change>
isa::Vector changed(isa::Vector vector, Change change) {
  change(vector);
  return vector;
}

Cases activation_limits(const Architecture& a, int64_t excess) {
  Cases cases;
  // Three elements at the end, at the start, and at an address whose low bits are good.
  for (const int64_t at : {a.activation_elements() - 3 + excess, -excess, excess << 22}) {
    const isa::Window padded{
        .channels = 4, .address = at - 1, .padded = true, .x = -1, .width = 3, .height = 1};
    const isa::Vector three = vector_over({.channels = 3});
    cases.insert(cases.end(), {isa::Load{.transfer = {0, at, 3}}, isa::Store{{0, at, 3}},
                               isa::Matrix{.window = {.channels = 3, .address = at}},
                               isa::Matrix{.window = padded}, vector_over({.channels = 3, .address = at}),
                               vector_over(padded), changed(three, [&](isa::Vector& v) { v.output = {at}; }),
                               changed(three, [&](isa::Vector& v) { v.use_second = true, v.second = {at}; }),
                               changed(vector_over({.taps_x = 3}, TapMode::Scalar, ResultMode::Transpose),
                                       [&](isa::Vector& v) { v.output = {at}; })});
  }
  return cases;
}

Cases row_limits(const Architecture& a, int64_t excess) {
  Cases cases;
  const int64_t row = a.columns;
  for (const ChipMemory memory : {ChipMemory::Weights, ChipMemory::Parameters}) {
    const int64_t rows = memory == ChipMemory::Weights ? a.weight_rows : a.parameter_rows;
    for (const isa::Transfer& t :
         {isa::Transfer{0, (rows - 2 + excess) * row, 2 * row}, isa::Transfer{0, -excess * row, row},
          isa::Transfer{excess, 0, row}, isa::Transfer{0, excess, row}, isa::Transfer{0, 0, row - excess},
          isa::Transfer{excess, excess, row - excess}}) {
      cases.emplace_back(isa::Load{.memory = memory, .transfer = t});
    }
  }
  const int64_t accumulators = a.accumulator_rows + excess;
  const int64_t parameters = a.parameter_rows + excess;
  cases.insert(
      cases.end(),
      {isa::Matrix{.weight_row = a.weight_rows - 6 + excess, .groups = 2, .window = {.channels = 3}},
       isa::Matrix{.groups = 2, .accumulator_row = accumulators - 6, .window = {.columns = 3}},
       changed(vector_over({.columns = 3}),
               [&](isa::Vector& v) { v.use_accumulators = true, v.accumulator_row = accumulators - 3; }),
       isa::Table{a.parameter_rows - 1, 0, row / a.element_bytes() + excess}});
  for (const TapMode taps : {TapMode::None, TapMode::Lane, TapMode::Depthwise}) {
    cases.emplace_back(changed(vector_over({.channels = row + 1, .taps_x = 2}, taps), [&](isa::Vector& v) {
      v.parameter_row = parameters - 2 * isa::group_rows(a.format, taps, 2);
    }));
  }
  return cases;
}

Cases mode_limits(const Architecture& a, int64_t excess) {
  const bool wrong = excess != 0;
  const auto giving = [](ResultMode result, const isa::Window& window) {
    return vector_over(window, TapMode::Scalar, result);
  };
  const isa::Vector transpose = giving(ResultMode::Transpose, {});
  const int64_t last_tap_mode = a.format == NumberFormat::Int8 ? 6 : 5;
  Cases cases{isa::Load{.buffer = static_cast<DramBuffer>(1 + excess), .transfer = {}},
              isa::Load{.memory = static_cast<ChipMemory>(2 + excess), .transfer = {0, 0, a.columns}},
              changed(vector_over({}, static_cast<TapMode>(last_tap_mode + excess)),
                      [](isa::Vector& v) { v.use_second = true; }),
              changed(vector_over({}, TapMode::Product), [&](isa::Vector& v) { v.use_second = !wrong; }),
              giving(ResultMode::Raw, {.channels = a.columns + excess}),
              giving(ResultMode::FloorFloat, {.channels = a.floor_lanes() + excess}),
              giving(ResultMode::FloorHalf, {.channels = a.floor_lanes() + excess}),
              giving(ResultMode::Transpose, {.channels = a.transpose_lanes() + excess}),
              giving(ResultMode::Transpose, {.taps_x = a.transpose_lanes() + excess}),
              giving(ResultMode::Transpose, {.taps_y = 1 + excess}),
              vector_over({}, wrong ? TapMode::Max : TapMode::Scalar, ResultMode::Transpose),
              changed(transpose, [&](isa::Vector& v) { v.use_accumulators = wrong; }),
              changed(transpose, [&](isa::Vector& v) { v.use_second = wrong; })};
  if (a.format == NumberFormat::Int16) {
    cases.emplace_back(giving(static_cast<ResultMode>(5 + excess), {}));
    cases.emplace_back(
        changed(giving(ResultMode::Raw, {}), [&](isa::Vector& v) { v.raw_part = 1 + excess; }));
  } else {
    cases.emplace_back(changed(
        vector_over({}), [&](isa::Vector& v) { v.uses_offset = static_cast<isa::OffsetUse>(2 + excess); }));
  }
  return cases;
}

/// Work for every engine, with bursts in flight in both directions.
Program traffic() {
  return {{isa::Load{.transfer = {0, 0, 900}}},
          {isa::Store{{0, 1000, 900}}},
          {isa::Matrix{.window = {.channels = 40, .columns = 16}}},
          {vector_over({.columns = 100})}};
}

Program amid_traffic(const isa::Action& action) {
  Program program = traffic();
  program.push_back({action});
  for (const isa::Instruction& instruction : traffic()) program.push_back(instruction);
  return program;
}

class WrongProgram : public Bench {
 protected:
  void expect_fault(const Job& job, Fault fault) {
    EXPECT_EQ(name_of(fault_of(*unchecked_ref_, job)), name_of(fault)) << "on ref";
    EXPECT_EQ(name_of(fault_of(*rtl_, job)), name_of(fault));
  }

  /// An instruction alone tests that its fault is seen before the run ends.
  void expect_limits(Cases (*table)(const Architecture&, int64_t), Fault fault) {
    const Cases legal = table(a_, 0);
    const Cases wrong = table(a_, 1);
    for (size_t i = 0; i < wrong.size() && !HasFailure(); ++i) {
      SCOPED_TRACE(isa::disassemble({wrong[i]}));
      expect_fault(job_of(Program{{wrong[i]}}), fault);
      expect_fault(job_of(Program{{legal[i]}}), Fault::None);
      expect_fault(job_of(amid_traffic(wrong[i])), fault);
      EXPECT_EQ(next_program(), "");
    }
  }

  /// These programs read memory that nothing has written, and their results do not matter.
  const std::unique_ptr<Device> unchecked_ref_ = open_device("ref", a_, {.ref = {.check_races = false}});
};

TEST_P(WrongProgram, LeavesABuffer) { expect_limits(dram_limits, Fault::DramRange); }
TEST_P(WrongProgram, LeavesTheActivations) { expect_limits(activation_limits, Fault::ChipRange); }
TEST_P(WrongProgram, LeavesOrSplitsTheRowsOfAMemory) { expect_limits(row_limits, Fault::ChipRange); }
TEST_P(WrongProgram, BreaksTheLimitOfAMode) { expect_limits(mode_limits, Fault::IllegalInstruction); }

TEST_P(WrongProgram, HasAnUnknownOpcode) {
  const std::vector<uint64_t> known{0x01, 0x11, 0x21, 0x22, 0x31, 0x0f, 0x1f, 0x2f, 0x3f};
  for (uint64_t opcode = 0; opcode < 256 && !HasFailure(); ++opcode) {
    SCOPED_TRACE(opcode);
    const bool legal = std::count(known.begin(), known.end(), opcode) != 0;
    expect_fault(job_of(std::vector{opcode}), legal ? Fault::None : Fault::IllegalInstruction);
  }
  EXPECT_EQ(next_program(), "");
}

TEST_P(WrongProgram, SetsAReservedBitOrEndsEarly) {
  using Length = std::pair<uint64_t, uint64_t>;
  for (const Length& length :
       {Length{0x01, 226}, Length{0x11, 401}, Length{0x21, 773}, Length{0x22, 32}, Length{0x31, 222}}) {
    SCOPED_TRACE(length.first);
    const auto zeros = [&](uint64_t words) {
      std::vector<uint64_t> code(1 + words);
      code[0] = length.first | words << 8;
      return code;
    };
    const uint64_t words = (length.second + 63) / 64;
    expect_fault(job_of(zeros(words)), Fault::None);
    std::vector<std::vector<uint64_t>> wrong(8, zeros(words));
    for (int bit = 0; bit < 4; ++bit) wrong[bit].front() |= 0x1000U << bit;
    wrong[4].back() = uint64_t{1} << length.second % 64;
    wrong[5].back() = uint64_t{1} << 63;
    wrong[6].pop_back();
    wrong[7] = zeros(words + 1);
    for (const std::vector<uint64_t>& code : wrong) expect_fault(job_of(code), Fault::IllegalInstruction);
    ASSERT_EQ(next_program(), "");
  }
}

TEST_P(WrongProgram, WaitsForOneTokenTooMany) {
  for (size_t taker = 0; taker < isa::kEngines; ++taker) {
    for (size_t giver = 0; giver < isa::kEngines; ++giver) {
      SCOPED_TRACE(fmt::format("{} from {}", isa::kEngineNames[taker], isa::kEngineNames[giver]));
      Program program = traffic();
      program.push_back({isa::Wait{static_cast<isa::Engine>(taker)}});
      program.back().take[giver] = 1;
      expect_fault(job_of(program), Fault::None);
      program.back().take[giver] = 2;
      expect_fault(job_of(program), Fault::Deadlock);
      for (size_t e = 0; e < isa::kEngines; ++e) {
        const auto state = static_cast<isa::EngineState>(read(isa::Register::EngineStates) >> 2 * e & 3);
        EXPECT_EQ(state, e == taker ? isa::EngineState::Stalled : isa::EngineState::Idle);
      }
      ASSERT_EQ(next_program(), "");
    }
  }
}

TEST_P(WrongProgram, DeadlocksWithEveryQueueOnTheWayFull) {
  Program program{{isa::Load{}, {0, 0, 0, 1}}, {isa::Store{}, {1}}};
  expect_fault(job_of(program), Fault::Deadlock);
  program.resize(2000, {isa::Load{}});
  expect_fault(job_of(program), Fault::Deadlock);
  EXPECT_EQ(next_program(), "");
}

/// With a bit flipped anywhere, the core keeps to AXI and its buffers, and agrees with ref unless there is a
/// race.
TEST_P(WrongProgram, IsDamagedAtRandom) {
  constexpr int64_t kLongest = 20'000;
  for (int64_t seed = seeds(40).begin; seed < seeds(40).end; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Job job = random_program(a_, seed, 8);
    RandomFields random(seed);
    job.code[random.between(0, std::ssize(job.code) - 1)] ^= uint64_t{1} << random.between(0, 63);
    try {
      if (fault_of(*ref_, job, kLongest) == Fault::None) {
        ASSERT_EQ(difference(job, *ref_, *rtl_), "");
      } else {
        ASSERT_NE(fault_of(*rtl_, job, kLongest), Fault::None);
      }
    } catch (const RaceError&) {
      ASSERT_NO_THROW(fault_of(*rtl_, job, kLongest));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, WrongProgram, both_formats(), name_of_case);

}  // namespace
}  // namespace systile::test
