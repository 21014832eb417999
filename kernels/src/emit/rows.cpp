// Functions of a whole row. Each takes two passes that gather the row's statistics, and one that applies
// them.

#include <systile/isa/arithmetic.h>

#include <cmath>

#include "emit/operations.h"
#include "emit/statistics.h"

namespace systile::kernels {
namespace {

/// A total then counts 256ths of a step.
constexpr int64_t kUnitWeight = 256;

isa::Vector reading(const ImageView& input, int64_t zero, int64_t weight) {
  isa::Vector vector;
  vector.taps = isa::TapMode::Scalar;
  vector.weight = weight;
  read_pixels(vector, input, zero);
  return vector;
}

class SoftmaxEmitter final : public PartEmitter {
 public:
  SoftmaxEmitter(const Job& job, const RowOp& op)
      : PartEmitter(job),
        op_(op),
        softmax_(std::get<Softmax>(op.function)),
        epilogue_(in_levels(op.epilogue, op.output)),
        exponentials_(machine_, {softmax_.step / kUnitWeight, kUnitWeight * (128.5 + std::abs(op.input_zero)),
                                 op.input.plane == 0 ? kUnitWeight : 1.0, op.input.channels}),
        parameters_(machine_, Epilogue{}) {}

  void emit(const Box& tile) override {
    const ImageView input = operands_.input(tile);
    const Operands::Sides sides = operands_.open(tile);
    exponentials_.emit(reading(input, op_.input_zero, kUnitWeight), sides.output, softmax_.gain);

    isa::Vector divide = instruction_for(epilogue_);
    divide.taps = isa::TapMode::Scalar;
    divide.weight = kUnitWeight;
    divide.uses_scale = true;
    read_pixels(divide, sides.output, 0);
    write_pixels(divide, sides.output);
    parameters_.give_to(divide);
    machine_.queue.push(divide);
    operands_.close(tile, sides);
  }

 private:
  const RowOp& op_;
  const Softmax& softmax_;
  Epilogue epilogue_;
  Exponentials exponentials_;
  SharedParameters parameters_;
};

class NormalizationEmitter final : public PartEmitter {
 public:
  NormalizationEmitter(const Job& job, const RowOp& op)
      : PartEmitter(job),
        op_(op),
        function_(std::get<Normalization>(op.function)),
        channels_(static_cast<double>(op.input.channels)),
        epilogue_(in_levels(op.epilogue, op.output)),
        largest_gain_(largest_of(function_.gains)),
        // The mean is found from the zero point, so that rounding its weight costs little.
        mean_parameters_(
            machine_,
            with_bias(std::ldexp(256.0 * op.input_zero + (op.input.plane != 0 ? 128 : 0), isa::kMeanShift) /
                      channels_)),
        square_parameters_(machine_, with_bias(function_.epsilon * 65536 / 2)),
        parameters_(lane_parameters()) {}

  void emit(const Box& tile) override {
    const ImageView input = operands_.input(tile);
    const Operands::Sides sides = operands_.open(tile);
    if (function_.centres) find_means(input);
    find_scales(input);
    for_each_step({0, input.channels}, groups_at_once() * machine_.architecture.columns,
                  [&](Interval channels) {
                    const Box part{{0, input.height}, {0, input.width}, channels};
                    isa::Vector apply = instruction_for(epilogue_);
                    apply.taps = isa::TapMode::Lane;
                    apply.uses_scale = true;
                    apply.uses_offset = centring();
                    apply.parameter_row = parameters_.load(groups_of(part));
                    read_pixels(apply, slice(input, part), op_.input_zero);
                    write_pixels(apply, slice(sides.output, part));
                    machine_.queue.push(apply);
                  });
    operands_.close(tile, sides);
  }

 private:
  /// Any element times this still fits the requantising multiplier.
  static constexpr double kLargestWeight = 65535;

  static double largest_of(const std::vector<double>& gains) {
    double largest = std::numeric_limits<float>::min();
    for (const double gain : gains) largest = std::max(largest, std::abs(gain));
    return largest;
  }

  static Epilogue with_bias(double bias) {
    Epilogue epilogue;
    epilogue.bias = {std::llround(bias)};
    return epilogue;
  }

  isa::OffsetUse centring() const { return function_.centres ? isa::OffsetUse::Input : isa::OffsetUse::None; }

  int64_t groups_at_once() const {
    const Architecture& architecture = machine_.architecture;
    return architecture.parameter_rows / 3 / isa::group_rows(architecture.format, isa::TapMode::Lane, 1);
  }

  ParameterFeed lane_parameters() {
    std::vector<int32_t> weights;
    for (const double gain : function_.gains)
      weights.push_back(static_cast<int32_t>(std::lround(gain / largest_gain_ * kLargestWeight)));
    const Epilogue unbiased;
    LaneValues values{unbiased, isa::TapMode::Lane, weights, 1, 0, op_.input.channels, op_.input.channels};
    values.own_zero = [&](int64_t channel) {
      const double shift = function_.shifts[channel % function_.shifts.size()];
      return std::clamp<int64_t>(epilogue_.zero + std::llround(256 * shift), INT16_MIN, INT16_MAX);
    };
    return {machine_, values, op_.input.channels <= groups_at_once() * machine_.architecture.columns};
  }

  void find_means(const ImageView& input) {
    isa::Vector mean =
        reading(input, op_.input_zero, std::llround(std::ldexp(kUnitWeight / channels_, isa::kMeanShift)));
    mean.result = isa::ResultMode::None;
    mean.reduces = isa::Reduction::Totals;
    mean.keeps = isa::Statistic::Mean;
    mean_parameters_.give_to(mean);
    machine_.queue.push(mean);
  }

  // The halved squares add up to channels / 2 times the variance, and a total is x * weight / 256.
  void find_scales(const ImageView& input) {
    isa::Vector squares = reading(input, op_.input_zero, 0);
    squares.taps = isa::TapMode::Square;
    squares.result = isa::ResultMode::None;
    squares.uses_offset = centring();
    keep_reciprocal(squares, isa::Reduction::Totals, isa::Statistic::ReciprocalRoot,
                    65536 / kLargestWeight * largest_gain_ * std::sqrt(channels_ / 2));
    square_parameters_.give_to(squares);
    machine_.queue.push(squares);
  }

  const RowOp& op_;
  const Normalization& function_;
  double channels_;
  Epilogue epilogue_;
  double largest_gain_;
  SharedParameters mean_parameters_;
  SharedParameters square_parameters_;
  ParameterFeed parameters_;
};

}  // namespace

std::unique_ptr<PartEmitter> row_emitter(const Job& job, const RowOp& op) {
  if (std::holds_alternative<Softmax>(op.function)) return std::make_unique<SoftmaxEmitter>(job, op);
  return std::make_unique<NormalizationEmitter>(job, op);
}

}  // namespace systile::kernels
