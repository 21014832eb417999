// `ref`: runs the instructions one after another, in program order.

#include "ref_device.h"

#include <cstring>
#include <unordered_set>
#include <utility>

#include "addressing.h"
#include "byte_loops.h"
#include "mirrored_buffer.h"
#include "races.h"
#include "targets.h"

namespace systile {

RefLoops fastest_ref_loops() {
#ifdef SYSTILE_AVX2
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni")) {
    return RefLoops::Avx512;
  }
  if (__builtin_cpu_supports("avx2")) return RefLoops::Avx2;
#endif
  return RefLoops::Portable;
}

namespace ref {
namespace {

using isa::Fault;

constexpr size_t kMostRememberedPrograms = 1024;

/// Fewer cycles than any core spends on the action, so that a deadline bounds the interpreter's work too.
struct LeastCycles {
  const Chip& chip;

  static double runs(const isa::Transfer& t) { return static_cast<double>(t.planes * t.rows); }
  double transfer(const isa::Transfer& t, size_t limit) const {
    // A longer run faults at once.
    const int64_t length = std::min(t.length, static_cast<int64_t>(limit));
    return runs(t) * static_cast<double>(ceil_div(length, chip.architecture.port_bytes())) / 2;
  }
  double operator()(const isa::Load& load) const {
    return transfer(load.transfer, std::max(chip.constants.size(), chip.variables.size()));
  }
  double operator()(const isa::Store& store) const { return transfer(store.transfer, chip.variables.size()); }
  double operator()(const isa::Matrix& m) const {
    const isa::Window& w = m.window;
    return static_cast<double>(m.groups * w.positions() *
                               ceil_div(w.taps() * w.channels, chip.architecture.rows));
  }
  double operator()(const isa::Vector& v) const {
    const int64_t taps = v.taps == isa::TapMode::None ? 1 : v.window.taps();
    return static_cast<double>(groups_of(chip, v) * v.window.positions()) * static_cast<double>(taps);
  }
  double operator()(const isa::Table& /*table*/) const { return 1; }
  double operator()(const isa::Wait& /*wait*/) const { return 0; }
};

struct Execute {
  Chip& chip;
  ByteSums& byte_sums;
  RefLoops loops;

  void operator()(const isa::Load& action) const { load(chip, action); }
  void operator()(const isa::Store& action) const { store(chip, action); }
  void operator()(const isa::Table& action) const { fill_table(chip, action); }
  void operator()(const isa::Wait& /*action*/) const {}
  void operator()(const isa::Matrix& action) const {
    loops == RefLoops::Plain ? plain_matrix(chip, action) : fast_matrix(chip, byte_sums, action, loops);
  }
  void operator()(const isa::Vector& action) const {
    if (loops == RefLoops::Plain) return plain_vector(chip, action);
    if (chip.element_bits == 8) {
      if (byte_vector(chip, byte_sums, action, loops)) return;
      byte_sums.widen(action, chip);
    }
    fast_vector(chip, action, loops);
  }
};

std::span<std::byte> device_bytes(Buffer* buffer) {
  return dynamic_cast<driver::MirroredBuffer&>(*buffer).device_bytes();
}

struct Fetched {
  std::string code;
  std::vector<isa::Instruction> program;
  std::vector<Order> orders;
};

Fetched fetch(std::string_view code) {
  if (code.size() % 8 != 0) throw DeviceFault(Fault::BadArguments, {});
  std::vector<uint64_t> words(code.size() / 8);
  std::ranges::copy(code, reinterpret_cast<char*>(words.data()));
  Fetched fetched{std::string(code), {}, {}};
  try {
    fetched.program = isa::decode(words);
  } catch (const Error& error) {
    throw DeviceFault(Fault::IllegalInstruction, {}, error.what());
  }
  fetched.orders = order_by_tokens(fetched.program);
  return fetched;
}

class RefDevice : public Device {
 public:
  RefDevice(const Architecture& architecture, const RefOptions& options, driver::Examination* examination)
      : chip_(architecture),
        byte_sums_(architecture),
        identity_(identity_of(architecture)),
        options_(options),
        examination_(examination) {}

  std::string name() const override { return "ref"; }
  const Identity& identity() const override { return identity_; }
  std::unique_ptr<Buffer> allocate(int64_t bytes) override {
    return std::make_unique<driver::MirroredBuffer>(buffer_size_for(bytes));
  }

  void start(const Launch& launch) override {
    ensure(!launch_, "a run was started before the last was waited for");
    ensure(launch.code_bytes >= 0 && launch.code_bytes <= launch.code->size(),
           "the code overruns its buffer");
    launch_ = launch;
  }

  DeviceReport wait(const Deadline& deadline) override {
    ensure(launch_.has_value(), "there is no run to wait for");
    const Launch launch = *std::exchange(launch_, std::nullopt);
    chip_.constants = device_bytes(launch.constants);
    chip_.variables = device_bytes(launch.variables);
    chip_.saturated = 0;
    const std::string_view code(reinterpret_cast<const char*>(device_bytes(launch.code).data()),
                                launch.code_bytes);
    if (code != last_.code) last_ = fetch(code);
    const bool checks_races = options_.check_races && !race_free_.contains(last_.code);
    interpret(last_.program, last_.orders, deadline, checks_races);
    if (checks_races && race_free_.size() < kMostRememberedPrograms) race_free_.insert(last_.code);
    return {.cycles = std::nullopt, .saturated = std::min<int64_t>(chip_.saturated, UINT32_MAX)};
  }

 private:
  void interpret(std::span<const isa::Instruction> program, std::span<const Order> orders,
                 const Deadline& deadline, bool check_races) {
    const auto begun = std::chrono::steady_clock::now();
    std::optional<RaceChecker> races;
    if (check_races) races.emplace(chip_, program, orders);
    if (examination_ != nullptr) examination_->clippings.assign(program.size(), {});
    chip_.mirrors = examination_ != nullptr && examination_->mirrors;
    EngineStatuses engines;
    std::array<double, isa::kEngines> cycles{};
    for (size_t i = 0; i < program.size(); ++i) {
      const isa::Action& action = program[i].action;
      const size_t engine = orders[i].engine;
      chip_.clipping = examination_ != nullptr ? &examination_->clippings[i] : nullptr;
      try {
        check_limits(chip_, action);
        cycles[engine] += std::visit(LeastCycles{chip_}, action);
        check_deadline(deadline, cycles[engine], std::chrono::steady_clock::now() - begun);
        std::visit(Execute{chip_, byte_sums_, options_.loops}, action);
      } catch (const Stop& stop) {
        engines[engine].state = isa::EngineState::Busy;
        throw DeviceFault(stop.fault, engines, fmt::format("{}, at {}", stop.detail, describe(program, i)));
      }
      if (races) races->check(i);
      engines[engine].finished = orders[i].ordinal;
    }
  }

  static void check_deadline(const Deadline& deadline, double cycles, std::chrono::nanoseconds elapsed) {
    if (cycles > static_cast<double>(deadline.cycles)) {
      throw Stop(Fault::Aborted, fmt::format("it did not finish within {} cycles", deadline.cycles));
    }
    if (std::chrono::duration_cast<std::chrono::milliseconds>(elapsed) >= deadline.time) {
      throw Stop(Fault::Aborted, fmt::format("it did not finish within {} ms", deadline.time.count()));
    }
  }

  Chip chip_;
  ByteSums byte_sums_;
  Identity identity_;
  RefOptions options_;
  driver::Examination* examination_;
  std::optional<Launch> launch_;
  /// Most models are one launch, which runs again and again.
  Fetched last_;
  /// Code that has run to its end. No address depends on data, so it has no race on any other input either.
  std::unordered_set<std::string> race_free_;
};

}  // namespace

std::unique_ptr<Device> open(const Architecture& architecture, const RefOptions& options,
                             driver::Examination* examination) {
  require(options.loops <= fastest_ref_loops(), "this processor cannot run the loops that were asked of ref");
  return std::make_unique<RefDevice>(architecture, options, examination);
}

}  // namespace ref
}  // namespace systile
