// Numbers are converted in one dense pass, which vectorises, and laid out in another.

#include <systile/driver/bindings.h>
#include <systile/host/levels.h>
#include <systile/host/strided.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <cmath>

namespace systile::driver {
namespace {

template <typename Byte>
host::Strided<Byte> place_of(const Binding& binding, std::span<Byte> variables) {
  const Interval range = byte_range(binding);
  ensure(range.begin >= 0 && range.end <= std::ssize(variables), "a binding reaches outside its buffer");
  return {variables.data() + binding.offset, binding.strides};
}

bool keeps_its_bits(const Binding& b) {
  if (is_float(b.stored_type) || b.stored_type == DType::Int32) return true;
  return b.stored_type == b.value.type && b.scale == 1 && b.zero_point == 0;
}

/// A camera's pixels, for one.
bool only_changes_sign(const Binding& b) {
  return b.value.type == DType::UInt8 && b.stored_type == DType::Int8 && b.scale == 1 &&
         b.zero_point == INT8_MIN;
}

Tensor with_other_sign(const Tensor& bytes, DType type) {
  Tensor result = Tensor::unfilled(type, bytes.shape());
  std::ranges::transform(bytes.bytes(), result.mutable_bytes().begin(),
                         [](std::byte b) { return b ^ std::byte{0x80}; });
  return result;
}

void refuse_nan(const Binding& binding, std::span<const float> values) {
  const auto nan = std::ranges::find_if(values, [](float value) { return std::isnan(value); });
  require(nan == values.end(),
          "'{}' holds NaN at element {}, and NaN cannot be quantised; check the input data",
          binding.value.name, nan - values.begin());
}

Tensor stored_form(const Binding& binding, const Tensor& value, Rounding* rounding) {
  if (keeps_its_bits(binding)) return value;
  if (only_changes_sign(binding)) return with_other_sign(value, binding.stored_type);
  const Tensor reals = value.cast(DType::Float32);
  const host::Levels levels = host::to_levels(reals, binding.scale, binding.zero_point, binding.stored_type);
  if (levels.any_outside) refuse_nan(binding, reals.values<float>());
  if (rounding != nullptr && reals.size() > 0) {
    const auto [least, greatest] = host::extreme_levels(levels.values);
    *rounding = {least - binding.zero_point, greatest - binding.zero_point, levels.any_outside};
  }
  return levels.values;
}

}  // namespace

void write_binding(const Binding& binding, const Tensor& value, std::span<std::byte> variables,
                   Rounding* rounding) {
  const TensorSpec& spec = binding.value;
  if (value.type() != spec.type || value.size() != element_count(spec.shape)) {
    fail("'{}' is {} of shape {}, but the accelerator takes it as {} of shape {}", spec.name,
         name_of(value.type()), to_string(value.shape()), name_of(spec.type), to_string(spec.shape));
  }
  const Tensor stored = stored_form(binding, value, rounding);
  host::copy_elements(size_of(stored.type()), binding.extents,
                      {stored.bytes().data(), host::strides_of(binding.extents)},
                      place_of(binding, variables));
}

Tensor read_binding(const Binding& binding, std::span<const std::byte> variables) {
  Tensor stored = Tensor::unfilled(binding.stored_type, binding.value.shape);
  ensure(stored.size() == element_count(binding.extents), "a binding's extents do not hold its value");
  host::copy_elements(size_of(stored.type()), binding.extents, place_of(binding, variables),
                      {stored.mutable_bytes().data(), host::strides_of(binding.extents)});
  if (keeps_its_bits(binding)) return stored;
  if (only_changes_sign(binding)) return with_other_sign(stored, binding.value.type);
  return host::from_levels(stored, binding.scale, binding.zero_point).cast(binding.value.type);
}

}  // namespace systile::driver
