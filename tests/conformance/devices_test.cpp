// What every device must do, on each. Here xrt is the RTL behind the real XRT library, and the bridge is
// the board that SYSTILE_TEST_BRIDGE names or else a stand-in.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <systile/driver/boards.h>
#include <systile/driver/runner.h>
#include <systile/driver/selftest.h>
#include <systile/driver/simulator.h>

#include "support/architectures.h"
#include "support/bridged_board.h"
#include "support/doubling_program.h"
#include "support/random_program.h"
#include "support/vitis_xclbin.h"
#include "support/workspace.h"
#include "xrt/home.h"

namespace systile::test {
namespace {

using driver::MemoryFault;
using isa::Fault;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Conformance : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "rtl") {
      card_ = driver::open_simulator(architecture_);
      device_ = driver::drive(card_, "rtl");
      return;
    }
    if (GetParam() == "bridge") {
      const char* given = std::getenv("SYSTILE_TEST_BRIDGE");
      if (given != nullptr) architecture_ = load_architecture("ecpix5");
      device_ =
          open_device(given != nullptr ? given : stand_in_.emplace(architecture_).device(), architecture_);
      return;
    }
    if (GetParam() == "xrt") {
      if (kXrtHome.empty()) GTEST_SKIP() << kNoXrt;
      board_.write("architecture.json", to_json(architecture_));
      board_.write("design.xclbin", VitisXclbin().bytes());
      setenv("XILINX_XRT", std::string(kXrtHome).c_str(), 1);
      setenv("SYSTILE_TEST_BOARD", (board_ / "").c_str(), 1);
      setenv("SYSTILE_XCLBIN", (board_ / "design.xclbin").c_str(), 1);
    }
    device_ = open_device(GetParam(), architecture_);
  }

  void inject(const MemoryFault& fault) {
    if (card_) return card_->inject(fault);
    void* shim = dlopen(SYSTILE_XRT_HOME "/lib/libxrt_core.so.2", RTLD_NOW | RTLD_NOLOAD);
    reinterpret_cast<void (*)(const MemoryFault&)>(dlsym(shim, "systile_test_inject"))(fault);
  }

  void expect_a_correct_run() {
    Runner runner(doubling_program(architecture_), *device_);
    EXPECT_EQ(runner.run(std::vector{ramp(-20, 1)}).outputs[0], ramp(-40, 2));
  }

  void expect_fault(const std::vector<uint64_t>& code, Fault expected, const Deadline& deadline = {}) {
    std::vector<std::byte> variables(4096);
    try {
      run_code(*device_, code, variables, variables, deadline);
      ADD_FAILURE() << "no " << name_of(expected);
    } catch (const DeviceFault& fault) {
      EXPECT_EQ(fault.fault(), expected) << fault.what();
    }
    expect_a_correct_run();
  }

  static std::vector<uint64_t> code_of(const isa::Instruction& instruction) {
    return isa::encode(std::span(&instruction, 1));
  }

  Architecture architecture_ = int8_square();
  Workspace board_;
  std::optional<BridgedBoard> stand_in_;
  std::shared_ptr<driver::SimulatedCard> card_;
  std::unique_ptr<Device> device_;
};

TEST_P(Conformance, StatesItsArchitecture) { EXPECT_EQ(device_->identity(), identity_of(architecture_)); }

TEST_P(Conformance, BuffersStartAsZerosAndAreWholeLines) {
  const auto buffer = device_->allocate(100);
  EXPECT_EQ(buffer->size(), 128);
  EXPECT_EQ(std::count(buffer->bytes().begin(), buffer->bytes().end(), std::byte{0}), 128);
  EXPECT_EQ(buffer->address() % isa::kBufferAlignment, 0);
  EXPECT_THAT([&] { device_->allocate(kMaxBufferBytes + 1); },
              ThrowsMessage<Error>(HasSubstr("2147483649 bytes")));
}

TEST_P(Conformance, ASyncMovesOnlyItsOwnBytes) {
  const auto buffer = upload(*device_, std::vector(256, std::byte{1}));
  const std::span<std::byte> host = buffer->bytes();
  std::fill(host.begin(), host.end(), std::byte{2});
  buffer->sync_to_device({10, 30});
  std::fill(host.begin(), host.end(), std::byte{3});
  buffer->sync_from_device({20, 50});
  for (int i = 0; i < 256; ++i)
    ASSERT_EQ(static_cast<int>(host[i]), i < 20 || i >= 50 ? 3 : i < 30 ? 2 : 1) << i;
}

TEST_P(Conformance, RunsAnEmptyProgram) {
  std::vector variables(64, std::byte{7});
  run_code(*device_, {}, {}, variables);
  EXPECT_THAT(variables, Each(std::byte{7}));
}

TEST_P(Conformance, CountsSaturatedValuesAndItsCycles) {
  Runner runner(doubling_program(architecture_), *device_);
  for (int run = 0; run < 2; ++run) {
    const RunResult result = runner.run(std::vector{ramp(10, 1)});
    EXPECT_EQ(result.outputs[0], ramp(20, 2));
    EXPECT_EQ(result.report.saturated, 10);  // 64 to 73
    ASSERT_EQ(result.report.cycles.has_value(), GetParam() != "ref");
    // A board's DRAM has pages and refresh, which the reference memory lacks.
    if (!result.report.cycles || (GetParam() == "bridge" && !stand_in_)) continue;
    const auto rtl = open_device("rtl", architecture_);
    EXPECT_EQ(result.report.cycles,
              Runner(doubling_program(architecture_), *rtl).run(std::vector{ramp(10, 1)}).report.cycles);
  }
}

TEST_P(Conformance, KeepsOverlappingSamplesApart) {
  Runner runner(doubling_program(architecture_), *device_);
  std::vector<int64_t> order;
  runner.run_many(
      5, [](int64_t sample) { return std::vector{ramp(-10.0F * sample, 1)}; },
      [&](int64_t sample, const RunResult& result) {
        order.push_back(sample);
        EXPECT_EQ(result.outputs[0], ramp(-20.0F * sample, 2));
      });
  EXPECT_THAT(order, testing::ElementsAre(0, 1, 2, 3, 4));
}

TEST_P(Conformance, SurvivesABadSampleDuringARun) {
  Runner runner(doubling_program(architecture_), *device_);
  const auto source = [](int64_t sample) { return std::vector{ramp(0, 1, sample == 2 ? 3 : 1)}; };
  EXPECT_THROW(runner.run_many(4, source, [](int64_t, const RunResult&) {}), Error);
  EXPECT_EQ(runner.run(std::vector{ramp(-5, 1)}).outputs[0], ramp(-10, 2));
}

TEST_P(Conformance, RefusesAProgramForAnotherShape) {
  Architecture wider = architecture_;
  wider.columns = 32;
  EXPECT_THAT([&] { Runner(doubling_program(wider), *device_); },
              ThrowsMessage<Error>(HasSubstr("program: 32 columns, device: 8")));
}

TEST_P(Conformance, MatchesPlainRefOnRandomPrograms) {
  const auto ref = open_device("ref", architecture_, {.ref = {.loops = RefLoops::Plain}});
  for (const int64_t seed : {101, 102}) {
    const RandomProgram program = random_program(architecture_, seed, 20, device_->identity().isa_version);
    std::vector<std::byte> expected = program.variables, actual = program.variables;
    run_code(*ref, isa::encode(program.instructions), program.constants, expected);
    run_code(*device_, isa::encode(program.instructions), program.constants, actual);
    EXPECT_TRUE(actual == expected) << "seed " << seed;
  }
}

TEST_P(Conformance, PassesTheSelfTest) {
  const std::vector<SelfTestCheck> checks = check_device(*device_);
  ASSERT_FALSE(checks.empty());
  for (const SelfTestCheck& check : checks) EXPECT_EQ(check.failure, "") << check.name;
}

TEST_P(Conformance, StopsABadProgramAndRunsTheNext) {
  expect_fault({~uint64_t{0}}, Fault::IllegalInstruction);
  expect_fault(code_of({isa::Load{.transfer = {.dram_offset = 4090, .length = 64}}}), Fault::DramRange);
  expect_fault(code_of({isa::Load{.transfer = {.chip_address = architecture_.activation_elements()}}}),
               Fault::ChipRange);
  expect_fault(code_of({isa::Wait{}, {0, 1, 0, 0}}), Fault::Deadlock);
}

TEST_P(Conformance, StopsAtADeadlineAndRunsTheNext) {
  const std::vector<uint64_t> endless = code_of({isa::Load{.transfer = {.length = 4096, .rows = 65536}}});
  expect_fault(endless, Fault::Aborted, {.cycles = 2000});
  expect_fault(endless, Fault::Aborted, {.cycles = INT64_MAX, .time = std::chrono::milliseconds(0)});
}

/// The devices that have a memory bus.
class BusConformance : public Conformance {};

TEST_P(BusConformance, ReportsABusErrorAndReturnsNothingStale) {
  Runner runner(doubling_program(architecture_), *device_);
  float first = -30;
  for (const bool on_write : {false, true}) {
    for (const auto kind : {MemoryFault::Kind::SlaveError, MemoryFault::Kind::DecodeError}) {
      inject({kind, on_write});
      EXPECT_THAT(
          [&] { runner.run(std::vector{ramp(0, 1)}); },
          ThrowsMessage<DeviceFault>(HasSubstr(kind == MemoryFault::Kind::SlaveError ? "SLVERR" : "DECERR")));
      ++first;
      EXPECT_EQ(runner.run(std::vector{ramp(first, 1)}).outputs[0], ramp(2 * first, 2));
    }
  }
}

TEST_P(BusConformance, DrainsABusThatStallsPastTheDeadline) {
  Runner runner(doubling_program(architecture_), *device_, Deadline{.cycles = 3000});
  inject({.kind = MemoryFault::Kind::Hang, .on_write = true, .hang_cycles = 8000});
  EXPECT_THAT([&] { runner.run(std::vector{ramp(0, 1)}); },
              ThrowsMessage<DeviceFault>(AllOf(HasSubstr("within 3000 cycles (load: idle, 2 finished"),
                                               HasSubstr("store: busy, 0 finished"))));
  EXPECT_EQ(runner.run(std::vector{ramp(-7, 1)}).outputs[0], ramp(-14, 2));
}

TEST_P(BusConformance, MeasuresItsMemory) {
  const DeviceSpeed speed = measure_device(*device_, {}).value();
  const auto port = static_cast<double>(architecture_.port_bytes());
  EXPECT_THAT(speed.read_bytes_per_cycle,
              AllOf(testing::Gt(0.9 * port), testing::Le(architecture_.dram_bytes_per_cycle)));
  EXPECT_THAT(speed.write_bytes_per_cycle, AllOf(testing::Gt(0.5 * port), testing::Le(port)));
}

std::string name_of_case(const testing::TestParamInfo<std::string>& info) { return info.param; }

INSTANTIATE_TEST_SUITE_P(, Conformance, testing::Values("ref", "rtl", "xrt", "bridge"), name_of_case);
INSTANTIATE_TEST_SUITE_P(, BusConformance, testing::Values("rtl", "xrt"), name_of_case);

}  // namespace
}  // namespace systile::test
