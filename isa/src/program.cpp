#include <systile/isa/device.h>
#include <systile/isa/program.h>

#include <algorithm>
#include <cmath>

namespace systile {
namespace {

/// Quantising is exact in float32 while a stored number less its zero point stays below 2^22.
constexpr int32_t kMaxZeroPoint = 1 << 21;

void validate_numbers(const Binding& b) {
  if (is_float(b.stored_type) || b.stored_type == DType::Int32) {
    require(b.stored_type == b.value.type, "it is {}, but is stored as {}", name_of(b.value.type),
            name_of(b.stored_type));
    return;
  }
  require(b.stored_type != DType::Int64 && b.stored_type != DType::Bool, "it cannot be stored as {}",
          name_of(b.stored_type));
  require(std::isfinite(b.scale) && b.scale > 0, "its scale is {}", b.scale);
  require(b.zero_point >= -kMaxZeroPoint && b.zero_point <= kMaxZeroPoint, "its zero point is {}",
          b.zero_point);
}

void validate_layout(const Binding& b, int64_t variables_bytes) {
  require(element_count(b.extents) == element_count(b.value.shape),
          "its shape {} does not fill the extents {}", to_string(b.value.shape), to_string(b.extents));
  require(b.strides.size() == b.extents.size(), "it has {} extents but {} strides", b.extents.size(),
          b.strides.size());
  for (const int64_t stride : b.strides) {
    require(stride >= -kMaxBufferBytes / 4 && stride <= kMaxBufferBytes / 4, "it has a stride of {}", stride);
  }
  require(b.offset >= 0 && b.offset <= variables_bytes, "its offset {} is outside the {} bytes of variables",
          b.offset, variables_bytes);
  const Interval range = byte_range(b);
  require(range.begin >= 0 && range.end <= variables_bytes,
          "its bytes {} to {} are outside the {} of variables", range.begin, range.end - 1, variables_bytes);
}

void validate_bindings(const std::vector<Binding>& bindings, int64_t variables_bytes) {
  for (const Binding& binding : bindings) {
    try {
      validate_numbers(binding);
      validate_layout(binding, variables_bytes);
    } catch (const Error& error) {
      fail("the binding of '{}' is wrong: {}", binding.value.name, error.what());
    }
  }
}

void validate_state(const StateSpec& state, int64_t variables_bytes) {
  const TensorSpec& value = state.value;
  require(std::ssize(state.initial) == element_count(value.shape) * size_of(value.type),
          "the state '{}' starts from {} bytes, which do not make {} {}", value.name, state.initial.size(),
          name_of(value.type), to_string(value.shape));
  if (!state.current && !state.previous) return;
  require(state.current && state.previous && state.current->value == value && state.previous->value == value,
          "the state '{}' lacks a binding of its own", value.name);
  validate_bindings({*state.current, *state.previous}, variables_bytes);
}

void validate_setting(const Setting& setting, const std::vector<TensorSpec>& inputs) {
  const auto input = std::ranges::find(inputs, setting.input, &TensorSpec::name);
  require(input != inputs.end() && !is_float(input->type) && element_count(input->shape) == 1,
          "the setting '{}' is no input of one integer", setting.input);
}

void validate_quality(const Program& program) {
  require(program.quality.empty() || program.quality.size() == program.outputs.size(),
          "it gives the quality of {} outputs, but has {}", program.quality.size(), program.outputs.size());
  for (const OutputQuality& quality : program.quality)
    require(std::isfinite(quality.sqnr_db), "the quality of '{}' is {} dB", quality.name, quality.sqnr_db);
}

void validate_range_check(const RangeCheck& check, int64_t layers) {
  require(check.layer >= RangeCheck::kOnHost && check.layer < layers,
          "the range check of '{}' belongs to layer {} of {}", check.tensor, check.layer, layers);
  require(std::isfinite(check.step) && check.step >= 0, "the range check of '{}' has a step of {}",
          check.tensor, check.step);
  require(std::isfinite(check.seen_min) && std::isfinite(check.seen_max),
          "the range check of '{}' has seen {} to {}", check.tensor, check.seen_min, check.seen_max);
}

void validate_preprocessing(const ImageOptions& options) {
  require(options.shorter_side >= 0, "its preprocessing has a shorter side of {}", options.shorter_side);
  require(std::isfinite(options.scale), "its preprocessing has a scale of {}", options.scale);
  for (const float mean : options.mean)
    require(std::isfinite(mean), "its preprocessing has a mean of {}", mean);
  for (const float deviation : options.deviation)
    require(std::isfinite(deviation) && deviation != 0, "its preprocessing has a deviation of {}", deviation);
}

}  // namespace

bool TensorSpec::is_open() const { return std::ranges::count(shape, kOpen) > 0; }

Interval byte_range(const Binding& binding) {
  if (element_count(binding.extents) == 0) return {};
  const int64_t width = size_of(binding.stored_type);
  Interval range = Interval::sized(binding.offset, width);
  for (size_t axis = 0; axis < binding.extents.size(); ++axis) {
    const int64_t reach = (binding.extents[axis] - 1) * binding.strides[axis] * width;
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

void validate(const Program& program) {
  validate(program.architecture);
  for (const int64_t bytes : {program.variables_bytes, static_cast<int64_t>(program.constants.size())}) {
    require(bytes >= 0 && bytes <= kMaxBufferBytes, "it needs a buffer of {} bytes, and the limit is {}",
            bytes, kMaxBufferBytes);
  }
  for (const TensorSpec& input : program.inputs) element_count(input.shape);
  for (const TensorSpec& output : program.outputs) {
    Shape least = output.shape;
    std::ranges::replace(least, TensorSpec::kOpen, 0);
    element_count(least);
  }
  for (const Segment& segment : program.segments) {
    if (const auto* accelerator = std::get_if<AcceleratorSegment>(&segment)) {
      validate_bindings(accelerator->inputs, program.variables_bytes);
      validate_bindings(accelerator->outputs, program.variables_bytes);
    }
  }
  for (const StateSpec& state : program.states) validate_state(state, program.variables_bytes);
  for (const Setting& setting : program.settings) validate_setting(setting, program.inputs);
  validate_quality(program);
  for (const RangeCheck& check : program.range_checks)
    validate_range_check(check, std::ssize(program.layers));
  if (program.preprocessing) validate_preprocessing(*program.preprocessing);
}

}  // namespace systile
