// The common Vector instructions, a whole vector of lanes at a time, in loops that the compiler vectorises.

#include "lanes.h"
#include "statistics.h"
#include "targets.h"

namespace systile::ref {
namespace {

using isa::OffsetUse;
using isa::Reduction;
using isa::ResultMode;
using isa::TapMode;

/// For a v in 256ths. Only int8 has those, and its totals keep 32 bits, so the shift need not keep the sign.
uint64_t term(int32_t v, int32_t factor) {
  return static_cast<uint64_t>(int64_t{v} * factor) >> isa::kWideFractionBits;
}

// Fields are copied to locals before each loop: the compiler must see that its stores cannot change them.
class GroupLoops {
 public:
  GroupLoops(Chip& chip, const isa::Vector& vector, int64_t group, Interval bounds, Gathering& gathering)
      : chip_(chip),
        v_(vector),
        bounds_(bounds),
        channels_(channels_of(chip, vector, group)),
        lanes_(vector.result == ResultMode::Weights ? chip.columns : channels_.size()),
        in_256ths_(vector.wide_input || vector.uses_offset == OffsetUse::Input ||
                   vector.taps == TapMode::Square || (vector.taps == TapMode::Product && vector.wide_second)),
        parameters_(group_parameters(chip, vector, group)),
        accumulator_row_(vector.accumulator_row + group * vector.window.positions()),
        gathering_(gathering),
        input_zero_(static_cast<int32_t>(vector.input_zero * (vector.wide_input ? 1 : 256))) {
    if (vector.uses_scale) parameters_.coarse.fill(0);
  }

  void run() {
    if (v_.result == ResultMode::Transpose) return transpose();
    int64_t position = 0;
    for (int64_t row = 0; row < v_.window.rows; ++row) {
      for (int64_t column = 0; column < v_.window.columns; ++column, ++position) {
        if (v_.uses_scale || v_.uses_offset != OffsetUse::None)
          use(chip_.statistics[v_.statistic_row + position]);
        begin_totals();
        if (v_.use_second) add_second({row, column});
        if (v_.taps != TapMode::None) in_256ths_ ? add_wide_taps({row, column}) : add_taps({row, column});
        if (v_.reduces == Reduction::Totals) gather_totals(position);
        if (needs_levels()) finish(position, {row, column});
      }
    }
  }

  /// Each tap of a position is a column of its block.
  void transpose() {
    const isa::Window& w = v_.window;
    std::vector<Lanes<int16_t>> block(w.taps_x);
    for (int64_t position = 0; position < w.positions(); ++position) {
      const Position at = position_at(w, position);
      for_each_tap(chip_, w, at, channels_, [&](int64_t tap, TapRun run) {
        begin_totals();
        const int16_t* elements = &chip_.activations[run.address];
        for (int64_t i = 0; i < run.real.size(); ++i)
          totals_[run.real.begin + i] += (elements[i] - v_.input_zero) * v_.weight;
        requantise<false>({0, lanes_});
        for (int64_t i = 0; i < lanes_; ++i) block[tap][i] = chip_.element(levels_[i]);
      });
      for (int64_t lane = 0; lane < lanes_; ++lane) {
        const int64_t row = address_of(v_.output, at, lane * v_.transpose_step);
        int16_t* to = &chip_.activations[activation_run(chip_, row, w.taps_x)];
        for (int64_t tap = 0; tap < w.taps_x; ++tap) to[tap] = block[tap][lane];
      }
    }
  }

 private:
  bool counts() const { return v_.count_low || v_.count_high; }
  bool needs_levels() const {
    return v_.result != ResultMode::None || v_.reduces == Reduction::Largest || counts();
  }

  int16_t* run_of(const isa::Stream& stream, Position at, int64_t plane_step = 0) {
    const int64_t address =
        activation_run(chip_, address_of(stream, at, channels_.begin) + plane_step, channels_.size());
    prefetch(chip_, address + kPositionsAhead * stream.column_step, channels_.size());
    return &chip_.activations[address];
  }

  void use(const StatisticRow row) {
    if (v_.uses_offset == OffsetUse::Input) input_zero_ = row.offset;
    if (v_.uses_offset == OffsetUse::Output) {
      index_zero_ = isa::sign_extend(-row.offset, 16);
      std::fill_n(parameters_.zero.begin(), lanes_, index_zero_);
    }
    if (v_.uses_scale) {
      std::fill_n(parameters_.multiplier.begin(), lanes_, row.scale.multiplier);
      std::fill_n(parameters_.shift.begin(), lanes_, row.scale.shift);
    }
  }

  void begin_totals() {
    static constexpr Lanes<uint64_t> kZeros{};
    const uint64_t* __restrict sums =
        v_.use_accumulators ? chip_.accumulator_row(v_.accumulator_bank, accumulator_row_++) : kZeros.data();
    for (int64_t i = 0, lanes = lanes_; i < lanes; ++i) totals_[i] = sums[i] + parameters_.bias[i];
  }

  void add_wide_second(Position at) {
    const int16_t* high = run_of(v_.second, at);
    const int16_t* low = run_of(v_.second, at, v_.second_plane_step);
    const auto zero = static_cast<int32_t>(v_.second_zero);
    const auto weight = static_cast<int32_t>(v_.second_weight);
    for (int64_t i = 0, lanes = channels_.size(); i < lanes; ++i) {
      const int32_t v = wide_value(high[i], low[i]) - zero;
      second_[i] = int64_t{128} * v;
      totals_[i] += term(v, weight);
    }
  }

  void add_second(Position at) {
    if (v_.wide_second) return add_wide_second(at);
    const int16_t* elements = run_of(v_.second, at);
    const int64_t zero = v_.second_zero;
    const int64_t weight = v_.second_weight;
    for (int64_t i = 0, lanes = channels_.size(); i < lanes; ++i) {
      second_[i] = elements[i] - zero;
      totals_[i] += second_[i] * weight;
    }
  }

  /// Calls `combine(tap, lane, v)` for each element that is not padding.
  template <typename Combine>
  void for_each_value(Position at, Combine combine) {
    const auto zero = static_cast<int32_t>(v_.input_zero);
    for_each_tap(chip_, v_.window, at, channels_, [&](int64_t tap, TapRun run) {
      const int16_t* elements = &chip_.activations[run.address];
      for (int64_t i = 0; i < run.real.size(); ++i) combine(tap, run.real.begin + i, elements[i] - zero);
    });
  }

  /// The same in 256ths.
  template <typename Combine>
  void for_each_wide_value(Position at, Combine combine) {
    // A narrow element is read as one whose low byte is 0, less the 128 that this adds.
    const int32_t zero = input_zero_ + (v_.wide_input ? 0 : 128);
    const int16_t mask = v_.wide_input ? -1 : 0;
    const int64_t plane_step = v_.wide_input ? v_.input_plane_step : 0;
    for_each_tap(chip_, v_.window, at, channels_, [&](int64_t tap, TapRun run) {
      if (run.real.empty()) return;
      const int16_t* high = &chip_.activations[run.address];
      const int16_t* low =
          &chip_.activations[activation_run(chip_, run.address + plane_step, run.real.size())];
      for (int64_t i = 0; i < run.real.size(); ++i)
        combine(tap, run.real.begin + i, wide_value(high[i], low[i] & mask) - zero);
    });
  }

  void add_wide_taps(Position at) {
    if (v_.taps == TapMode::Depthwise) {
      const int16_t* rows = parameters_.taps;
      const int64_t columns = chip_.columns;
      return for_each_wide_value(at, [&](int64_t tap, int64_t i, int32_t v) {
        totals_[i] += v * rows[tap * columns + i] >> isa::kWideFractionBits;
      });
    }
    if (v_.taps == TapMode::Square)
      return for_each_wide_value(at, [&](int64_t, int64_t i, int32_t v) { totals_[i] += term(v, 128 * v); });
    if (v_.taps == TapMode::Max) {
      Lanes<int32_t> largest;
      largest.fill(-65536);
      for_each_wide_value(at, [&](int64_t, int64_t i, int32_t v) { largest[i] = std::max(largest[i], v); });
      const auto weight = static_cast<int32_t>(v_.weight);
      for (int64_t i = 0, lanes = lanes_; i < lanes; ++i) totals_[i] += term(largest[i], weight);
      return;
    }
    const int64_t* __restrict factors = (v_.taps == TapMode::Product ? second_ : parameters_.weight).data();
    for_each_wide_value(
        at, [&](int64_t, int64_t i, int32_t v) { totals_[i] += term(v, static_cast<int32_t>(factors[i])); });
  }

  void add_taps(Position at) {
    const int64_t lanes = lanes_;
    if (v_.taps == TapMode::Depthwise) {
      const int16_t* rows = parameters_.taps;
      const int64_t columns = chip_.columns;
      // The product fits: 65,535 times 32,768 is less than 2^31.
      return for_each_value(
          at, [&](int64_t tap, int64_t i, int32_t v) { totals_[i] += v * rows[tap * columns + i]; });
    }
    if (v_.taps == TapMode::Max) {
      Lanes<int32_t> largest;
      largest.fill(-(1 << chip_.element_bits));
      for_each_value(at, [&](int64_t, int64_t i, int32_t v) { largest[i] = std::max(largest[i], v); });
      for (int64_t i = 0; i < lanes; ++i) totals_[i] += largest[i] * parameters_.weight[i];
      return;
    }
    Lanes<uint64_t> sums{};
    for_each_value(at, [&](int64_t, int64_t i, int32_t v) { sums[i] += v; });
    const Lanes<int64_t>& factors = v_.taps == TapMode::Product ? second_ : parameters_.weight;
    for (int64_t i = 0; i < lanes; ++i) totals_[i] += sums[i] * factors[i];
  }

  void gather_totals(int64_t position) {
    int64_t sum = 0;
    for (int64_t i = 0, lanes = channels_.size(); i < lanes; ++i) sum += static_cast<int32_t>(totals_[i]);
    gathering_.add(position, sum);
  }

  /// From the totals on.
  void finish(int64_t position, Position at) {
    const int64_t channels = channels_.size();
    chip_.saturated += v_.counts_far ? requantise<true>({0, channels}) : requantise<false>({0, channels});
    if (lanes_ > channels) requantise<false>({channels, lanes_});
    if (v_.reduces == Reduction::Largest)
      gathering_.add(position, *std::max_element(levels_.begin(), levels_.begin() + channels));
    if (v_.result == ResultMode::None) return;
    if (chip_.clipping != nullptr && counts()) measure_clipping();
    if (v_.result == ResultMode::Weights) return write_weights(at);
    const int16_t* written = v_.wide_output ? write_wide(at) : write(at);
    if (v_.reduces != Reduction::Elements) return;
    int32_t sum = 0;
    for (int64_t i = 0; i < channels; ++i)
      sum += v_.wide_output ? static_cast<int16_t>(levels_[i]) - 128 : written[i];
    gathering_.add(position, sum);
  }

  /// Returns how many count as saturated.
  template <bool kCountsFar>
  int64_t requantise(Interval lanes) {
    const int64_t bits = chip_.architecture.accumulator_bits();
    const int64_t coarse_shift = bits - chip_.lane.operand_bits;
    const int64_t limit = int64_t{1} << (chip_.lane.operand_bits - 1);
    const int64_t low = v_.low;
    const int64_t high = v_.high;
    const int64_t count_low = v_.count_low ? 1 : 0;
    const int64_t count_high = v_.count_high ? 1 : 0;
    int64_t saturated = 0;
    for (int64_t i = lanes.begin; i < lanes.end; ++i) {
      const int64_t total = isa::sign_extend(static_cast<int64_t>(totals_[i]), bits);
      const int64_t shifted = total >> (coarse_shift & -parameters_.coarse[i]);
      const int64_t u = std::min(std::max(shifted, -limit), limit - 1);
      products_[i] = 2 * u * parameters_.multiplier[i];
      const int64_t doubled = products_[i] >> parameters_.shift[i];
      const int64_t value = ((doubled + 1) >> 1) + parameters_.zero[i];
      const int64_t below = (value - low) >> 63;
      const int64_t is_far = !kCountsFar || doubled != isa::sign_extend(doubled, kNearBits) ? 1 : 0;
      saturated += ((below & count_low) | (~below & (high - value) >> 63 & count_high)) & is_far;
      levels_[i] = (below & low) | (~below & std::min(value, high));
    }
    return saturated;
  }

  /// In doubles, since the multiplier's input saturates too. Levels are measured from output_zero, even where
  /// something stands in for it, and wide ones in steps of their high byte.
  void measure_clipping() {
    const int64_t bits = chip_.architecture.accumulator_bits();
    const auto low = static_cast<double>(bounds_.begin - v_.output_zero);
    const auto high = static_cast<double>(bounds_.end - 1 - v_.output_zero);
    const double step = has_wide_levels(v_) ? 1.0 / 256 : 1;
    for (int64_t i = 0; i < channels_.size(); ++i) {
      const int64_t total = isa::sign_extend(static_cast<int64_t>(totals_[i]), bits);
      const int64_t u = total >> ((bits - chip_.lane.operand_bits) & -parameters_.coarse[i]);
      double level = static_cast<double>(u) * static_cast<double>(parameters_.multiplier[i]) /
                         static_cast<double>(uint64_t{1} << parameters_.shift[i]) +
                     static_cast<double>(parameters_.zero[i] - v_.output_zero);
      if (!v_.count_low) level = std::max(level, low);
      if (!v_.count_high) level = std::min(level, high);
      chip_.clipping->add(level * step, low * step, high * step);
      if (chip_.mirrors && (level < low || level > high))
        levels_[i] = std::llround(driver::mirrored(level, low, high)) + v_.output_zero;
    }
  }

  void write_weights(Position at) {
    int16_t* row = &chip_.weights[weight_row_at(chip_, address_of(v_.output, at, channels_.begin)) * lanes_];
    for (int64_t i = 0, lanes = lanes_; i < lanes; ++i) row[i] = static_cast<int8_t>(levels_[i]);
  }

  /// It leaves what it wrote in the levels.
  const int16_t* write_wide(Position at) {
    const int64_t lanes = channels_.size();
    for (int64_t i = 0; v_.result == ResultMode::Table && i < lanes; ++i) {
      const int64_t doubled = products_[i] >> ((parameters_.shift[i] + v_.table_shift) & 63);
      levels_[i] += wide_table_entry(chip_, ((doubled + 1) >> 1) + index_zero_);
    }
    int16_t* high = run_of(v_.output, at);
    int16_t* low = run_of(v_.output, at, v_.output_plane_step);
    for (int64_t i = 0; i < lanes; ++i) high[i] = high_byte(levels_[i]);
    for (int64_t i = 0; i < lanes; ++i) low[i] = low_byte(levels_[i]);
    return high;
  }

  const int16_t* write(Position at) {
    int16_t* output = run_of(v_.output, at);
    const int64_t lanes = channels_.size();
    if (v_.result == ResultMode::Table) {
      for (int64_t i = 0; i < lanes; ++i) output[i] = table_value(chip_, levels_[i]);
    } else {
      const int64_t bits = chip_.element_bits;
      for (int64_t i = 0; i < lanes; ++i)
        output[i] = static_cast<int16_t>(isa::sign_extend(levels_[i], bits));
    }
    return output;
  }

  Chip& chip_;
  const isa::Vector& v_;
  /// The levels that do not saturate.
  Interval bounds_;
  Interval channels_;
  /// Those that have a result.
  int64_t lanes_;
  /// Whether the taps need the fractions.
  bool in_256ths_;
  GroupParameters parameters_;
  int64_t accumulator_row_;
  Gathering& gathering_;
  /// In 256ths.
  int32_t input_zero_;
  /// Of a wide table.
  int64_t index_zero_ = 0;
  alignas(64) Lanes<uint64_t> totals_{};
  /// The second operand as a factor.
  Lanes<int64_t> second_{};
  Lanes<int64_t> products_{};
  Lanes<int64_t> levels_{};
};

#ifdef SYSTILE_AVX2
[[SYSTILE_AVX2]] void run_avx2(GroupLoops& group) { group.run(); }
[[SYSTILE_AVX512]] void run_avx512(GroupLoops& group) { group.run(); }
#endif

void run(GroupLoops& group, [[maybe_unused]] RefLoops loops) {
#ifdef SYSTILE_AVX2
  if (loops == RefLoops::Avx512) return run_avx512(group);
  if (loops == RefLoops::Avx2) return run_avx2(group);
#endif
  group.run();
}

/// A table may stop rising before the levels that the instruction counts.
Interval unsaturated_levels(const Chip& chip, const isa::Vector& v) {
  Interval levels{v.low, v.high + 1};
  if (chip.clipping == nullptr || v.result != ResultMode::Table || chip.element_bits != 8 || v.wide_output)
    return levels;
  const auto is_flat = [&](int64_t level) {
    return table_value(chip, level) == table_value(chip, level + 1);
  };
  while (v.count_high && levels.size() > 1 && is_flat(levels.end - 2)) --levels.end;
  while (v.count_low && levels.size() > 1 && is_flat(levels.begin)) ++levels.begin;
  return levels;
}

}  // namespace

void fast_vector(Chip& chip, const isa::Vector& vector, RefLoops loops) {
  if (vector.result >= ResultMode::Raw && vector.result < ResultMode::Transpose)
    return plain_vector(chip, vector);
  const isa::Vector v = as_read(chip, vector);
  const Interval bounds = unsaturated_levels(chip, v);
  Gathering gathering(v);
  for (int64_t index = 0; index < groups_of(chip, v); ++index) {
    GroupLoops group(chip, v, index, bounds, gathering);
    run(group, loops);
  }
  gathering.keep(chip);
}

}  // namespace systile::ref
