#include "lower/target.h"

#include <algorithm>
#include <cmath>

#include "lower/activation.h"

namespace systile::lowering {
namespace {

/// Any sum but zero saturates long before this.
constexpr double kLargestScale = 65535;

kernels::Epilogue levels_of(const Grid& grid) {
  kernels::Epilogue epilogue;
  epilogue.zero = grid.zero;
  epilogue.low = grid.low;
  epilogue.high = grid.high;
  // Saturating at the ends of its own grid is part of what a quantised model computes.
  epilogue.count_low = epilogue.count_high = grid.origin != nullptr;
  return epilogue;
}

/// A bias may take a quarter of the accumulator's range.
double largest_bias(const Architecture& architecture) {
  return std::ldexp(1.0, static_cast<int>(architecture.accumulator_bits()) - 3);
}

}  // namespace

Target::Target(const Grid& output) : step_(output.scale), levels_(levels_of(output)) {}

Target::Target(const Context& context, const Step& step, const Grid& output,
               const std::optional<Grid>& source)
    : Target(output) {
  if (step.activation.empty()) return;
  const bool rounds_first = !source && context.value(step.source).quantization;
  if (const std::optional<Ramp> ramp = rounds_first ? std::nullopt : as_ramp(context.graph(), step)) {
    step_ /= ramp->gain;
    shift_ = ramp->shift / ramp->gain;
    levels_.count_low &= ramp->low < output.real_of(output.low - 1);
    levels_.count_high &= ramp->high > output.real_of(output.high + 1);
    levels_.low = output.level_of(ramp->low);
    levels_.high = output.level_of(ramp->high);
    return;
  }
  Table table = tabulate(context, step, output, source);
  step_ = table.inputs.scale;
  levels_ = levels_of(table.inputs);
  levels_.count_low = table.loses_below;
  levels_.count_high = table.loses_above;
  levels_.table = std::move(table.entries);
}

double Target::least_unit(double bias, const Architecture& architecture) const {
  return std::max(std::abs(bias + shift_), step_) / largest_bias(architecture);
}

kernels::Epilogue Target::epilogue(const Architecture& architecture, const std::vector<double>& units,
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
    result.scale[channel] = std::min(unit / step_, kLargestScale);
  }
  return result;
}

Result allocate_result(Context& context, const Step& step, const Order& order,
                       const std::optional<Grid>& natural) {
  const Stored output =
      context.allocate(step.output, order, step.activation.empty() ? natural : std::nullopt);
  return {output.elements, Target(context, step, output.grid)};
}

}  // namespace systile::lowering
