// The registers as a host sees them, and programs that fill the core's queues and counters.

#include "bench.h"

namespace systile::test {
namespace {

using isa::Fault;
using isa::Register;
using Program = std::vector<isa::Instruction>;

constexpr uint32_t kArgumentWords = 9;

class Registers : public Bench {
 protected:
  Registers() : Bench(false) {}

  /// Runs what the argument registers already name.
  Fault run_again() {
    write(Register::Control, isa::kControlStart);
    card_->pause(1000);
    EXPECT_NE(read(Register::Control) & isa::kControlDone, 0U);
    return static_cast<Fault>(read(Register::Fault));
  }

  /// How much further a counter moves when 1,000 more cycles pass between two reads.
  int64_t in_a_thousand_cycles(Register counter, uint32_t engine = 0) {
    const int64_t first = read(counter, 2 * engine);
    const int64_t second = read(counter, 2 * engine);
    card_->pause(1000);
    return read(counter, 2 * engine) - second - (second - first);
  }

  const Job copy_ = job_of(Program{{isa::Load{}}, {isa::Store{}, {1}}});
};

TEST_P(Registers, NameTheArchitectureAndIgnoreWrites) {
  for (uint32_t word = 0; word < 64; ++word) write(Register::Magic, UINT32_MAX, word);
  EXPECT_EQ(driver::drive(card_, "rtl")->identity(), identity_of(a_));
  EXPECT_EQ(read(Register::Control), isa::kControlIdle);
  for (const uint32_t unused : {0x34, 0xfc, 0x12c, 0x1c0, 0x900, 0xffc})
    EXPECT_EQ(card_->read(unused), 0U) << unused;
}

TEST_P(Registers, ArgumentsReadBackAndHoldStillDuringARun) {
  for (uint32_t word = 0; word < kArgumentWords; ++word)
    write(Register::CodeAddress, 0x9e3779b9 * (word + 1), word);
  for (uint32_t word = 0; word < kArgumentWords; ++word)
    EXPECT_EQ(read(Register::CodeAddress, word), 0x9e3779b9 * (word + 1));

  const UploadedJob job(*rtl_, copy_);
  rtl_->start(job.launch);
  write(Register::VariablesBytes, 0);
  EXPECT_EQ(read(Register::VariablesBytes), kVariablesBytes);
  EXPECT_NO_THROW(rtl_->wait({}));
}

TEST_P(Registers, DoneIsClearedByReadingItAndByTheNextStart) {
  const UploadedJob job(*rtl_, copy_);
  rtl_->start(job.launch);
  EXPECT_EQ(read(Register::Control), isa::kControlStart);
  card_->pause(1000);
  EXPECT_EQ(read(Register::Control), isa::kControlDone | isa::kControlReady | isa::kControlIdle);
  EXPECT_EQ(read(Register::Control), isa::kControlIdle);
  write(Register::Control, isa::kControlStart);
  card_->pause(1000);
  write(Register::Control, isa::kControlStart);
  EXPECT_EQ(read(Register::Control), isa::kControlStart);
  card_->pause(1000);
}

TEST_P(Registers, AnAbortBetweenRunsIsForgotten) {
  write(Register::Control, isa::kControlAbort);
  EXPECT_EQ(next_program(), "");
}

TEST_P(Registers, InterruptStatusFollowsItsEnablesAndToggles) {
  write(Register::GlobalInterrupt, 1);
  EXPECT_EQ(read(Register::GlobalInterrupt), 1U);
  for (const uint32_t enabled : {0, 1, 2, 3}) {
    write(Register::InterruptEnable, enabled);
    EXPECT_EQ(read(Register::InterruptEnable), enabled);
    EXPECT_EQ(fault_of(*rtl_, copy_), Fault::None);
    EXPECT_EQ(read(Register::InterruptStatus), enabled);
    write(Register::InterruptStatus, 3);
    EXPECT_EQ(read(Register::InterruptStatus), 3 - enabled);
    write(Register::InterruptStatus, 3 - enabled);
  }
}

TEST_P(Registers, EachMisalignedArgumentIsRefused) {
  const UploadedJob job(*rtl_, copy_);
  rtl_->start(job.launch);
  rtl_->wait({});
  using Flaw = std::pair<Register, uint32_t>;
  for (const Flaw& flaw : {Flaw{Register::CodeAddress, 2048}, Flaw{Register::ConstantsAddress, 2048},
                           Flaw{Register::VariablesAddress, 2048}, Flaw{Register::CodeBytes, 4},
                           Flaw{Register::ConstantsBytes, 32}, Flaw{Register::VariablesBytes, 32}}) {
    const uint32_t good = read(flaw.first);
    for (const uint32_t excess : {1U, flaw.second}) {
      write(flaw.first, good + excess);
      EXPECT_EQ(run_again(), Fault::BadArguments) << static_cast<int>(flaw.first);
    }
    write(flaw.first, good);
    EXPECT_EQ(run_again(), Fault::None);
  }
  EXPECT_EQ(next_program(), "");
}

TEST_P(Registers, CountersTickOnceACycleInTheirStateAndStopWithTheRun) {
  const UploadedJob job(*rtl_, job_of(Program{{kEndlessLoad}, {isa::Store{}, {1}}}));
  rtl_->start(job.launch);
  card_->pause(1000);
  EXPECT_EQ(in_a_thousand_cycles(Register::Cycles), 1000);
  for (uint32_t engine = 0; engine < isa::kEngines; ++engine) {
    EXPECT_EQ(in_a_thousand_cycles(Register::BusyCycles, engine), engine == 0 ? 1000 : 0);
    EXPECT_EQ(in_a_thousand_cycles(Register::StallCycles, engine), engine == 3 ? 1000 : 0);
  }
  EXPECT_THROW(rtl_->wait({.cycles = 1}), DeviceFault);
  EXPECT_EQ(in_a_thousand_cycles(Register::Cycles), 0);
}

TEST_P(Registers, CountEachEnginesInstructionsAndTheSameCyclesEveryTime) {
  const RandomProgram program = random_program(a_, 1);
  std::array<uint32_t, isa::kEngines> counts{};
  for (const isa::Instruction& instruction : program.instructions) {
    if (!std::holds_alternative<isa::Wait>(instruction.action))
      ++counts[static_cast<size_t>(isa::engine_of(instruction.action))];
  }
  std::optional<uint32_t> cycles;
  for (int run = 0; run < 2; ++run) {
    ASSERT_EQ(difference(program, *ref_, *rtl_), "");
    for (uint32_t engine = 0; engine < isa::kEngines; ++engine)
      EXPECT_EQ(read(Register::Finished, engine), counts[engine]);
    if (!cycles) cycles = read(Register::Cycles);
    EXPECT_EQ(read(Register::Cycles), *cycles);
  }
}

INSTANTIATE_TEST_SUITE_P(, Registers, both_formats(), name_of_case);

class Capacity : public Bench {
 protected:
  static isa::Load load_constants(int64_t offset, int64_t address, int64_t length,
                                  isa::ChipMemory memory = isa::ChipMemory::Activations) {
    return {isa::DramBuffer::Constants, memory, {offset, address, length}};
  }
};

TEST_P(Capacity, MoreTokensGatherThanOneInstructionCanTake) {
  constexpr int64_t kLoads = isa::kMaxTake + 1;
  Program program;
  for (int64_t i = 0; i < kLoads; ++i) program.push_back({load_constants(i % 1000, i, 1)});
  // The store engine asks for its tokens from the loads only after a matrix instruction has seen them all
  // come.
  program.push_back({load_constants(0, 0, a_.columns, isa::ChipMemory::Weights)});
  program.push_back({isa::Wait{isa::Engine::Matrix}, {isa::kMaxTake}});
  program.push_back({isa::Matrix{}, {2}});
  program.push_back({isa::Wait{isa::Engine::Store}, {isa::kMaxTake, 1}});
  program.push_back({isa::Store{{0, kLoads - 1000, 1000}}, {2}});
  EXPECT_EQ(difference(job_of(program), *ref_, *rtl_), "");
}

TEST_P(Capacity, ShortInstructionsPileUpBehindALongOne) {
  Program program{{load_constants(0, 0, 1000)}, {isa::Store{{0, 0, 1, 4000, 1}}, {1}}};
  for (int64_t i = 0; i < 600; ++i) program.push_back({isa::Store{{3 * i, i, 1 + i % 5}}});
  for (int64_t i = 0; i < 600; ++i)
    program.push_back({load_constants(i, 1000 + i, 1), {0, 0, 0, i == 0 ? 601 : 0}});
  program.push_back({isa::Store{{1400, 1000, 600}}, {600}});
  EXPECT_EQ(difference(job_of(program), *ref_, *rtl_), "");
}

TEST_P(Capacity, ALoadGivesNoTokenWhileItsLastWordWaitsForTheWritePort) {
  // It writes in every cycle, for longer than the last load and the store would take.
  const isa::Vector hog{.output = {2000, 1}, .window = {.columns = 2000}, .second = {}};
  Program program{{load_constants(0, 0, 1)},
                  {load_constants(0, 0, 16 * a_.columns, isa::ChipMemory::Parameters)},
                  {hog, {2}}};
  // Each of these waits for the one before, which gives the writes time to begin.
  for (int64_t i = 0; i < 4; ++i)
    program.push_back({load_constants(0, 0, a_.columns, isa::ChipMemory::Weights), {i == 0 ? 2 : 1}});
  program.push_back({load_constants(1, 0, 1), {1}});
  program.push_back({isa::Store{{0, 0, 1}}, {7}});
  EXPECT_EQ(difference(job_of(program), *ref_, *rtl_), "");
}

TEST_P(Capacity, ALoadOfWeightsWaitsWhileTheLanesWriteOthers) {
  constexpr int64_t kRows = 64;
  constexpr int64_t kHogs = 8;
  const isa::Vector hog{.result = isa::ResultMode::Weights,
                        .output = {kRows * a_.columns, a_.columns},
                        .window = {.columns = kRows},
                        .second = {}};
  Program program{{load_constants(0, 0, kRows)},
                  {load_constants(0, 0, 16 * a_.columns, isa::ChipMemory::Parameters)}};
  for (int64_t i = 0; i < kHogs; ++i) program.push_back({hog, {i == 0 ? 2 : 0}});
  program.push_back({load_constants(0, 0, kRows * a_.columns, isa::ChipMemory::Weights), {2}});
  program.push_back({isa::Matrix{.window = {.channels = kRows}}, {3}});
  const isa::Vector sums{.result = isa::ResultMode::Raw,
                         .use_accumulators = true,
                         .output = {100},
                         .window = {.channels = a_.columns},
                         .second = {}};
  program.push_back({sums, {0, 1}});
  program.push_back({isa::Store{{0, 100, a_.columns}}, {0, 0, kHogs + 1}});
  EXPECT_EQ(difference(job_of(program), *ref_, *rtl_), "");
}

TEST_P(Capacity, ALoopRunsItsLargestCount) {
  isa::InstructionQueue queue(a_);
  queue.push(load_constants(0, 0, 64));
  queue.push(load_constants(0, 0, 16 * a_.columns, isa::ChipMemory::Parameters));
  queue.push(isa::Vector{.taps = isa::TapMode::Scalar,
                         .result = isa::ResultMode::Raw,
                         .weight = 3,
                         .output = {100},
                         .window = {.channels = a_.columns, .taps_x = isa::kMaxCount},
                         .second = {}});
  queue.push(isa::Store{{0, 100, a_.columns}});
  EXPECT_EQ(difference(job_of(queue.take()), *ref_, *rtl_), "");
}

INSTANTIATE_TEST_SUITE_P(, Capacity, testing::Values(int8_square()), name_of_case);

}  // namespace
}  // namespace systile::test
