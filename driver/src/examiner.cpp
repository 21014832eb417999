#include "examiner.h"

#include <systile/driver/bindings.h>

#include "ref/ref_device.h"

namespace systile::driver {

Examiner::Examiner(const RangeChecks& checks, const std::vector<Step>& steps,
                   const std::vector<StateSpec>& states, std::span<const std::byte> constants,
                   int64_t variables_bytes)
    : checks_(checks),
      steps_(steps),
      states_(states),
      device_(ref::open(checks.architecture(), {.check_races = false}, &examination_)),
      constants_(upload(*device_, constants)),
      variables_(device_->allocate(variables_bytes)) {}

Tensor Examiner::value_for(const Binding& binding, const Tensor& value) const {
  if (!examination_.mirrors || checks_.check_of(binding) == nullptr) return value;
  const auto real_of = [&](int64_t level) {
    return static_cast<double>(level - binding.zero_point) * binding.scale;
  };
  const double low = real_of(checks_.architecture().element_min());
  const double high = real_of(checks_.architecture().element_max());
  Tensor reals = value.cast(DType::Float32);
  for (float& real : reals.mutable_values<float>()) real = static_cast<float>(mirrored(real, low, high));
  return reals.cast(value.type());
}

void Examiner::run(const Step& step, std::map<std::string, Tensor>& values) {
  const auto& segment = std::get<AcceleratorSegment>(step.work);
  for (const Binding& binding : segment.inputs) {
    variables_->sync_from_device(byte_range(binding));
    write_binding(binding, value_for(binding, values.at(binding.value.name)), variables_->bytes());
    variables_->sync_to_device(byte_range(binding));
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span(segment.code));
  const std::unique_ptr<Buffer> code = upload(*device_, bytes);
  device_->start({code.get(), std::ssize(bytes), constants_.get(), variables_.get()});
  device_->wait({.cycles = INT64_MAX});  // This code has already run to its end.
  for (const Binding& binding : segment.outputs) {
    variables_->sync_from_device(byte_range(binding));
    values.insert_or_assign(binding.value.name, read_output(step, binding, variables_->bytes()));
  }
}

Examiner::Result Examiner::examine(std::map<std::string, Tensor> inputs, bool mirrors) {
  examination_.mirrors = mirrors;
  Result result{{}, std::move(inputs)};
  for (const StateSpec& state : states_) {
    if (!state.current) continue;
    write_binding(*state.current, result.values.at(state.value.name), variables_->bytes());
    variables_->sync_to_device(byte_range(*state.current));
  }
  for (const Step& step : steps_) {
    if (const auto* segment = std::get_if<AcceleratorSegment>(&step.work)) {
      run(step, result.values);
      for (size_t i = 0; i < std::min(segment->layer_of.size(), examination_.clippings.size()); ++i)
        result.layers[segment->layer_of[i]] += examination_.clippings[i];
    } else {
      host::run(std::get<host::Subgraph>(step.work), result.values);
    }
    for (const std::string& name : step.dead) result.values.erase(name);
  }
  for (const StateSpec& state : states_) {
    if (!state.current) continue;
    variables_->sync_from_device(byte_range(*state.current));
    result.values[state.next] = read_binding(*state.current, variables_->bytes());
  }
  return result;
}

}  // namespace systile::driver
