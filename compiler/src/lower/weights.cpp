#include "lower/weights.h"

#include <systile/base/parallel.h>
#include <systile/isa/arithmetic.h>
#include <systile/isa/integers.h>

#include <algorithm>
#include <cmath>

#include "lower/blocks.h"
#include "simplify/quantization.h"

namespace systile::ir {
namespace {

/// Weights that are worth one task of parallel_for.
constexpr int64_t kWeightsForEachTask = 1 << 16;
constexpr double kLargestResidualWeight = (1 << 21) - 1;
/// From here up, making a residual's weight exact costs the other weights under a tenth of a bit.
constexpr double kLeastExactResidualWeight = 16;

/// std::nearbyint without a library call, for magnitudes below 2^22.
float round_to_even(float real) {
  constexpr float kShifter = 3 << 22;
  return (real + kShifter) - kShifter;
}

class Quantizer {
 public:
  Quantizer(const Filters& filters, const Architecture& architecture, double input_step,
            const Requantizer& requantizer, double residual_step)
      : filters_(filters),
        architecture_(architecture),
        requantizer_(requantizer),
        input_step_(input_step),
        residual_step_(residual_step),
        outputs_(filters.values.shape()[0]),
        channels_(filters.values.shape()[1]),
        length_(filters.values.size() / outputs_),
        units_(outputs_),
        biases_(outputs_) {}

  QuantizedFilters run() {
    if (filters_.may_pack && filters_.given_scales.empty() && length_ % block_ == 0)
      block_scales_ = block_scales(filters_.values.values<float>(), block_);
    result_.values.resize(outputs_ * length_);
    result_.residual_weights.resize(outputs_);
    const int64_t batch = ceil_div(kWeightsForEachTask, length_);
    parallel_for(ceil_div(outputs_, batch), [&](int64_t task) {
      for (int64_t output = task * batch; output < std::min(outputs_, (task + 1) * batch); ++output) {
        choose_unit(output);
        round_weights(output);
      }
    });
    result_.epilogue = requantizer_.epilogue(architecture_, units_, biases_);
    return std::move(result_);
  }

 private:
  std::span<const float> weights_of(int64_t output) const {
    return filters_.values.values<float>().subspan(output * length_, length_);
  }

  std::span<const float> block_scales_of(int64_t output) const {
    const size_t count = block_scales_.size() / outputs_;
    return std::span(block_scales_).subspan(output * count, count);
  }

  /// The model's own scale for the channel if the array can use it, or else 0.
  double given_scale(int64_t output, double largest) const {
    if (filters_.given_scales.empty()) return 0;
    const double scale = filters_.given_scales[output % filters_.given_scales.size()];
    const double widest = architecture_.format == NumberFormat::Int8 ? UINT8_MAX : INT16_MAX;
    return largest / scale < widest + 0.5 ? scale : 0;
  }

  void choose_unit(int64_t output) {
    float largest = 0;
    double total = 0;
    for (const float weight : weights_of(output)) {
      largest = std::max(largest, std::abs(weight));
      total += std::abs(weight);
    }
    for (const float scale : block_scales_of(output)) largest = std::max(largest, 8 * std::abs(scale));
    require(std::isfinite(total), "a weight is infinite or NaN");
    biases_[output] = filters_.biases[output % filters_.biases.size()];

    // The sum may take half of the accumulator's range, whatever the inputs.
    const int spare_bits =
        static_cast<int>(requantizer_.sum_bits(architecture_) - 2 - architecture_.element_bits());
    const double least = std::max({input_step_ * std::ldexp(total, -spare_bits),
                                   requantizer_.least_unit(biases_[output], architecture_),
                                   std::abs(residual_step_) / kLargestResidualWeight});
    double unit = input_step_ * given_scale(output, largest);
    if (unit < least) {
      unit = std::max(input_step_ * largest / static_cast<double>(architecture_.element_max()), least);
      const double residual_weight = std::floor(std::abs(residual_step_) / unit);
      if (residual_weight >= (filters_.has_wide_residual ? 1 : kLeastExactResidualWeight))
        unit = std::abs(residual_step_) / residual_weight;
    } else if (residual_step_ != 0 || !requantizer_.is_whole_bias(biases_[output], unit)) {
      // A residual's weight and a bias are whole numbers of units, and the model's own may be too coarse for
      // that. Multiples of its integers are as exact.
      const double widest = std::max(std::round(largest * input_step_ / unit), 1.0);
      const double room = std::min(static_cast<double>(architecture_.element_max()) / widest, unit / least);
      unit /= std::max(std::floor(room), 1.0);
    }
    units_[output] = unit;
    result_.residual_weights[output] = static_cast<int32_t>(std::lround(residual_step_ / unit));
  }

  void round_weights(int64_t output) {
    const int64_t taps = length_ / channels_;
    const int64_t first_input = output / (outputs_ / filters_.groups) * channels_;
    const auto inverse = static_cast<float>(std::min(input_step_ / units_[output], 1e37));
    const float* weight = weights_of(output).data();
    int16_t* integers = result_.values.data() + output * length_;
    for (int64_t first = 0; const float scale : block_scales_of(output)) {
      round_block(weights_of(output).subspan(first, block_), scale, inverse, integers + first);
      first += block_;
    }
    double drift = 0;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      float error = 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const float exact = *weight++ * inverse;
        const float rounded =
            block_scales_.empty() ? round_to_even(exact) : static_cast<float>(integers[channel]);
        integers[tap * channels_ + channel] = static_cast<int16_t>(rounded);
        error += rounded - exact;
      }
      if (!filters_.input_means.empty()) drift += error * filters_.input_means[first_input + channel];
    }
    biases_[output] -= drift * units_[output] / input_step_;
  }

  const Filters& filters_;
  const Architecture& architecture_;
  const Requantizer& requantizer_;
  double input_step_;
  double residual_step_;
  int64_t outputs_;
  int64_t channels_;
  int64_t length_;
  int64_t block_ = isa::packed_block(architecture_.rows);
  /// Empty unless the weights are to be packed.
  std::vector<float> block_scales_;
  std::vector<double> units_;
  std::vector<double> biases_;
  QuantizedFilters result_;
};

}  // namespace

QuantizedFilters quantize_filters(const Filters& filters, const Architecture& architecture, double input_step,
                                  const Requantizer& requantizer, double residual_step) {
  return Quantizer(filters, architecture, input_step, requantizer, residual_step).run();
}

std::vector<float> given_scales(const Value& weights, int64_t axis) {
  const std::optional<Quantization>& given = weights.quantization;
  return given && (!given->is_per_axis() || given->axis == axis) ? given->scales : std::vector<float>{};
}

std::vector<double> biases_of(const Graph& graph, const std::string& name) {
  if (name.empty()) return {0};
  const std::vector<float> reals = reals_of(graph.values.at(name).constant.value());
  return {reals.begin(), reals.end()};
}

}  // namespace systile::ir
