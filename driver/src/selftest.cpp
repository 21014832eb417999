#include <systile/driver/devices.h>
#include <systile/driver/selftest.h>

#include <systile/driver/selftest_programs.h>

namespace systile {
namespace {

constexpr Deadline kDeadline{.cycles = 50'000'000};
/// A timed transfer goes over this much of DRAM again and again, in runs of at most kLongestRun elements.
constexpr int64_t kTimedElements = 1 << 18;
constexpr int64_t kLongestRun = 1 << 14;
/// The host's delays only lower a measured clock, so this need allow for no more than rounding and crystals.
constexpr double kClockTolerance = 1.01;

std::string compare(const driver::BuiltInProgram& program, Device& device, Device& ref) {
  std::vector<std::byte> expected(program.variables_bytes);
  std::vector<std::byte> actual(program.variables_bytes);
  const int64_t saturated = run_code(ref, program.code, program.constants, expected, kDeadline).saturated;
  DeviceReport report;
  try {
    report = run_code(device, program.code, program.constants, actual, kDeadline);
  } catch (const Error& error) {
    return error.what();
  }
  const auto [wanted, got] = std::mismatch(expected.begin(), expected.end(), actual.begin());
  if (wanted != expected.end()) {
    return fmt::format("byte {} of {} is {:#04x}, not {:#04x}", wanted - expected.begin(), expected.size(),
                       static_cast<int>(*got), static_cast<int>(*wanted));
  }
  return report.saturated == saturated
             ? ""
             : fmt::format("{} values saturated, not {}", report.saturated, saturated);
}

struct Timing {
  double bytes = 0;
  double cycles = 0;
  std::chrono::duration<double> time{};
};

/// The runs land on each other, which leaves their data undefined. Nothing reads it.
Timing time_transfers(Device& device, bool reading, std::chrono::milliseconds least) {
  const Architecture a = architecture_of(device.identity());
  const int64_t length = std::min(kLongestRun, reading ? a.weight_rows * a.columns : a.bank_elements());
  const int64_t bytes = kTimedElements * a.element_bytes();
  const std::unique_ptr<Buffer> data = upload(device, std::vector<std::byte>(bytes));
  isa::Transfer transfer{.length = length, .rows = kTimedElements / length, .dram_row_step = length};
  for (;; transfer.planes *= 4) {
    std::vector<uint64_t> code;
    isa::encode(
        {reading ? isa::Action(isa::Load{isa::DramBuffer::Constants, isa::ChipMemory::Weights, transfer})
                 : isa::Action(isa::Store{transfer})},
        code);
    const std::unique_ptr<Buffer> uploaded = upload(device, std::as_bytes(std::span(code)));
    const auto begun = std::chrono::steady_clock::now();
    device.start({uploaded.get(), 8 * std::ssize(code), data.get(), data.get()});
    const DeviceReport report = device.wait({.cycles = kDeadline.cycles + 8 * bytes * transfer.planes});
    const auto time = std::chrono::steady_clock::now() - begun;
    if (time >= least || transfer.planes == isa::kMaxCount)
      return Timing{static_cast<double>(bytes * transfer.planes),
                    static_cast<double>(report.cycles.value_or(0)), time};
  }
}

}  // namespace

Architecture architecture_of(const Identity& identity) {
  Architecture a;
  a.rows = identity.rows;
  a.columns = identity.columns;
  a.format = identity.element_bits == 8 ? NumberFormat::Int8 : NumberFormat::Int16;
  a.activation_banks = identity.activation_banks;
  a.activation_bank_bytes = identity.activation_bank_bytes;
  a.weight_rows = identity.weight_rows;
  a.accumulator_rows = identity.accumulator_rows;
  a.parameter_rows = identity.parameter_rows;
  a.port_bits = identity.port_bits;
  try {
    validate(a);
    require_compatible(a, identity);
  } catch (const Error& error) {
    fail("the device's identity registers describe no core that this Systile knows: {}", error.what());
  }
  return a;
}

std::vector<SelfTestCheck> check_device(Device& device) {
  const Architecture architecture = architecture_of(device.identity());
  const std::unique_ptr<Device> ref = open_device("ref", architecture, {.ref = {.loops = RefLoops::Plain}});
  std::vector<SelfTestCheck> checks;
  for (const driver::BuiltInProgram& program : driver::selftest_programs(architecture)) {
    if (isa::version_needed(program.code) <= device.identity().isa_version)
      checks.push_back({program.name, compare(program, device, *ref)});
  }
  return checks;
}

std::string clock_failure(double measured_mhz, double stated_mhz) {
  if (measured_mhz <= stated_mhz * kClockTolerance) return "";
  return fmt::format(
      "the clock is {:.4g} MHz, above the {:g} MHz that met timing, so results may be "
      "wrong; restart the board, and run 'systile flash' before any other design is loaded",
      measured_mhz, stated_mhz);
}

std::optional<DeviceSpeed> measure_device(Device& device, std::chrono::milliseconds least) {
  if (!run_code(device, {}, {}, {}).cycles) return std::nullopt;
  const Timing read = time_transfers(device, true, least);
  const Timing write = time_transfers(device, false, least);
  return DeviceSpeed{read.bytes / read.cycles, write.bytes / write.cycles,
                     (read.cycles + write.cycles) / (read.time + write.time).count() / 1e6};
}

}  // namespace systile
