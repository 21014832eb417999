#pragma once

// Holds one device to another on random programs.
//   SYSTILE_RANDOM_PROGRAMS  how many each test runs     SYSTILE_RANDOM_SEED  the first seed

#include <systile/isa/device.h>

#include "architectures.h"
#include "random_program.h"

namespace systile::test {

/// What the small architectures lack: the widest port, a single bank, UltraRAM and int16 on narrow
/// multipliers.
inline Architecture int16_wide_port() {
  Architecture architecture = small_architecture("int16_8x4", 8, 4, NumberFormat::Int16, 18, 512, 1);
  architecture.ultra_ram = true;
  return architecture;
}

inline int64_t number_from_environment(const char* name, int64_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : fallback;
}

inline Interval seeds(int64_t count) {
  return Interval::sized(number_from_environment("SYSTILE_RANDOM_SEED", 1),
                         number_from_environment("SYSTILE_RANDOM_PROGRAMS", count));
}

/// A buffer inside a larger one, whose other bytes must not change. Only a card's driver takes it with
/// guards.
class GuardedBuffer : public Buffer {
 public:
  GuardedBuffer(Device& device, std::span<const std::byte> contents, int64_t guard)
      : inside_(Interval::sized(guard, buffer_size_for(std::ssize(contents)))),
        expected_(inside_.end + guard, kGuard) {
    std::copy(contents.begin(), contents.end(), expected_.begin() + guard);
    outer_ = upload(device, expected_);
  }

  std::span<std::byte> bytes() override { return outer_->bytes().subspan(inside_.begin, inside_.size()); }
  void sync_to_device(Interval bytes) override { outer_->sync_to_device(moved(bytes)); }
  void sync_from_device(Interval bytes) override { outer_->sync_from_device(moved(bytes)); }
  uint64_t address() const override { return outer_->address() + inside_.begin; }

  Buffer* for_launch() { return inside_.begin == 0 ? outer_.get() : this; }

  /// Empty if the device's copy holds `contents`, with all around them as it was.
  std::string difference_from(std::span<const std::byte> contents) {
    std::copy(contents.begin(), contents.end(), expected_.begin() + inside_.begin);
    outer_->sync_from_device(outer_->whole());
    const auto [wanted, got] = std::mismatch(expected_.begin(), expected_.end(), outer_->bytes().begin());
    if (wanted == expected_.end()) return "";
    return fmt::format("byte {} is {:#04x}, not {:#04x}", wanted - expected_.begin() - inside_.begin,
                       static_cast<int>(*got), static_cast<int>(*wanted));
  }

 private:
  static constexpr std::byte kGuard{0x5c};

  Interval moved(Interval bytes) const { return Interval::sized(inside_.begin + bytes.begin, bytes.size()); }

  Interval inside_;
  std::vector<std::byte> expected_;
  std::unique_ptr<Buffer> outer_;
};

/// Code and the memory that it starts with.
struct Job {
  Job(std::vector<uint64_t> words, std::vector<std::byte> constant_bytes,
      std::vector<std::byte> variable_bytes)
      : code(std::move(words)), constants(std::move(constant_bytes)), variables(std::move(variable_bytes)) {}
  Job(const RandomProgram& program)
      : Job(isa::encode(program.instructions), program.constants, program.variables) {}

  std::span<const std::byte> code_bytes() const { return std::as_bytes(std::span(code)); }

  std::vector<uint64_t> code;
  std::vector<std::byte> constants;
  std::vector<std::byte> variables;
};

struct UploadedJob {
  UploadedJob(Device& device, const Job& job, int64_t guard = 0)
      : code(device, job.code_bytes(), guard),
        constants(device, job.constants, guard),
        variables(device, job.variables, guard),
        launch{code.for_launch(), std::ssize(job.code_bytes()), constants.for_launch(),
               variables.for_launch()} {}

  GuardedBuffer code, constants, variables;
  Launch launch;
};

/// Empty if `actual` leaves every byte of the three buffers, and `guard` bytes around each, as `expected`
/// does. What `expected` throws passes through.
inline std::string difference(const Job& job, Device& expected, Device& actual, int64_t guard = 0) {
  std::vector<std::byte> wanted = job.variables;
  const int64_t saturated = run_code(expected, job.code, job.constants, wanted).saturated;
  UploadedJob uploaded(actual, job, guard);
  DeviceReport report;
  try {
    actual.start(uploaded.launch);
    report = actual.wait({.cycles = 2'000'000});
  } catch (const Error& error) {
    return error.what();
  }
  if (const std::string found = uploaded.variables.difference_from(wanted); !found.empty()) return found;
  if (!uploaded.code.difference_from(job.code_bytes()).empty()) return "the code has changed";
  if (!uploaded.constants.difference_from(job.constants).empty()) return "the constants have changed";
  return report.saturated == saturated ? ""
                                       : fmt::format("{} saturated, not {}", report.saturated, saturated);
}

}  // namespace systile::test
