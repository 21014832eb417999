// An int8 core's common Vector instructions with AVX2, sixteen lanes at a time. The lanes past the last
// channel compute what nobody reads.

#include <systile/base/parallel.h>
#include <systile/isa/footprint.h>
#include <systile/isa/versions.h>

#include <atomic>
#include <numeric>

#include "byte_loops.h"
#include "independence.h"
#include "statistics.h"
#include "strips.h"
#include "taps.h"

namespace systile::ref {

#ifdef SYSTILE_AVX2
namespace {

using isa::OffsetUse;
using isa::Reduction;
using isa::ResultMode;
using isa::TapMode;

constexpr isa::LaneFormat kLane = isa::lane_format(NumberFormat::Int8);
constexpr int32_t kFactorRoom = 31 - isa::Scale::kMultiplierBits;
constexpr int32_t kOperandRoom = 32 - kLane.operand_bits;
constexpr int32_t kLeastShift = 33 - kFactorRoom - kOperandRoom;
constexpr int32_t kMostShift = 63;

/// (2 * u * multiplier) >> shift  is the upper half of a product, as  high((u << raise) * factor) >> lower.
struct Scale {
  Words factor;
  Words raise;
  Words lower;
};

/// The shift is kLeastShift to kMostShift.
[[SYSTILE_AVX2]] Scale scale_of(Words multiplier, Words shift) {
  const Words up = words(33) - shift;
  return {multiplier << clamp(up, 0, kFactorRoom), max(up - words(kFactorRoom), words(0)),
          max(words(0) - up, words(0))};
}

[[SYSTILE_AVX2]] Words doubled(Words total, const Scale& scale) {
  constexpr int32_t kLimit = 1 << (kLane.operand_bits - 1);
  return high_product(clamp(total, -kLimit, kLimit - 1) << scale.raise, scale.factor) >> scale.lower;
}

[[SYSTILE_AVX2]] Words halved(Words twice) { return (twice + words(1)) >> 1; }

/// For a value in 256ths.
[[SYSTILE_AVX2]] Words term(Words value, Words factor) {
  return (value >> isa::kWideFractionBits) * factor +
         ((value & words(255)) * factor >> isa::kWideFractionBits);
}

bool has_wide_table(const isa::Vector& v) { return v.wide_output && v.result == ResultMode::Table; }
int64_t most_shift(const isa::Vector& v) { return kMostShift - (has_wide_table(v) ? v.table_shift : 0); }
bool has_taps_in_256ths(const isa::Vector& v) {
  return v.taps != TapMode::None &&
         (v.wide_input || v.uses_offset == OffsetUse::Input || v.taps == TapMode::Square ||
          (v.taps == TapMode::Product && v.wide_second));
}

/// One strip's.
struct Parameters {
  Words weight;
  Words bias;
  Scale scale;
  Scale table_scale;
  Words zero;
  Words counted_below;
  Words counted_above;
  /// The weighted sum of the input's zero point over the taps.
  Words zeros;
  /// For each two taps, their weights, or 1 where the taps are only added up.
  Words pairs[kMostTaps / 2];
};

/// Reads a number from the bytes in some parameter rows, and moves on.
[[SYSTILE_AVX2]] Words next_number(const int16_t*& pieces, int64_t columns, int64_t rows) {
  Words number = words(0);
  for (int64_t row = 0; row < rows; ++row, pieces += columns)
    number = number + ((widen(load(pieces)) & words(255)) << words(8 * row));
  return number;
}

/// False if a lane's scale is too large for a Scale, or coarse.
[[SYSTILE_AVX2]] bool read_parameters(const Chip& chip, const isa::Vector& v, int64_t group,
                                      int64_t first_lane, Parameters& p) {
  const int64_t columns = chip.columns;
  const int64_t taps = v.taps == TapMode::None ? 0 : v.window.taps();
  const int64_t rows_before =
      v.shares_parameters ? 0 : group * isa::group_rows(NumberFormat::Int8, v.taps, taps);
  const int16_t* pieces = chip.parameter_row(v.parameter_row + rows_before) + first_lane;
  constexpr int kSpareBits = 32 - kLane.weight_bits;
  p.weight = v.taps == TapMode::Lane
                 ? next_number(pieces, columns, kLane.weight_rows) << words(kSpareBits) >> kSpareBits
                 : words(v.weight);
  p.bias = next_number(pieces, columns, kLane.bias_rows);
  const Words word = next_number(pieces, columns, kLane.scale_rows);
  p.zero = v.uses_scale && v.taps == TapMode::Lane ? word << words(16) >> 16 : words(v.output_zero);

  p.zeros = words(0);
  const bool is_weighted = v.taps == TapMode::Depthwise;
  for (int64_t tap = 0; tap < taps; tap += 2) {
    const Shorts even = is_weighted ? load(pieces + tap * columns) : shorts(1);
    const Shorts odd = tap + 1 == taps ? shorts(0) : is_weighted ? load(pieces + (tap + 1) * columns) : even;
    p.pairs[tap / 2] = interleave(even, odd);
    p.zeros = p.zeros + dot(shorts(v.input_zero), shorts(v.input_zero), p.pairs[tap / 2]);
  }

  const Words is_used = first_lanes(channels_of(chip, v, group).size() - first_lane);
  p.counted_below = choose(v.count_low ? is_used : words(0), words(v.low), words(INT32_MIN));
  p.counted_above = choose(v.count_high ? is_used : words(0), words(v.high), words(INT32_MAX));

  const Words multiplier = word & words((1 << isa::Scale::kMultiplierBits) - 1);
  // The bit above it is `coarse`, which so makes it too large.
  const Words shift = word >> isa::Scale::kMultiplierBits;
  p.scale = scale_of(multiplier, shift);
  p.table_scale = scale_of(multiplier, shift + words(v.table_shift));
  return v.uses_scale || is_zero((clamp(shift, kLeastShift, most_shift(v)) - shift) & is_used);
}

/// The least and the greatest element, if the instruction writes each level clamped to them, as one byte.
std::optional<std::pair<int16_t, int16_t>> clamp_of(const Chip& chip, const isa::Vector& v) {
  if (has_wide_levels(v) || v.reduces == Reduction::Largest) return std::nullopt;
  if (v.result != ResultMode::Table) {
    if (v.low < INT8_MIN || v.high > INT8_MAX) return std::nullopt;
    return std::pair<int16_t, int16_t>(v.low, v.high);
  }
  const int16_t least = table_value(chip, v.low);
  const int16_t greatest = table_value(chip, v.high);
  if (least < v.low || greatest > v.high || least > greatest) return std::nullopt;
  int32_t differences = 0;
  // The entries of negative levels lie at the table's end.
  for (const Interval levels :
       {Interval{v.low, std::min<int64_t>(v.high + 1, 0)}, {std::max<int64_t>(v.low, 0), v.high + 1}}) {
    const int16_t* entries = &chip.table_bases[table_entry(chip, levels.begin)];
    const auto first = static_cast<int16_t>(levels.begin);
    const auto count = static_cast<int16_t>(levels.size());
    for (int16_t i = 0; i < count; ++i)
      differences |= entries[i] ^ std::clamp<int16_t>(static_cast<int16_t>(first + i), least, greatest);
  }
  return differences == 0 ? std::optional(std::pair(least, greatest)) : std::nullopt;
}

/// Without kVersion2, the loops test for none of that version's modes.
template <bool kVersion2>
class Loops {
 public:
  Loops(Chip& chip, ByteSums& sums, const isa::Vector& v, Interval positions, Gathering& gathering)
      : chip_(chip),
        sums_(sums),
        v_(v),
        positions_(positions),
        gathering_(gathering),
        in_256ths_(has_taps_in_256ths(v)),
        clamp_(clamp_of(chip, v)),
        taps_(chip, v) {}

  /// Returns how many levels count as saturated.
  int64_t run(int64_t group, const Parameters* strips) {
    constexpr std::array kRuns{&Loops::run_strips<1>, &Loops::run_strips<2>, &Loops::run_strips<3>,
                               &Loops::run_strips<4>};
    channels_ = channels_of(chip_, v_, group);
    const int64_t row = v_.accumulator_row + group * v_.window.positions();
    return (this->*kRuns.at((channels_.size() - 1) / kStripLanes))(
        strips, v_.use_accumulators ? sums_.row(v_.accumulator_bank, row) : nullptr);
  }

 private:
  /// Those of one position. What the instruction lacks is null.
  struct Operands {
    const uint32_t* sums = nullptr;
    const int16_t* const* taps = nullptr;
    const int16_t* low = nullptr;
    const int16_t* second = nullptr;
    const int16_t* second_low = nullptr;
    const StatisticRow* statistic = nullptr;
  };

  template <int kStrips>
  [[SYSTILE_AVX2]] int64_t run_strips(const Parameters* given, const uint32_t* sums) {
    // A row's statistics change them, and other threads read the given ones.
    Parameters strips[kStrips];
    std::copy_n(given, kStrips, strips);
    const Shorts least = shorts(clamp_ ? clamp_->first : v_.low);
    const Shorts greatest = shorts(clamp_ ? clamp_->second : v_.high);
    const bool writes_whole_strips = !kVersion2 && clamp_ && channels_.size() == kStrips * kStripLanes;
    int64_t count = 0;
    int64_t position = positions_.begin;
    for (Position at = position_at(v_.window, position); position < positions_.end; at = {at.row + 1, 0}) {
      Words saturated = words(0);
      for (; at.column < v_.window.columns && position < positions_.end; ++at.column, ++position) {
        const Operands operands = operands_at(at, position, sums);
        if (kVersion2 && operands.statistic != nullptr) use(*operands.statistic, strips);
        Shorts levels[kStrips];
#pragma GCC unroll 4
        for (int s = 0; s < kStrips; ++s) {
          const Words total = total_of(operands, strips[s], s * kStripLanes);
          levels[s] = min(max(level_of(total, strips[s], saturated), least), greatest);
          if constexpr (kVersion2) note(total, strips[s], s * kStripLanes);
        }
        int16_t* to = writes_whole_strips ? output(at) : levels_.data();
#pragma GCC unroll 4
        for (int s = 0; s < kStrips; ++s) store(levels[s], to + s * kStripLanes);
        if (!writes_whole_strips) finish(at, position);
      }
      count += sum_of(saturated);
    }
    return count;
  }

  int64_t address_in(const isa::Stream& stream, Position at, int64_t plane_step) const {
    const int64_t address =
        activation_run(chip_, address_of(stream, at, channels_.begin) + plane_step, channels_.size());
    prefetch(chip_, address + kPositionsAhead * stream.column_step, channels_.size());
    return address;
  }
  int16_t* output(Position at, int64_t plane_step = 0) {
    return &chip_.activations[address_in(v_.output, at, plane_step)];
  }
  const int16_t* read(const isa::Stream& stream, Position at, int64_t plane_step,
                      Lanes<int16_t>& spare) const {
    const int64_t lanes = channels_.size();
    return taps_.elements_of({{0, lanes}, address_in(stream, at, plane_step)}, lanes, spare);
  }

  Operands operands_at(Position at, int64_t position, const uint32_t* sums) {
    Operands operands;
    if (sums != nullptr) operands.sums = sums + position * chip_.columns;
    if (v_.taps != TapMode::None) operands.taps = taps_.find(at, channels_);
    if (v_.use_second) operands.second = read(v_.second, at, 0, spares_[0]);
    if (!kVersion2) return operands;
    const isa::Window& w = v_.window;
    if (v_.wide_second) operands.second_low = read(v_.second, at, v_.second_plane_step, spares_[1]);
    if (v_.wide_input)
      operands.low = read({w.address, w.column_step, w.row_step}, at, v_.input_plane_step, spares_[2]);
    if (v_.uses_scale || v_.uses_offset != OffsetUse::None)
      operands.statistic = &chip_.statistics[v_.statistic_row + position];
    return operands;
  }

  [[SYSTILE_AVX2]] void use(const StatisticRow& row, std::span<Parameters> strips) const {
    const Words multiplier = words(row.scale.multiplier);
    for (Parameters& p : strips) {
      if (v_.uses_offset == OffsetUse::Output) p.zero = words(isa::sign_extend(-row.offset, 16));
      if (v_.uses_scale) p.scale = scale_of(multiplier, words(row.scale.shift));
      if (v_.uses_scale && has_wide_table(v_))
        p.table_scale = scale_of(multiplier, words(row.scale.shift + v_.table_shift));
    }
  }

  /// In 256ths. A narrow operand has no low bytes.
  [[SYSTILE_AVX2]] static Words wide_values(const int16_t* high, const int16_t* low, int64_t lane) {
    const Words raised = widen(load(high + lane)) << words(isa::kWideFractionBits);
    return low != nullptr ? raised + widen(load(low + lane)) + words(128) : raised;
  }

  /// Of the strip that begins at `lane`.
  [[SYSTILE_AVX2]] Words total_of(const Operands& o, const Parameters& p, int64_t lane) const {
    Words total = o.sums != nullptr ? p.bias + load(o.sums + lane) : p.bias;
    Words factor = p.weight;
    if (kVersion2 && o.second_low != nullptr) {
      const Words value = wide_values(o.second, o.second_low, lane) - words(v_.second_zero);
      total = total + term(value, words(v_.second_weight));
      if (v_.taps == TapMode::Product) factor = value << words(7);
    } else if (o.second != nullptr) {
      const Words value = widen(load(o.second + lane) - shorts(v_.second_zero));
      total = total + value * words(v_.second_weight);
      if (v_.taps == TapMode::Product) factor = value;
    }
    if (o.taps == nullptr) return total;
    if (kVersion2 && in_256ths_) {
      const int64_t zero = v_.uses_offset == OffsetUse::Input ? o.statistic->offset
                                                              : v_.input_zero * (v_.wide_input ? 1 : 256);
      const Words value = wide_values(o.taps[0], o.low, lane) - words(zero);
      return total + term(value, v_.taps == TapMode::Square ? value << words(7) : factor);
    }
    const int64_t count = v_.window.taps();
    if (v_.taps == TapMode::Max) {
      Shorts largest = load(o.taps[0] + lane);
      for (int64_t tap = 1; tap < count; ++tap) largest = max(largest, load(o.taps[tap] + lane));
      return total + widen(largest - shorts(v_.input_zero)) * factor;
    }
    Words sum = words(0) - p.zeros;
    for (int64_t tap = 0; tap < count; tap += 2)
      sum = sum + dot(load(o.taps[tap] + lane), load(o.taps[tap + 1] + lane), p.pairs[tap / 2]);
    return total + (v_.taps == TapMode::Depthwise ? sum : sum * factor);
  }

  /// Not yet clamped.
  [[SYSTILE_AVX2]] Shorts level_of(Words total, const Parameters& p, Words& saturated) const {
    const Words twice = doubled(total, p.scale);
    const Words level = halved(twice) + p.zero;
    Words counts = (p.counted_below > level) + (level > p.counted_above);
    if (kVersion2 && v_.counts_far) {
      constexpr int32_t kFar = 1 << (kNearBits - 1);
      counts = counts & ((words(-kFar) > twice) + (twice > words(kFar - 1)));
    }
    saturated = saturated - counts;
    return saturate(level);
  }

  /// Keeps what finish() needs besides the levels.
  [[SYSTILE_AVX2]] void note(Words total, const Parameters& p, int64_t lane) {
    if (v_.reduces == Reduction::Totals) store(total, &totals_[lane]);
    if (!has_wide_table(v_)) return;
    const Words zero = v_.uses_offset == OffsetUse::Output ? p.zero : words(0);
    store(saturate(halved(doubled(total, p.table_scale)) + zero), &indices_[lane]);
  }

  void finish(Position at, int64_t position) {
    const std::span levels = std::span(levels_).first(channels_.size());
    if (kVersion2 && v_.reduces == Reduction::Totals)
      gathering_.add(position,
                     std::accumulate(totals_.begin(), totals_.begin() + channels_.size(), int64_t{0}));
    if (kVersion2 && v_.reduces == Reduction::Largest) {
      int16_t largest = INT16_MIN;
      for (const int16_t level : levels) largest = std::max(largest, level);
      gathering_.add(position, largest);
    }
    if (v_.result == ResultMode::None) return;
    const bool is_wide = kVersion2 && v_.wide_output;
    const int16_t* written = is_wide ? write_wide(at, levels) : write(at, levels);
    if (kVersion2 && v_.reduces == Reduction::Elements)
      gathering_.add(position, std::accumulate(written, written + levels.size(), 0) -
                                   (is_wide ? 128 : 0) * channels_.size());
  }

  const int16_t* write(Position at, std::span<const int16_t> levels) {
    int16_t* __restrict to = output(at);
    if (clamp_ || v_.result != ResultMode::Table) {
      for (size_t i = 0; i < levels.size(); ++i) to[i] = static_cast<int8_t>(levels[i]);
    } else {
      const int16_t* table = chip_.table_bases.data();
      const size_t lanes = levels.size();
#pragma GCC unroll 8
      for (size_t i = 0; i < lanes; ++i) to[i] = table[levels[i] & (kLane.table_entries - 1)];
    }
    return to;
  }

  /// Gives the values that it wrote.
  const int16_t* write_wide(Position at, std::span<int16_t> levels) {
    for (size_t i = 0; v_.result == ResultMode::Table && i < levels.size(); ++i)
      levels[i] = static_cast<int16_t>(levels[i] + wide_table_entry(chip_, indices_[i]));
    std::ranges::transform(levels, output(at), high_byte);
    std::ranges::transform(levels, output(at, v_.output_plane_step), low_byte);
    return levels.data();
  }

  Chip& chip_;
  ByteSums& sums_;
  const isa::Vector v_;
  Interval positions_;
  Gathering& gathering_;
  bool in_256ths_;
  std::optional<std::pair<int16_t, int16_t>> clamp_;
  Taps taps_;
  Interval channels_;
  std::array<Lanes<int16_t>, 3> spares_{};
  Lanes<int32_t> totals_{};
  Lanes<int16_t> levels_{};
  /// Of a wide table.
  Lanes<int16_t> indices_{};
};

template <bool kVersion2>
bool run(Chip& chip, ByteSums& sums, const isa::Vector& v) {
  const int64_t groups = groups_of(chip, v);
  const int64_t strips = ceil_div(chip.columns, kStripLanes);
  thread_local std::vector<Parameters> parameters;
  parameters.resize(std::max<size_t>(parameters.size(), groups * strips));
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t s = 0; s * kStripLanes < channels_of(chip, v, group).size(); ++s) {
      if (!read_parameters(chip, v, group, s * kStripLanes, parameters[group * strips + s])) return false;
    }
  }
  Gathering gathering(v);
  std::atomic<int64_t> saturated = 0;
  const auto run_share = [&, all = parameters.data()](int64_t begin, int64_t end) {
    Loops<kVersion2> loops(chip, sums, v, {begin, end}, gathering);
    int64_t count = 0;
    for (int64_t group = 0; group < groups; ++group) count += loops.run(group, all + group * strips);
    saturated += count;
  };
  if (has_independent_positions(chip, v)) {
    parallel_shares(v.window.positions(), v.window.channels * (6 + v.window.taps()), run_share);
  } else {
    run_share(0, v.window.positions());
  }
  chip.saturated += saturated;
  gathering.keep(chip);
  return true;
}

bool is_common(const Chip& chip, const isa::Vector& v) {
  if (v.result != ResultMode::Level && v.result != ResultMode::Table && v.result != ResultMode::None)
    return false;
  if (v.low > v.high || (v.taps != TapMode::None && v.window.taps() > kMostTaps)) return false;
  if (has_taps_in_256ths(v) &&
      (v.window.taps() > 1 || v.window.padded || v.taps == TapMode::Max || v.taps == TapMode::Depthwise))
    return false;
  for (int64_t position = 0; v.uses_scale && position < v.window.positions(); ++position) {
    const isa::Scale& scale = chip.statistics[v.statistic_row + position].scale;
    if (scale.coarse || scale.shift < kLeastShift || scale.shift > most_shift(v)) return false;
  }
  // On a narrow array, a strip of the last row may reach past the parameter memory.
  const int64_t last_row = isa::parameter_rows_read(v, chip.architecture).end - 1;
  return last_row * chip.columns + kStripLanes <= std::ssize(chip.parameters);
}

}  // namespace

bool byte_vector(Chip& chip, ByteSums& sums, const isa::Vector& vector, RefLoops loops) {
  const isa::Vector v = as_read(chip, vector);
  if (loops == RefLoops::Portable || chip.clipping != nullptr || !is_common(chip, v)) return false;
  return isa::has_version_2_modes(v) ? run<true>(chip, sums, v) : run<false>(chip, sums, v);
}
#else
bool byte_vector(Chip& /*chip*/, ByteSums& /*sums*/, const isa::Vector& /*vector*/, RefLoops /*loops*/) {
  return false;
}
#endif

}  // namespace systile::ref
