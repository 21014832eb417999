#include <systile/driver/bindings.h>
#include <systile/driver/host_times.h>
#include <systile/isa/error.h>

#include <algorithm>

#include "steps.h"
#include "stopwatch.h"

namespace systile {
namespace {

/// An estimate must not take the time, or the memory, that running such a program would.
constexpr int64_t kMostBytes = int64_t{1} << 28;
constexpr double kMostSeconds = 2;
/// The first is slowed by cold caches and fresh pages.
constexpr int kMostRehearsals = 4;
constexpr double kEnoughSeconds = 0.1;

bool is_huge(const Program& program) {
  int64_t bytes = program.variables_bytes;
  for (const auto* specs : {&program.inputs, &program.outputs}) {
    for (const TensorSpec& spec : *specs)
      bytes += spec.is_open() ? 0 : element_count(spec.shape) * size_of(spec.type);
  }
  return bytes > kMostBytes;
}

std::map<std::string, Tensor> made_up_inputs(const Program& program) {
  std::map<std::string, Tensor> values;
  for (const TensorSpec& spec : program.inputs) {
    Tensor& input = values[spec.name] = Tensor(is_float(spec.type) ? DType::Float32 : spec.type, spec.shape);
    if (is_float(spec.type)) std::ranges::fill(input.mutable_values<float>(), 0.5F);
    input = input.cast(spec.type);
  }
  for (const StateSpec& state : program.states) values[state.value.name] = state.initial_value();
  return values;
}

/// Every byte that the accelerator would have left is `filler`.
HostTimes rehearse(std::span<const driver::Step> steps, std::map<std::string, Tensor> values,
                   std::span<std::byte> variables, std::byte filler) {
  HostTimes times;
  int32_t launches = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(kMostSeconds);
  for (const driver::Step& step : steps) {
    require(std::chrono::steady_clock::now() < deadline, "it takes too long");
    if (const auto* segment = std::get_if<AcceleratorSegment>(&step.work)) {
      for (const Binding& binding : segment->inputs) {
        const driver::Stopwatch stopwatch(times, HostWork::Inputs, launches);
        driver::write_binding(binding, values.at(binding.value.name), variables);
      }
      ++launches;
      for (const Binding& binding : segment->outputs) {
        const Interval bytes = byte_range(binding);
        std::fill_n(variables.begin() + bytes.begin, bytes.size(), filler);
        const driver::Stopwatch stopwatch(times, HostWork::Outputs, launches);
        values.insert_or_assign(binding.value.name, driver::read_output(step, binding, variables));
      }
    } else {
      const driver::Stopwatch stopwatch(times, HostWork::Nodes, launches);
      host::run(std::get<host::Subgraph>(step.work), values);
    }
    for (const std::string& name : step.dead) values.erase(name);
  }
  return times;
}

}  // namespace

double HostTimes::seconds() const {
  double total = 0;
  for (const HostSpan& span : spans) total += span.seconds;
  return total;
}

double HostTimes::seconds(HostWork work) const {
  double total = 0;
  for (const HostSpan& span : spans) total += span.work == work ? span.seconds : 0;
  return total;
}

std::optional<HostTimes> time_host(const Program& program) {
  validate(program);
  if (is_huge(program)) return std::nullopt;
  const std::vector<driver::Step> steps = driver::plan_steps(program);
  const std::map<std::string, Tensor> inputs = made_up_inputs(program);
  std::vector<std::byte> variables(program.variables_bytes);
  double spent = 0;
  // The lowest levels are an empty scene. Where a root or an index cannot take those, others may do.
  for (const std::byte filler : {std::byte{0x80}, std::byte{0}, std::byte{0x7f}}) {
    std::optional<HostTimes> quickest;
    try {
      for (int done = 0; done < kMostRehearsals && spent < kEnoughSeconds; ++done) {
        const driver::Stopwatch stopwatch(spent);
        HostTimes times = rehearse(steps, inputs, variables, filler);
        if (!quickest || times.seconds() < quickest->seconds()) quickest = std::move(times);
      }
    } catch (const Error&) {
      if (!quickest) continue;
    }
    return quickest;
  }
  return std::nullopt;
}

}  // namespace systile
