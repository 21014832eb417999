#pragma once

// One simulated core, within reach both of its driver and of the test, with `ref` beside it.

#include <gtest/gtest.h>
#include <systile/driver/simulator.h>

#include "support/random_check.h"

namespace systile::test {

/// Keeps the load engine busy for 2^33 cycles.
inline const isa::Load kEndlessLoad{.transfer = {0, 0, 1, isa::kMaxCount, 0, 0, isa::kMaxCount}};

inline constexpr int64_t kConstantsBytes = 2048;
inline constexpr int64_t kVariablesBytes = 4096;

inline Job job_of(std::vector<uint64_t> code) {
  Job job(std::move(code), std::vector<std::byte>(kConstantsBytes), std::vector<std::byte>(kVariablesBytes));
  for (int64_t i = 0; i < kConstantsBytes; ++i)
    job.constants[i] = static_cast<std::byte>(i * 37 + i / 256 + 1);
  return job;
}
inline Job job_of(const std::vector<isa::Instruction>& program) { return job_of(isa::encode(program)); }

template <typename Action>
isa::Fault fault_in(Action action) {
  try {
    action();
  } catch (const DeviceFault& stopped) {
    return stopped.fault();
  }
  return isa::Fault::None;
}

inline isa::Fault fault_of(Device& device, Job job, int64_t cycles = 200'000) {
  return fault_in([&] { run_code(device, job.code, job.constants, job.variables, {.cycles = cycles}); });
}

class Bench : public testing::TestWithParam<Architecture> {
 protected:
  explicit Bench(bool random_stalls = true)
      : card_(driver::open_simulator(a_, {.random_stalls = random_stalls, .random_state = true})) {}

  uint32_t read(isa::Register r, uint32_t word = 0) {
    return card_->read(static_cast<uint32_t>(r) + 4 * word);
  }
  void write(isa::Register r, uint32_t value, uint32_t word = 0) {
    card_->write(static_cast<uint32_t>(r) + 4 * word, value);
  }

  /// Empty if the core gets a program right that uses every engine. Each call takes another.
  std::string next_program() { return difference(random_program(a_, ++programs_, 6), *ref_, *rtl_); }

  const Architecture a_ = GetParam();
  const std::shared_ptr<driver::SimulatedCard> card_;
  const std::unique_ptr<Device> rtl_ = driver::drive(card_, "rtl");
  const std::unique_ptr<Device> ref_ = open_device("ref", a_);

 private:
  uint64_t programs_ = 0;
};

inline auto both_formats() { return testing::Values(int8_square(), int16_square()); }
inline std::string name_of_case(const testing::TestParamInfo<Architecture>& info) { return info.param.name; }

}  // namespace systile::test
