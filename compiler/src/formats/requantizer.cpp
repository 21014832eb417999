#include "formats/requantizer.h"

#include <algorithm>
#include <cmath>

namespace systile::ir {
namespace {

/// Any sum but zero saturates long before this.
constexpr double kLargestScale = 65535;
/// Sums have no step, but their units must stay within float32.
constexpr float kFinestStep = 1e-25F;

}  // namespace

Requantizer::Requantizer(const Format& output, const Ramp& ramp)
    : step_(output.scale() / ramp.gain), shift_(ramp.shift / ramp.gain) {
  const Quantization& q = output.quantization;
  levels_.zero = q.zero_point();
  levels_.low = q.quantize(ramp.low);
  levels_.high = q.quantize(ramp.high);
  // Saturating at the ends of its own types is part of what a quantised model computes.
  levels_.count_low = !output.is_given() && ramp.low < q.dequantize(q.low() - 1);
  levels_.count_high = !output.is_given() && ramp.high > q.dequantize(q.high() + 1);
}

Requantizer::Requantizer(Table table) : step_(table.inputs.quantization.scale()) {
  levels_.zero = table.inputs.quantization.zero_point();
  levels_.low = table.inputs.low;
  levels_.high = table.inputs.high;
  levels_.count_low = table.loses_below;
  levels_.count_high = table.loses_above;
  levels_.table = std::move(table.entries);
}

Requantizer Requantizer::whole_sums() {
  Requantizer requantizer(Format{{{kFinestStep}}});
  requantizer.levels_.raw = true;
  return requantizer;
}

void Requantizer::clamp_by_table(int32_t reach) {
  if (levels_.count_low && levels_.low == INT8_MIN) levels_.low = -reach;
  if (levels_.count_high && levels_.high == INT8_MAX) levels_.high = reach - 1;
  for (int32_t level = levels_.low; level <= levels_.high; ++level)
    levels_.table.push_back(static_cast<int16_t>(std::clamp(level, INT8_MIN, INT8_MAX)));
}

void Requantizer::widen(const Format& output, const Ramp& ramp, kernels::WideLevels levels) {
  const auto level_of = [&](double real) {
    return static_cast<int32_t>(std::clamp<double>(std::round(256 * (real / output.scale() + output.zero())),
                                                   levels.low, levels.high));
  };
  std::tie(levels.low, levels.high) = std::pair(level_of(ramp.low), level_of(ramp.high));
  levels_.wide = std::move(levels);
}

// A bias may take a quarter of the sums' range.
double Requantizer::largest_bias(const Architecture& architecture) const {
  return std::ldexp(1.0, static_cast<int>(sum_bits(architecture)) - 3);
}

double Requantizer::least_unit(double bias, const Architecture& architecture) const {
  return std::max(std::abs(bias + shift_), step_) / largest_bias(architecture);
}

bool Requantizer::is_whole_bias(double bias, double unit) const {
  constexpr double kFloatError = 1e-6;
  return std::abs(std::remainder(bias + shift_, unit)) <= kFloatError * std::abs(bias + shift_);
}

kernels::Epilogue Requantizer::epilogue(const Architecture& architecture, const std::vector<double>& units,
                                        const std::vector<double>& biases) const {
  kernels::Epilogue result = levels_;
  const size_t channels = std::max(units.size(), biases.size());
  result.bias.resize(channels);
  result.scale.resize(channels);
  for (size_t channel = 0; channel < channels; ++channel) {
    const double bias = biases[channel % biases.size()] + shift_;
    if (!std::isfinite(bias)) fail("a bias is {}, which cannot be quantised", bias);
    // Only a sum that is negligible beside its bias has a unit this small.
    const double unit = std::max(units[channel % units.size()], std::abs(bias) / largest_bias(architecture));
    result.bias[channel] = std::llround(bias / unit);
    result.scale[channel] = result.raw ? unit : std::min(unit / step_, kLargestScale);
  }
  return result;
}

}  // namespace systile::ir
