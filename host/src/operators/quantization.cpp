// Between real values and their integer codes.

#include <systile/host/levels.h>

#include <algorithm>
#include <cmath>

#include "arithmetic.h"
#include "layout.h"

namespace systile::host {
namespace {

/// Turns a scale or a zero point into a tensor that broadcasts to the data.
using Spread = std::function<Tensor(const Tensor&)>;

Spread spread_blocks(const Call& call, int64_t block_size) {
  const int64_t axis = call.axis(1);
  const int64_t extent = call.shape()[axis];
  Shape blocks = call.shape();
  blocks[axis] = divide_up(extent, block_size);
  call.expect_shape(1, "scale", blocks);
  return [=](const Tensor& values) {
    Integers indices = first_integers(extent);
    for (int64_t& index : indices) index /= block_size;
    return take(values, axis, indices);
  };
}

Spread plan_spread(const Call& call) {
  call.expect_float(1);
  const int64_t block_size = call.node.integer("block_size", 0);
  require(block_size >= 0 && block_size <= kMaxElements, "block_size {} is out of range", block_size);
  const bool is_per_tensor = block_size == 0 && element_count(call.shape(1)) == 1;
  if (call.has(2) && !(is_per_tensor && element_count(call.shape(2)) == 1)) {
    call.expect_shape(2, "zero_point", call.shape(1));
  }
  if (block_size > 0) return spread_blocks(call, block_size);
  Shape shape;
  if (!is_per_tensor) {
    const int64_t axis = call.axis(1);
    shape.assign(call.rank() - axis, 1);
    shape[0] = call.shape()[axis];
    call.expect_shape(1, "scale", {shape[0]});
  }
  return [shape](const Tensor& values) { return values.reshaped(shape); };
}

DType type_attribute(const Call& call, const std::string& key, DType fallback) {
  const int64_t number = call.node.integer(key, 0);
  return number == 0 ? fallback : dtype_of_onnx(number);
}

/// Of a conversion that has one.
int32_t zero_point_of(Inputs inputs) {
  const Tensor* zero = optional_input(inputs, 2);
  return zero == nullptr ? 0 : zero->cast(DType::Int32).values<int32_t>()[0];
}

bool has_one_float_scale(const Call& call) {
  return call.type(1) == DType::Float32 && element_count(call.shape(1)) == 1;
}

// `saturate` concerns only 8-bit floats; integers always saturate.
Plan quantize(const Call& call) {
  call.expect_type(0, {DType::Float32, DType::Float16, DType::Int32});
  const Spread spread = plan_spread(call);
  const DType type = type_attribute(call, "output_dtype", call.has(2) ? call.type(2) : DType::UInt8);
  require(!is_float(type) && type != DType::Bool && type != DType::Int64, "cannot quantise to {}",
          name_of(type));
  if (call.has(2)) call.expect_type(2, {type});
  const DType precision = type_attribute(call, "precision", call.type(1));
  require(is_float(precision), "precision must be a float type, not {}", name_of(precision));
  const bool is_plain = has_one_float_scale(call) && precision == DType::Float32 && has_levels(type);
  return produce(type, call.shape(), [=](Inputs inputs) {
    if (is_plain) {
      const Tensor reals = inputs[0]->cast(precision);
      const float scale = inputs[1]->values<float>()[0];
      const Levels levels = to_levels(reals, scale, zero_point_of(inputs), type);
      const auto is_nan = [=](float real) { return std::isnan(real / scale); };
      if (!levels.any_outside || std::ranges::none_of(reals.values<float>(), is_nan)) return levels.values;
    }
    const Tensor quotients = divide(inputs[0]->cast(precision), spread(inputs[1]->cast(precision)));
    Tensor steps = quotients.cast(precision).cast(DType::Float64);
    for (double& step : steps.mutable_values<double>()) {
      require(!std::isnan(step), "cannot quantise NaN; check the input and the scale");
      step = std::rint(step);
    }
    const Tensor* zero = optional_input(inputs, 2);
    return zero == nullptr ? steps : add(steps, spread(*zero));
  });
}

std::vector<Tensor> quantize_over_range(const Tensor& input) {
  float low = 0;
  float high = 0;
  for (const float real : input.values<float>()) {
    require(std::isfinite(real), "cannot quantise {}; check the input", real);
    low = std::min(low, real);
    high = std::max(high, real);
  }
  const float step = (high - low) / UINT8_MAX;
  const float scale = step > 0 ? step : 1;
  const auto to_byte = [](float level) {
    return static_cast<uint8_t>(std::clamp<float>(level, 0, UINT8_MAX));
  };
  const uint8_t zero = to_byte(std::rint(-low / scale));
  Tensor bytes(DType::UInt8, input.shape());
  std::transform(input.values<float>().begin(), input.values<float>().end(),
                 bytes.mutable_values<uint8_t>().begin(),
                 [&](float real) { return to_byte(std::rint(real / scale) + static_cast<float>(zero)); });
  return {bytes, scalar(scale), scalar(zero)};
}

Plan quantize_dynamically(const Call& call) {
  call.expect_type(0, {DType::Float32});
  return {{{DType::UInt8, call.shape()}, {DType::Float32, {}}, {DType::UInt8, {}}},
          [](Inputs inputs) { return quantize_over_range(*inputs[0]); }};
}

Plan dequantize(const Call& call) {
  call.expect_type(0, {DType::Int8, DType::UInt8, DType::Int16, DType::UInt16, DType::Int32});
  if (call.has(2)) call.expect_type(2, {call.type()});
  const Spread spread = plan_spread(call);
  const DType type = type_attribute(call, "output_dtype", call.type(1));
  require(is_float(type), "cannot dequantise to {}", name_of(type));
  const bool is_plain = has_one_float_scale(call) && type == DType::Float32 && has_levels(call.type());
  return produce(type, call.shape(), [=](Inputs inputs) {
    if (is_plain) return from_levels(*inputs[0], inputs[1]->values<float>()[0], zero_point_of(inputs));
    Tensor steps = inputs[0]->cast(working_type(type));
    if (const Tensor* zero = optional_input(inputs, 2)) steps = subtract(steps, spread(*zero));
    return multiply(steps, spread(*inputs[1]));
  });
}

}  // namespace

std::span<const Row> quantization_operators() {
  static const Row rows[] = {
      {{"DequantizeLinear", 2, 3, 1, {"axis", "block_size", "output_dtype"}}, dequantize},
      {{"DynamicQuantizeLinear", 1, 1, 3, {}}, quantize_dynamically},
      {{"QuantizeLinear", 2, 3, 1, {"axis", "block_size", "output_dtype", "precision", "saturate"}},
       quantize},
  };
  return rows;
}

}  // namespace systile::host
