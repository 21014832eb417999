// Matrix and Vector instructions one element at a time, as instructions.h and arithmetic.h word them.

#include "lanes.h"

namespace systile::ref {
namespace {

using isa::ResultMode;
using isa::sign_extend;
using isa::TapMode;

/// Nothing for padding.
std::optional<int64_t> window_element(const Chip& chip, const isa::Window& w, Position at, int64_t tap,
                                      int64_t channel) {
  const int64_t ty = tap / w.taps_x;
  const int64_t dx = at.column * w.column_step + tap % w.taps_x * w.tap_x_step + channel;
  const bool inside = wrap(w.x + dx, isa::kAddressBits) < w.width &&
                      wrap(w.y + at.row * w.stride_y + ty * w.dilation_y, isa::kRowBits) < w.height;
  if (channel >= w.channels || (w.padded && !inside)) return std::nullopt;
  return chip.activations[activation_run(chip, w.address + at.row * w.row_step + ty * w.tap_y_step + dx, 1)];
}

int64_t saturate(int64_t value, int bits) {
  return std::clamp(value, -(int64_t{1} << (bits - 1)), (int64_t{1} << (bits - 1)) - 1);
}

/// Floors an IEEE number by its bits, so that the result does not depend on the host's handling of
/// subnormals.
uint32_t floor_bits(uint32_t bits, int exponent_bits, int fraction_bits) {
  const uint32_t sign = bits & 1U << (exponent_bits + fraction_bits);
  const uint32_t magnitude = bits ^ sign;
  const int bias = (1 << (exponent_bits - 1)) - 1;
  const int exponent = static_cast<int>(magnitude >> fraction_bits) - bias;
  if (magnitude == 0 || exponent >= fraction_bits) return bits;
  if (exponent < 0) return sign != 0 ? sign | bias << fraction_bits : 0;
  const uint32_t fraction = (1U << (fraction_bits - exponent)) - 1;
  return (sign != 0 ? bits + fraction : bits) & ~fraction;
}

/// One group of a Vector instruction.
class Group {
 public:
  Group(Chip& chip, const isa::Vector& vector, int64_t group)
      : chip_(chip),
        v_(vector),
        channels_(channels_of(chip, vector, group)),
        parameters_(group_parameters(chip, vector, group)),
        first_accumulator_(vector.accumulator_row + group * vector.window.positions()) {}

  void run(int64_t position) {
    at_ = position_at(v_.window, position);
    if (v_.result == ResultMode::Transpose) return transpose();
    Lanes<int64_t> totals{};
    for (int64_t lane = 0; lane < chip_.columns; ++lane) totals[lane] = total(lane, position);
    const Lanes<int64_t> results = v_.result == ResultMode::Raw ? raw(totals) : requantised(totals);
    for (int64_t lane = 0; lane < channels_.size(); ++lane) write(channels_.begin + lane, results[lane]);
  }

 private:
  void write(int64_t offset, int64_t value) {
    chip_.activations[activation_run(chip_, address_of(v_.output, at_, offset), 1)] = chip_.element(value);
  }

  int64_t tap_value(int64_t tap, int64_t lane, int64_t padding = 0) const {
    const std::optional<int64_t> element = window_element(chip_, v_.window, at_, tap, channels_.begin + lane);
    return element ? *element - v_.input_zero : padding;
  }

  int64_t second_value(int64_t lane) const {
    if (!v_.use_second || lane >= channels_.size()) return 0;
    const int64_t address = address_of(v_.second, at_, channels_.begin + lane);
    return chip_.activations[activation_run(chip_, address, 1)] - v_.second_zero;
  }

  uint64_t taps_total(int64_t lane, int64_t second) const {
    if (v_.taps == TapMode::None) return 0;
    if (v_.taps == TapMode::Max) {
      const int64_t padding = -(int64_t{1} << chip_.element_bits);
      int64_t largest = padding;
      for (int64_t tap = 0; tap < v_.window.taps(); ++tap)
        largest = std::max(largest, tap_value(tap, lane, padding));
      return largest * v_.weight;
    }
    uint64_t sum = 0;
    for (int64_t tap = 0; tap < v_.window.taps(); ++tap) {
      const int64_t factor = v_.taps == TapMode::Depthwise ? parameters_.taps[tap * chip_.columns + lane]
                             : v_.taps == TapMode::Product ? second
                                                           : parameters_.weight[lane];
      sum += tap_value(tap, lane) * factor;
    }
    return sum;
  }

  int64_t wrapped(uint64_t sum) const {
    return sign_extend(static_cast<int64_t>(sum), chip_.architecture.accumulator_bits());
  }

  int64_t total(int64_t lane, int64_t position) const {
    const int64_t second = second_value(lane);
    uint64_t sum = taps_total(lane, second) + parameters_.bias[lane] + second * v_.second_weight;
    if (v_.use_accumulators)
      sum += chip_.accumulator_row(v_.accumulator_bank, first_accumulator_ + position)[lane];
    return wrapped(sum);
  }

  /// The level before it is clamped.
  int64_t scaled(int64_t total, int64_t lane) const {
    const int64_t u = parameters_.coarse[lane] != 0
                          ? total >> (chip_.architecture.accumulator_bits() - chip_.lane.operand_bits)
                          : saturate(total, chip_.lane.operand_bits);
    return ((((2 * u * parameters_.multiplier[lane]) >> parameters_.shift[lane]) + 1) >> 1) + v_.output_zero;
  }

  int64_t clamped(int64_t value) const { return value < v_.low ? v_.low : std::min(value, v_.high); }

  Lanes<int64_t> requantised(const Lanes<int64_t>& totals) {
    Lanes<int64_t> levels{};
    for (int64_t lane = 0; lane < chip_.columns; ++lane) {
      const int64_t value = scaled(totals[lane], lane);
      const bool counts = value < v_.low ? v_.count_low : value > v_.high && v_.count_high;
      if (counts && lane < channels_.size()) ++chip_.saturated;
      levels[lane] = v_.result == ResultMode::Table ? table_value(chip_, clamped(value)) : clamped(value);
    }
    if (v_.result == ResultMode::FloorFloat) floor(levels, 8, 23);
    if (v_.result == ResultMode::FloorHalf) floor(levels, 5, 10);
    return levels;
  }

  void floor(Lanes<int64_t>& levels, int exponent_bits, int fraction_bits) const {
    const int64_t width = chip_.element_bits;
    const int64_t pieces = (1 + exponent_bits + fraction_bits) / width;
    for (int64_t first = 0; first < chip_.columns; first += pieces) {
      uint32_t bits = 0;
      for (int64_t i = 0; i < pieces; ++i) bits |= wrap(levels[first + i], width) << i * width;
      bits = floor_bits(bits, exponent_bits, fraction_bits);
      for (int64_t i = 0; i < pieces; ++i) levels[first + i] = bits >> i * width;
    }
  }

  Lanes<int64_t> raw(const Lanes<int64_t>& totals) const {
    const int64_t pieces = 32 / chip_.element_bits;
    Lanes<int64_t> elements{};
    for (int64_t i = 0; i < chip_.columns; ++i) {
      const int64_t lane = (v_.raw_part * chip_.columns + i) / pieces;
      elements[i] = saturate(totals[lane], 32) >> i % pieces * chip_.element_bits;
    }
    return elements;
  }

  void transpose() {
    std::vector<int64_t> block;
    for (int64_t lane = 0; lane < channels_.size(); ++lane) {
      for (int64_t tap = 0; tap < v_.window.taps_x; ++tap) {
        block.push_back(
            clamped(scaled(wrapped(parameters_.bias[lane] + tap_value(tap, lane) * v_.weight), lane)));
      }
    }
    for (int64_t i = 0; i < std::ssize(block); ++i) {
      write(i / v_.window.taps_x * v_.transpose_step + i % v_.window.taps_x, block[i]);
    }
  }

  Chip& chip_;
  const isa::Vector& v_;
  Interval channels_;
  GroupParameters parameters_;
  int64_t first_accumulator_;
  Position at_{};
};

}  // namespace

GroupParameters group_parameters(const Chip& chip, const isa::Vector& v, int64_t group) {
  int64_t row = v.parameter_row + group * isa::group_rows(chip.architecture.format, v.taps, v.window.taps());
  const auto next_values = [&](int rows) {
    Lanes<int64_t> values{};
    for (int i = 0; i < rows; ++i) {
      const int16_t* pieces = chip.parameter_row(row++);
      for (int64_t lane = 0; lane < chip.columns; ++lane) {
        values[lane] |= wrap(pieces[lane], chip.element_bits) << i * chip.element_bits;
      }
    }
    return values;
  };
  GroupParameters parameters{};
  parameters.weight.fill(v.weight);
  if (v.taps == TapMode::Lane) parameters.weight = next_values(chip.lane.weight_rows);
  parameters.bias = next_values(chip.lane.bias_rows);
  const Lanes<int64_t> words = next_values(chip.lane.scale_rows);
  parameters.taps = chip.parameters.data() + row * chip.columns;
  for (int64_t lane = 0; lane < chip.columns; ++lane) {
    const isa::Scale scale = isa::Scale::from_word(words[lane]);
    parameters.weight[lane] = sign_extend(parameters.weight[lane], chip.lane.weight_bits);
    parameters.multiplier[lane] = scale.multiplier;
    parameters.shift[lane] = scale.shift;
    parameters.coarse[lane] = scale.coarse ? 1 : 0;
  }
  return parameters;
}

isa::Vector as_read(const Chip& chip, isa::Vector v) {
  for (int64_t* level : {&v.output_zero, &v.low, &v.high}) *level = sign_extend(*level, chip.lane.level_bits);
  for (int64_t* zero : {&v.input_zero, &v.second_zero}) *zero = chip.element(*zero);
  for (int64_t* weight : {&v.weight, &v.second_weight}) *weight = sign_extend(*weight, chip.lane.weight_bits);
  if (v.taps == TapMode::Product) v.second_weight = 0;
  return v;
}

void plain_matrix(Chip& chip, const isa::Matrix& m) {
  const isa::Window& w = m.window;
  const int64_t depth = w.taps() * w.channels;
  for (int64_t index = 0; index < m.groups * w.positions(); ++index) {
    const Position at = position_at(w, index % w.positions());
    const int16_t* weights = &chip.weights[(m.weight_row + index / w.positions() * depth) * chip.columns];
    uint64_t* sums = chip.accumulator_row(m.accumulator_bank, m.accumulator_row + index);
    if (!m.accumulate) std::fill_n(sums, chip.columns, 0);
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t element =
          window_element(chip, w, at, k / w.channels, k % w.channels).value_or(chip.element(m.pad_value));
      for (int64_t column = 0; column < chip.columns; ++column)
        sums[column] += element * weights[k * chip.columns + column];
    }
  }
}

void plain_vector(Chip& chip, const isa::Vector& vector) {
  const isa::Vector v = as_read(chip, vector);
  for (int64_t index = 0; index < groups_of(chip, v); ++index) {
    Group group(chip, v, index);
    for (int64_t position = 0; position < v.window.positions(); ++position) group.run(position);
  }
}

}  // namespace systile::ref
