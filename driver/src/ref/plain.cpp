// Matrix and Vector instructions one element at a time, as instructions.h and arithmetic.h word them.

#include "lanes.h"
#include "statistics.h"

namespace systile::ref {
namespace {

using isa::OffsetUse;
using isa::Reduction;
using isa::ResultMode;
using isa::sign_extend;
using isa::TapMode;

int16_t activation(const Chip& chip, int64_t address) {
  return chip.activations[activation_run(chip, address, 1)];
}

/// Nothing for padding.
std::optional<int64_t> window_address(const isa::Window& w, Position at, int64_t tap, int64_t channel) {
  const int64_t ty = tap / w.taps_x;
  const int64_t dx = at.column * w.column_step + tap % w.taps_x * w.tap_x_step + channel;
  const bool inside = wrap(w.x + dx, isa::kAddressBits) < w.width &&
                      wrap(w.y + at.row * w.stride_y + ty * w.dilation_y, isa::kRowBits) < w.height;
  if (channel >= w.channels || (w.padded && !inside)) return std::nullopt;
  return w.address + at.row * w.row_step + ty * w.tap_y_step + dx;
}

/// `row` counts the instruction's weight rows, as they would be if they were not packed.
int64_t matrix_weight(const Chip& chip, const isa::Matrix& m, int64_t row, int64_t column) {
  const auto stored = [&](int64_t i) { return chip.weights[(m.weight_row + i) * chip.columns + column]; };
  if (!m.packed) return stored(row);
  const int64_t block = isa::packed_block(chip.architecture.rows);
  const int64_t scales = row / block * (1 + block / 2);
  const int64_t nibble = sign_extend(stored(scales + 1 + row % block / 2) >> row % 2 * 4, 4);
  return isa::unpacked_weight(nibble, stored(scales));
}

/// Adds one tap's `channels`, which the array holds at once, to a position's sums.
void add_tile(const Chip& chip, const isa::Matrix& m, int64_t group, Position at, int64_t tap,
              Interval channels, uint64_t* sums) {
  Lanes<int64_t> low_sums{};
  for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
    const std::optional<int64_t> address = window_address(m.window, at, tap, channel);
    const int64_t element = address ? activation(chip, *address) : chip.element(m.pad_value);
    const int64_t low = address && m.wide ? activation(chip, *address + m.plane_step) : 0;
    const int64_t row = (group * m.window.taps() + tap) * m.window.channels + channel;
    for (int64_t column = 0; column < chip.columns; ++column) {
      const int64_t weight = matrix_weight(chip, m, row, column);
      sums[column] += element * weight;
      low_sums[column] += low * weight;
    }
  }
  for (int64_t column = 0; column < chip.columns; ++column) sums[column] += (low_sums[column] + 128) >> 8;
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

/// One group of a Vector instruction. Every v is in 256ths, which changes no term of narrow operands.
class Group {
 public:
  Group(Chip& chip, const isa::Vector& vector, int64_t group, Gathering& gathering)
      : chip_(chip),
        v_(vector),
        channels_(channels_of(chip, vector, group)),
        parameters_(group_parameters(chip, vector, group)),
        first_accumulator_(vector.accumulator_row + group * vector.window.positions()),
        gathering_(gathering) {}

  void run(int64_t position) {
    position_ = position;
    at_ = position_at(v_.window, position);
    if (v_.result == ResultMode::Transpose) return transpose();
    Lanes<int64_t> totals{};
    for (int64_t lane = 0; lane < chip_.columns; ++lane) {
      totals[lane] = total(lane);
      gather(Reduction::Totals, lane, totals[lane]);
    }
    const Lanes<int64_t> results = v_.result == ResultMode::Raw ? raw(totals) : requantised(totals);
    if (v_.result == ResultMode::Weights) return write_weights(results);
    if (v_.result != ResultMode::None) write_elements(results);
  }

 private:
  const StatisticRow& statistic() const { return chip_.statistics[v_.statistic_row + position_]; }

  void gather(Reduction reduction, int64_t lane, int64_t value) {
    if (v_.reduces == reduction && lane < channels_.size()) gathering_.add(position_, value);
  }

  void write(int64_t offset, int64_t value) {
    chip_.activations[activation_run(chip_, address_of(v_.output, at_, offset), 1)] = chip_.element(value);
  }

  void write_elements(const Lanes<int64_t>& results) {
    for (int64_t lane = 0; lane < channels_.size(); ++lane) {
      const int64_t channel = channels_.begin + lane;
      if (v_.wide_output) {
        write(channel, high_byte(results[lane]));
        write(channel + v_.output_plane_step, low_byte(results[lane]));
        gather(Reduction::Elements, lane, 256 * high_byte(results[lane]) + low_byte(results[lane]));
      } else {
        write(channel, results[lane]);
        gather(Reduction::Elements, lane, chip_.element(results[lane]));
      }
    }
  }

  void write_weights(const Lanes<int64_t>& levels) {
    const int64_t row = weight_row_at(chip_, address_of(v_.output, at_, channels_.begin));
    for (int64_t lane = 0; lane < chip_.columns; ++lane)
      chip_.weights[row * chip_.columns + lane] = chip_.element(levels[lane]);
  }

  int64_t read(int64_t address, bool wide, int64_t plane_step) const {
    const int16_t element = activation(chip_, address);
    return wide ? wide_value(element, activation(chip_, address + plane_step)) : 256 * element;
  }

  int64_t tap_value(int64_t tap, int64_t lane, int64_t padding = 0) const {
    const std::optional<int64_t> address = window_address(v_.window, at_, tap, channels_.begin + lane);
    if (!address) return padding;
    const int64_t zero =
        v_.uses_offset == OffsetUse::Input ? statistic().offset : v_.input_zero * (v_.wide_input ? 1 : 256);
    return read(*address, v_.wide_input, v_.input_plane_step) - zero;
  }

  int64_t second_value(int64_t lane) const {
    if (!v_.use_second || lane >= channels_.size()) return 0;
    const int64_t address = address_of(v_.second, at_, channels_.begin + lane);
    return read(address, v_.wide_second, v_.second_plane_step) - v_.second_zero * (v_.wide_second ? 1 : 256);
  }

  static int64_t term(int64_t value, int64_t factor) { return value * factor >> isa::kWideFractionBits; }

  uint64_t taps_total(int64_t lane, int64_t second) const {
    if (v_.taps == TapMode::None) return 0;
    if (v_.taps == TapMode::Max) {
      const int64_t padding = -(int64_t{256} << chip_.element_bits);
      int64_t largest = padding;
      for (int64_t tap = 0; tap < v_.window.taps(); ++tap)
        largest = std::max(largest, tap_value(tap, lane, padding));
      return term(largest, v_.weight);
    }
    const int64_t second_factor = v_.wide_second ? 128 * second : second / 256;
    uint64_t sum = 0;
    for (int64_t tap = 0; tap < v_.window.taps(); ++tap) {
      const int64_t value = tap_value(tap, lane);
      const int64_t factor = v_.taps == TapMode::Depthwise ? parameters_.taps[tap * chip_.columns + lane]
                             : v_.taps == TapMode::Product ? second_factor
                             : v_.taps == TapMode::Square  ? 128 * value
                                                           : parameters_.weight[lane];
      sum += term(value, factor);
    }
    return sum;
  }

  int64_t wrapped(uint64_t sum) const {
    return sign_extend(static_cast<int64_t>(sum), chip_.architecture.accumulator_bits());
  }

  int64_t total(int64_t lane) const {
    const int64_t second = second_value(lane);
    uint64_t sum = taps_total(lane, second) + parameters_.bias[lane] + term(second, v_.second_weight);
    if (v_.use_accumulators)
      sum += chip_.accumulator_row(v_.accumulator_bank, first_accumulator_ + position_)[lane];
    return wrapped(sum);
  }

  /// Twice the scaled total, floored.
  int64_t doubled(int64_t total, int64_t lane, int64_t more_shift = 0) const {
    const isa::Scale scale = v_.uses_scale ? statistic().scale
                                           : isa::Scale{parameters_.multiplier[lane], parameters_.shift[lane],
                                                        parameters_.coarse[lane] != 0};
    const int64_t u = scale.coarse
                          ? total >> (chip_.architecture.accumulator_bits() - chip_.lane.operand_bits)
                          : saturate(total, chip_.lane.operand_bits);
    return (2 * u * scale.multiplier) >> (scale.shift + more_shift) % 64;
  }

  /// A level before it is clamped.
  int64_t rounded(int64_t doubled, int64_t zero) const {
    return ((doubled + 1) >> 1) +
           (v_.uses_offset == OffsetUse::Output ? sign_extend(-statistic().offset, 16) : zero);
  }

  int64_t clamped(int64_t value) const { return value < v_.low ? v_.low : std::min(value, v_.high); }

  int64_t looked_up(int64_t level, int64_t total, int64_t lane) const {
    if (!v_.wide_output) return table_value(chip_, level);
    return level + wide_table_entry(chip_, rounded(doubled(total, lane, v_.table_shift), 0));
  }

  Lanes<int64_t> requantised(const Lanes<int64_t>& totals) {
    Lanes<int64_t> levels{};
    for (int64_t lane = 0; lane < chip_.columns; ++lane) {
      const int64_t twice = doubled(totals[lane], lane);
      const int64_t value = rounded(twice, parameters_.zero[lane]);
      const bool counts = value < v_.low ? v_.count_low : value > v_.high && v_.count_high;
      const bool is_far = twice != sign_extend(twice, kNearBits);
      if (counts && (is_far || !v_.counts_far) && lane < channels_.size()) ++chip_.saturated;
      const int64_t level = clamped(value);
      gather(Reduction::Largest, lane, level);
      levels[lane] = v_.result == ResultMode::Table ? looked_up(level, totals[lane], lane) : level;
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
        const int64_t total = wrapped(parameters_.bias[lane] + term(tap_value(tap, lane), v_.weight));
        block.push_back(clamped(rounded(doubled(total, lane), v_.output_zero)));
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
  Gathering& gathering_;
  int64_t position_ = 0;
  Position at_{};
};

}  // namespace

GroupParameters group_parameters(const Chip& chip, const isa::Vector& v, int64_t group) {
  int64_t row = v.parameter_row + (v.shares_parameters ? 0 : group) *
                                      isa::group_rows(chip.architecture.format, v.taps, v.window.taps());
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
    parameters.zero[lane] =
        v.uses_scale && v.taps == TapMode::Lane ? sign_extend(words[lane], 16) : v.output_zero;
  }
  return parameters;
}

isa::Vector as_read(const Chip& chip, isa::Vector v) {
  const int level_bits = has_wide_levels(v) ? 16 : chip.lane.level_bits;
  for (int64_t* level : {&v.output_zero, &v.low, &v.high}) *level = sign_extend(*level, level_bits);
  if (!v.wide_input) v.input_zero = chip.element(v.input_zero);
  if (!v.wide_second) v.second_zero = chip.element(v.second_zero);
  for (int64_t* weight : {&v.weight, &v.second_weight}) *weight = sign_extend(*weight, chip.lane.weight_bits);
  if (v.taps == TapMode::Product) v.second_weight = 0;
  return v;
}

void plain_matrix(Chip& chip, const isa::Matrix& m) {
  const isa::Window& w = m.window;
  const int64_t rows = chip.architecture.rows;
  for (int64_t index = 0; index < m.groups * w.positions(); ++index) {
    const Position at = position_at(w, index % w.positions());
    uint64_t* sums = chip.accumulator_row(m.accumulator_bank, m.accumulator_row + index);
    if (!m.accumulate) std::fill_n(sums, chip.columns, 0);
    for (int64_t tap = 0; tap < w.taps(); ++tap) {
      for (int64_t first = 0; first < w.channels; first += rows)
        add_tile(chip, m, index / w.positions(), at, tap, {first, std::min(first + rows, w.channels)}, sums);
    }
  }
}

void plain_vector(Chip& chip, const isa::Vector& vector) {
  const isa::Vector v = as_read(chip, vector);
  Gathering gathering(v);
  for (int64_t index = 0; index < groups_of(chip, v); ++index) {
    Group group(chip, v, index, gathering);
    for (int64_t position = 0; position < v.window.positions(); ++position) group.run(position);
  }
  gathering.keep(chip);
}

}  // namespace systile::ref
