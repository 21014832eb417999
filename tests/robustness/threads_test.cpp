// What the headers say may be shared between threads. ThreadSanitizer runs these too.

#include <gtest/gtest.h>
#include <systile/driver/runner.h>
#include <systile/host/tensor_io.h>

#include <latch>
#include <thread>

#include "support/architectures.h"
#include "support/doubling_program.h"

namespace systile::test {
namespace {

constexpr int kThreads = 4;

void on_each_thread(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(thread));
    });
  }
}

TEST(Threads, ShareAStoredProgramAndItsInput) {
  const std::filesystem::path fixtures = SYSTILE_SOURCE_DIR "/tests/fixtures/v1";
  const Program program = load_program(fixtures / "program.stp");
  const std::vector<Tensor> inputs{host::read_npy(fixtures / "input.npy")};
  const Tensor expected = host::read_npy(fixtures / "output.npy");
  on_each_thread([&](int) {
    const std::unique_ptr<Device> device = open_device("ref", program.architecture);
    Runner runner(program, *device);
    for (int run = 0; run < 3; ++run) EXPECT_TRUE(runner.run(inputs).outputs[0] == expected);
  });
}

TEST(Threads, EachWritesToItsOwnCopyOfATensor) {
  const Tensor shared = ramp(0, 1);
  on_each_thread([&](int thread) {
    Tensor own = shared;
    for (float& value : own.mutable_values<float>()) value = static_cast<float>(thread);
    EXPECT_TRUE(own == ramp(static_cast<float>(thread), 0));
  });
  EXPECT_TRUE(shared == ramp(0, 1));
}

class ThreadsOn : public testing::TestWithParam<std::string> {
 protected:
  const Program program_ = doubling_program(int8_square());
};

TEST_P(ThreadsOn, RunnersKeepTheirOwnDataAndFaults) {
  on_each_thread([&](int thread) {
    const std::unique_ptr<Device> device = open_device(GetParam(), program_.architecture);
    Runner runner(program_, *device);
    Runner hurried(program_, *device, Deadline{.cycles = 1});
    for (int run = 0; run < 20; ++run) {
      const auto first = static_cast<float>(run - 10 * thread);
      if (run % kThreads == thread) {
        EXPECT_THROW(hurried.run(std::vector{ramp(0, 1)}), DeviceFault);
      }
      EXPECT_TRUE(runner.run(std::vector{ramp(first, 1)}).outputs[0] == ramp(2 * first, 2));
    }
  });
}

TEST_P(ThreadsOn, ARunnerMayMoveToAnotherThread) {
  const std::unique_ptr<Device> device = open_device(GetParam(), program_.architecture);
  Runner runner(program_, *device);
  for (const float first : {1.0F, -7.0F}) {
    std::jthread(
        [&] { EXPECT_TRUE(runner.run(std::vector{ramp(first, 1)}).outputs[0] == ramp(2 * first, 2)); });
  }
}

TEST_P(ThreadsOn, EachMaySpreadItsSamplesOverTheCores) {
  constexpr int64_t kSamples = 12;
  on_each_thread([&](int thread) {
    const auto first = [&](int64_t sample) { return static_cast<float>(sample - 10 * thread); };
    int64_t right = 0;  // The callbacks are never called at the same time.
    run_samples(
        program_, GetParam(), {}, kSamples,
        [&](int64_t sample) { return std::vector{ramp(first(sample), 1)}; },
        [&](int64_t sample, const RunResult& result) {
          right += result.outputs[0] == ramp(2 * first(sample), 2);
        });
    EXPECT_EQ(right, kSamples);
  });
}

INSTANTIATE_TEST_SUITE_P(, ThreadsOn, testing::Values("ref", "rtl"),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace systile::test
