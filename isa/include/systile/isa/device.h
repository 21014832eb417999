#pragma once

// What runs instructions: the interpreter, the simulated RTL or a board. driver/ opens them.
// A device and its buffers belong to one thread at a time. Separate devices share nothing.

#include <systile/isa/architecture.h>
#include <systile/isa/error.h>
#include <systile/isa/instructions.h>
#include <systile/isa/integers.h>
#include <systile/isa/registers.h>

#include <chrono>
#include <memory>
#include <optional>

namespace systile {

/// What a core's identity registers say.
struct Identity {
  int64_t isa_version = isa::kIsaVersion;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t element_bits = 0;
  int64_t activation_banks = 0;
  int64_t activation_bank_bytes = 0;
  int64_t weight_rows = 0;
  int64_t accumulator_rows = 0;
  int64_t parameter_rows = 0;
  int64_t port_bits = 0;

  bool operator==(const Identity&) const = default;
};

Identity identity_of(const Architecture& architecture);

/// Throws Error, naming the field, unless the device has the program's shape and format, and memories that
/// are at least as large.
void require_compatible(const Architecture& program, const Identity& device);

inline constexpr int64_t kMaxBufferBytes = int64_t{1} << 31;

/// Device memory, and a copy on the host that starts as zeros. Only a sync moves bytes between the two.
/// A buffer must not outlive its device.
class Buffer {
 public:
  virtual ~Buffer() = default;

  /// The host's copy. Its size is a positive multiple of isa::kSizeAlignment.
  virtual std::span<std::byte> bytes() = 0;
  virtual void sync_to_device(Interval bytes) = 0;
  virtual void sync_from_device(Interval bytes) = 0;
  /// Where the core sees it.
  virtual uint64_t address() const = 0;

  int64_t size() { return std::ssize(bytes()); }
  Interval whole() { return {0, size()}; }
};

/// One run of the accelerator, on buffers of the device that runs it. Until the run has been waited for, they
/// must stay alive and must not be synced.
struct Launch {
  Buffer* code = nullptr;
  int64_t code_bytes = 0;
  Buffer* constants = nullptr;
  Buffer* variables = nullptr;
};

/// A run times out when either limit has passed. `ref` counts the fewest cycles that a core could need.
struct Deadline {
  int64_t cycles = 10'000'000;
  std::chrono::milliseconds time = std::chrono::hours(24);
};

struct EngineCycles {
  int64_t busy = 0;
  int64_t stalled = 0;

  bool operator==(const EngineCycles&) const = default;
};

struct DeviceReport {
  /// From start to done. `ref` has no clock: it gives none, and zeros in `engines`.
  std::optional<int64_t> cycles;
  /// In the order of isa::Engine.
  std::array<EngineCycles, isa::kEngines> engines{};
  int64_t saturated = 0;

  DeviceReport& operator+=(const DeviceReport& other);
};

struct EngineStatus {
  isa::EngineState state = isa::EngineState::Idle;
  /// Instructions finished in this run.
  int64_t finished = 0;
};
using EngineStatuses = std::array<EngineStatus, isa::kEngines>;

/// The enumerator's name, such as "DramRange".
std::string_view name_of(isa::Fault fault);

/// The run stopped early; a missed deadline is Fault::Aborted. The variables buffer is undefined, and the
/// device is ready for the next run.
class DeviceFault : public Error {
 public:
  DeviceFault(isa::Fault fault, const EngineStatuses& engines, std::string_view detail = {});

  isa::Fault fault() const { return fault_; }
  const EngineStatuses& engines() const { return engines_; }

 private:
  isa::Fault fault_;
  EngineStatuses engines_;
};

/// `ref` found that the result would depend on the hardware's timing, or on memory that nothing has written.
class RaceError : public Error {
 public:
  using Error::Error;
};

class Device {
 public:
  virtual ~Device() = default;

  /// As given to open_device, such as "rtl".
  virtual std::string name() const = 0;
  virtual const Identity& identity() const = 0;

  /// A buffer of at least `bytes`. Throws Error, saying how many bytes were needed.
  virtual std::unique_ptr<Buffer> allocate(int64_t bytes) = 0;

  /// Returns at once. Each start needs one wait before the next.
  virtual void start(const Launch& launch) = 0;
  /// Throws DeviceFault or another Error; either way the run is over.
  virtual DeviceReport wait(const Deadline& deadline) = 0;
};

/// The size that `Device::allocate` gives for `bytes`. Throws Error past kMaxBufferBytes.
int64_t buffer_size_for(int64_t bytes);

/// A new buffer, with `contents` and then zeros in both copies.
std::unique_ptr<Buffer> upload(Device& device, std::span<const std::byte> contents);

/// Uploads all three, runs the code once and reads `variables` back.
DeviceReport run_code(Device& device, std::span<const uint64_t> code, std::span<const std::byte> constants,
                      std::span<std::byte> variables, const Deadline& deadline = {});

}  // namespace systile
