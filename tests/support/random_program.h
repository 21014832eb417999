#pragma once

// Legal instruction streams beyond what a compiler emits: every field and mode, with unaligned, padded,
// backward and bank-straddling accesses. All that a program computes ends up in its variables.

#include <systile/isa/arithmetic.h>
#include <systile/isa/footprint.h>
#include <systile/isa/pace.h>
#include <systile/isa/queue.h>
#include <systile/isa/registers.h>

#include <bit>

#include "random_modes.h"

namespace systile::test {

struct RandomProgram {
  std::vector<isa::Instruction> instructions;
  std::vector<std::byte> constants;
  std::vector<std::byte> variables;
};

class ProgramGenerator {
 public:
  ProgramGenerator(const Architecture& architecture, uint64_t seed, int64_t version)
      : a_(architecture),
        lane_(isa::lane_format(a_.format)),
        r_(seed),
        queue_(a_),
        has_version_2_(version >= 2 && a_.format == NumberFormat::Int8) {
    // Most programs keep to a small stretch, where their instructions meet more often.
    const int64_t stretch =
        std::max<int64_t>(4096, 256 * std::max(a_.rows, a_.columns)) * (r_.chance(20) ? 4 : 1);
    activations_ = working_set(a_.activation_elements(), stretch, a_.bank_elements());
    weight_rows_ = working_set(a_.weight_rows, 512, 512);
    parameter_rows_ = working_set(a_.parameter_rows, 512, 512);
    scratch_ = {0, activations_.size()};
    constants_ = r_.elements(std::max(activations_.size(), 512 * a_.columns), a_.element_bits());
    data_ = {0, std::ssize(constants_)};
    variables_end_ = scratch_.end;
  }

  RandomProgram generate(int64_t steps) {
    fill_memories();
    for (int64_t i = 0; i < steps; ++i) step();
    keep(activations_);
    const int64_t variables = round_up(variables_end_, isa::kSizeAlignment);
    return {finish_instructions(), packed(constants_), packed(r_.elements(variables, a_.element_bits()))};
  }

 private:
  using TapMode = isa::TapMode;
  using ResultMode = isa::ResultMode;
  using Reduction = isa::Reduction;
  using OffsetUse = isa::OffsetUse;
  using StatisticFlags = std::array<bool, isa::kStatisticRows>;

  /// Of a large memory a program uses one stretch: at either end, or across a boundary.
  Interval working_set(int64_t size, int64_t most, int64_t boundary) {
    if (size <= most) return {0, size};
    const int64_t middle = boundary * r_.between(0, size / boundary);
    return Interval::sized(std::clamp<int64_t>(middle - most / 2, 0, size - most), most);
  }

  Interval in_elements(Interval rows) const { return {rows.begin * a_.columns, rows.end * a_.columns}; }

  void load_constants(isa::ChipMemory memory, int64_t offset, Interval to) {
    queue_.push(isa::Load{isa::DramBuffer::Constants, memory, {offset, to.begin, to.size()}});
  }

  /// After this nothing that a program can read is unwritten.
  void fill_memories() {
    load_constants(isa::ChipMemory::Parameters, 0, in_elements(parameter_rows_));
    queue_.push(isa::Table{parameter_rows_.begin, r_.between(0, 1023), lane_.table_entries});
    load_constants(isa::ChipMemory::Weights, 0, in_elements(weight_rows_));
    queue_.push(isa::Load{.transfer = {0, activations_.begin, activations_.size()}});
    for (const int64_t bank : {0, 1}) {
      queue_.push(isa::Matrix{
          .weight_row = weight_rows_.begin + bank,
          .accumulator_bank = bank,
          .window = {.columns = a_.accumulator_rows, .address = activations_.begin, .column_step = 1}});
    }
  }

  void step() {
    const int64_t kind = r_.between(0, 99);
    if (kind < 20) return add_load();
    if (kind < 30) return queue_.push(isa::Store{r_.transfer(scratch_, activations_, 1, true)});
    if (kind < 34) return add_table();
    if (kind < 62) return add_matrices();
    add_vector(nullptr);
  }

  void add_load() {
    isa::Load load;
    load.buffer = r_.one_of({isa::DramBuffer::Variables, isa::DramBuffer::Constants});
    const Interval from = load.buffer == isa::DramBuffer::Variables ? scratch_ : data_;
    load.memory = r_.one_of({isa::ChipMemory::Activations, isa::ChipMemory::Activations,
                             isa::ChipMemory::Weights, isa::ChipMemory::Parameters});
    const Interval rows = load.memory == isa::ChipMemory::Weights ? weight_rows_ : parameter_rows_;
    load.transfer = load.memory == isa::ChipMemory::Activations
                        ? r_.transfer(from, activations_, 1, false)
                        : r_.transfer(from, in_elements(rows), a_.columns, false);
    queue_.push(load);
  }

  void add_table() {
    const int64_t unit = r_.one_of<int64_t>({1, isa::kTableEntriesAtOnce});
    const int64_t entries = unit * r_.skewed(1, 1024 / unit);
    const int64_t rows = ceil_div(entries * (a_.format == NumberFormat::Int8 ? 1 : 2), a_.columns);
    queue_.push(isa::Table{r_.place({0, rows}, parameter_rows_), unit * r_.between(0, 1023 / unit), entries});
  }

  /// A chain of products into the same accumulators, and usually the Vector that reads them. Each reads
  /// `weight_row`, if one is given.
  void add_matrices(std::optional<int64_t> weight_row = {}) {
    isa::Matrix m;
    m.groups = r_.skewed(1, 4);
    m.accumulator_bank = r_.between(0, 1);
    const isa::Window counts = r_.counts(std::min<int64_t>(a_.accumulator_rows / m.groups, 100));
    m.accumulator_row = r_.place({0, m.groups * counts.positions()}, {0, a_.accumulator_rows});
    for (int64_t i = 0, chain = r_.skewed(1, 4); i < chain; ++i) {
      m.accumulate = i > 0 || r_.chance(25);
      m.pad_value = r_.field(a_.element_bits(), 16);
      m.wide = has_version_2_ && r_.chance(40);
      m.packed = has_version_2_ && r_.chance(30);
      const int64_t block = isa::packed_block(a_.rows);
      const auto rows = [&] { return isa::weight_rows_read(m, a_.rows).size(); };
      do {
        m.window = counts;
        m.window.channels = r_.chance(25) ? a_.rows * r_.between(1, 2) : r_.skewed(1, 4 * a_.rows);
        if (m.packed) m.window.channels = round_up(m.window.channels, block);
        r_.taps(m.window);
      } while (rows() > weight_rows_.size());
      m.weight_row = !weight_row ? r_.place({0, rows()}, weight_rows_)
                                 : std::clamp(*weight_row - r_.skewed(0, rows() - 1), weight_rows_.begin,
                                              weight_rows_.end - rows());
      r_.place(m.window, activations_);
      m.plane_step = m.wide ? plane_step(r_, isa::footprint(m.window), m.window.channels, activations_)
                     : has_version_2_ && r_.chance(20) ? r_.wild(isa::kAddressBits)
                                                       : 0;
      queue_.push(m);
    }
    if (r_.chance(85)) add_vector(&m);
  }

  void add_vector(const isa::Matrix* source) {
    const bool slides = source == nullptr && r_.chance(40);
    isa::Vector v;
    do {
      v = slides ? sliding_shape() : vector_shape(source);
      if (has_version_2_) add_version_2(v, slides ? 15 : 65);
    } while (!place_operands(v, slides));
    choose_numbers(v, slides && r_.chance(85) ? a_.element_bits() : lane_.weight_bits);
    if (v.reduces != Reduction::None || v.uses_offset != OffsetUse::None || v.uses_scale)
      prepare_statistics(v);
    const int64_t rows = isa::parameter_rows_read(v, a_).size();
    v.parameter_row = r_.place({0, rows}, parameter_rows_);
    if (r_.chance(90)) {
      const auto offset = std::ssize(constants_);
      while (std::ssize(constants_) < offset + rows * a_.columns) add_parameters(v);
      load_constants(isa::ChipMemory::Parameters, offset,
                     in_elements(Interval::sized(v.parameter_row, rows)));
    }
    push(v);
    if (r_.chance(60)) keep_output(v);
    if (v.reduces != Reduction::None && r_.chance(85)) show_statistics(v);
    if (v.result == ResultMode::Weights && r_.chance(85)) add_matrices(v.output.address / a_.columns);
  }

  void add_version_2(isa::Vector& v, int64_t percent) {
    if (r_.chance(percent / 2)) v.result = r_.one_of({ResultMode::Level, ResultMode::Table});
    const bool has_modes =
        (v.result == ResultMode::Level || v.result == ResultMode::Table) && r_.chance(percent);
    if (has_modes) draw_modes(r_, v);
    if (r_.chance(has_modes ? 60 : 15)) draw_spare_numbers(r_, v);
  }

  void push(const isa::Vector& v) {
    queue_.push(v);
    if (v.reduces == Reduction::None) return;
    latest_statistic_row_ = v.statistic_row;
    std::fill_n((keeps_offset(v) ? has_offset_ : has_scale_).begin() + v.statistic_row, v.window.positions(),
                true);
  }

  /// Places the instruction's statistic rows. Those that it uses hold what an earlier one left, or are filled
  /// now with numbers that keep most of its levels off the clamp.
  void prepare_statistics(isa::Vector& v) {
    const int64_t positions = v.window.positions();
    v.statistic_row = r_.chance(60) ? std::min(latest_statistic_row_, isa::kStatisticRows - positions)
                                    : r_.place({0, positions}, {0, isa::kStatisticRows});
    const auto needs_filling = [&](const StatisticFlags& has) {
      const auto first = has.begin() + v.statistic_row;
      return std::count(first, first + positions, false) > 0 || r_.chance(50);
    };
    isa::Vector filler{.taps = TapMode::Scalar,
                       .result = ResultMode::None,
                       .output = {},
                       .window = {.columns = positions, .column_step = 1},
                       .second = {},
                       .reduces = Reduction::Totals,
                       .statistic_row = v.statistic_row};
    filler.window.address = r_.place({0, positions + 3}, activations_);
    if (v.uses_offset != OffsetUse::None && needs_filling(has_offset_)) {
      filler.weight = v.uses_offset == OffsetUse::Input || has_wide_levels(v) ? r_.between(1, 256) : 1;
      push_with_biases(filler, 0);
    }
    if (v.uses_scale && needs_filling(has_scale_)) {
      filler.taps = TapMode::Square;
      filler.window.channels = 3;
      filler.keeps = r_.one_of({isa::Statistic::Reciprocal, isa::Statistic::ReciprocalRoot});
      choose_gain(filler, 30, std::min<int64_t>(total_bits(v), lane_.operand_bits) + 15 - level_bits(v));
      push_with_biases(filler, 0);
    }
    if (v.reduces != Reduction::None && r_.chance(85))
      choose_gain(v, v.reduces == Reduction::Totals ? total_bits(v) : level_bits(v), r_.between(16, 28));
  }

  /// So that a sum of about `bits` keeps a scale with about this `shift`.
  void choose_gain(isa::Vector& v, int64_t bits, int64_t shift) {
    v.gain = r_.between(1 << 15, (1 << 17) - 1);
    v.gain_shift = shift - (v.keeps == isa::Statistic::ReciprocalRoot ? bits / 2 : bits);
  }

  /// Writes out what `source` kept: each offset itself, or each scale times numbers of many sizes.
  void show_statistics(const isa::Vector& source) {
    const int64_t elements = source.window.positions() * a_.columns;
    const isa::Vector v{.low = INT16_MIN,
                        .high = INT16_MAX,
                        .output = {r_.place({0, 2 * elements}, activations_), a_.columns},
                        .window = {.channels = a_.columns, .columns = source.window.positions()},
                        .second = {},
                        .wide_output = true,
                        .uses_offset = keeps_offset(source) ? OffsetUse::Output : OffsetUse::None,
                        .uses_scale = !keeps_offset(source),
                        .statistic_row = source.statistic_row,
                        .output_plane_step = elements};
    push_with_biases(v, lane_.operand_bits);
    keep_output(v);
  }

  /// With biases of up to `bits`, and a multiplier of zero.
  void push_with_biases(isa::Vector v, int64_t bits) {
    const auto offset = std::ssize(constants_);
    add_rows(lane_.bias_rows, [&] { return bits == 0 ? 0 : r_.wild(r_.between(2, bits)); });
    add_rows(lane_.scale_rows, [] { return 0; });
    v.parameter_row = r_.place(isa::parameter_rows_read(v, a_), parameter_rows_);
    load_constants(isa::ChipMemory::Parameters, offset, in_elements(isa::parameter_rows_read(v, a_)));
    push(v);
  }

  isa::Vector vector_shape(const isa::Matrix* source) {
    isa::Vector v;
    v.taps = source != nullptr && r_.chance(70) ? TapMode::None : static_cast<TapMode>(r_.between(0, 5));
    v.result =
        r_.chance(35) ? ResultMode::Level : static_cast<ResultMode>(r_.between(0, source != nullptr ? 4 : 5));
    v.use_accumulators = source != nullptr || r_.chance(20);
    v.use_second = v.taps == TapMode::Product || r_.chance(30);
    v.raw_part = r_.between(0, v.result == ResultMode::Raw ? 32 / a_.element_bits() - 1 : 3);
    const int64_t groups = source != nullptr ? source->groups : r_.skewed(1, 4);
    v.window = r_.counts(std::min<int64_t>(a_.accumulator_rows / groups, 40));
    v.accumulator_bank = r_.between(0, 1);
    v.accumulator_row = r_.place({0, groups * v.window.positions()}, {0, a_.accumulator_rows});
    if (source != nullptr) {
      v.window = {.columns = source->window.columns, .rows = source->window.rows};
      v.accumulator_bank = source->accumulator_bank;
      v.accumulator_row = source->accumulator_row;
    }
    r_.taps(v.window);
    const int64_t most = v.result == ResultMode::Level || v.result == ResultMode::Table ? groups * a_.columns
                         : v.result == ResultMode::Raw                                  ? a_.columns
                         : v.result == ResultMode::Transpose                            ? a_.transpose_lanes()
                                                                                        : a_.floor_lanes();
    v.window.channels = r_.chance(40) ? most : r_.between(std::max<int64_t>(1, most - a_.columns), most);
    if (v.result == ResultMode::Transpose) {
      v.taps = TapMode::Scalar;
      v.use_accumulators = v.use_second = false;
      v.window.taps_x = r_.between(1, most);
      v.window.taps_y = 1;
    }
    return v;
  }

  /// A window that a core with three taps a cycle slides along, or one that is just too large for that.
  isa::Vector sliding_shape() {
    isa::Vector v = vector_shape(nullptr);
    if (v.result == ResultMode::Transpose) return v;
    v.taps = r_.one_of({TapMode::Depthwise, TapMode::Depthwise, TapMode::Max, TapMode::Scalar});
    v.use_accumulators = v.use_second = false;
    v.window.columns = r_.between(2, 9);
    v.window.rows = r_.between(1, 3);
    v.window.taps_y = r_.skewed(1, 9);
    v.window.taps_x = r_.between(1, r_.chance(70) ? 6 : 10);
    return v;
  }

  /// False if the instruction might read what it has written.
  bool place_operands(isa::Vector& v, bool slides) {
    r_.place(v.window, activations_, slides);
    const bool transposes = v.result == ResultMode::Transpose;
    v.transpose_step = transposes ? r_.step(v.window.channels, v.window.taps_x) : r_.wild(isa::kAddressBits);
    v.second = r_.stream(v.window);
    // A product holds its second operand only if both steps are zero.
    for (int64_t* step : {&v.second.column_step, &v.second.row_step}) {
      if (v.taps == TapMode::Product && r_.chance(50)) *step = 0;
    }
    v.output = r_.stream(v.window);
    const Interval written = isa::output_footprint(v);
    const Interval second = isa::footprint(v.second, v.window);
    if (std::max(written.size(), second.size()) > activations_.size()) return false;
    v.output.address = written.empty() ? r_.wild(isa::kAddressBits) : r_.place(written, activations_);
    v.second.address = r_.place(second, activations_);
    const bool distinct = v.output.column_step >= v.window.channels &&
                          v.output.row_step >= v.window.columns * v.output.column_step;
    const bool in_place = distinct && !written.empty() && !transposes && !slides && r_.chance(50);
    if (in_place && v.use_second) v.second = v.output;
    if (in_place && !v.use_second) {
      v.window = {v.window.channels, v.window.columns,     v.window.rows,
                  v.output.address,  v.output.column_step, v.output.row_step};
    }
    if (v.result == ResultMode::Weights && !place_weights(r_, v, weight_rows_, a_.columns)) return false;
    place_planes(v, in_place);
    const isa::Planes output = isa::output_planes(v);
    return !might_read_output(isa::input_planes(v), output, in_place && !v.use_second) &&
           !might_read_output(isa::second_planes(v), output, in_place) &&
           (!v.wide_output || std::abs(v.output_plane_step) >= v.window.channels);
  }

  void place_planes(isa::Vector& v, bool in_place) {
    const auto step_from = [&](Interval high) {
      return plane_step(r_, high, v.window.channels, activations_);
    };
    if (v.wide_input) v.input_plane_step = step_from(isa::input_planes(v)[0]);
    if (v.wide_second) v.second_plane_step = step_from(isa::second_planes(v)[0]);
    if (v.wide_output) v.output_plane_step = step_from(isa::output_footprint(v));
    if (in_place && v.wide_output)
      (v.use_second ? v.second_plane_step : v.input_plane_step) = v.output_plane_step;
  }

  /// Of the levels that scales aim for.
  int64_t level_bits(const isa::Vector& v) const { return has_wide_levels(v) ? 16 : a_.element_bits(); }

  void choose_numbers(isa::Vector& v, int64_t most_weight_bits) {
    const int64_t bits =
        std::max<int64_t>(v.result == ResultMode::Table ? lane_.level_bits : 0, level_bits(v));
    const int64_t limit = int64_t{1} << (bits - 1);
    const bool wild = r_.chance(10);
    v.low = wild ? r_.wild(16) : r_.chance(70) ? -limit : r_.between(-limit, 0);
    v.high = wild ? r_.wild(16) : r_.chance(70) ? limit - 1 : r_.between(0, limit - 1);
    v.output_zero = r_.field(bits - 2, 16);
    v.count_low = r_.chance(50);
    v.count_high = r_.chance(50);
    v.input_zero = r_.field(v.wide_input ? 16 : a_.element_bits(), 16);
    v.second_zero = r_.field(v.wide_second ? 16 : a_.element_bits(), 16);
    weight_bits_ = r_.between(2, most_weight_bits);
    v.weight = r_.field(weight_bits_, 25);
    v.second_weight = r_.field(weight_bits_, 25);
    if (v.wide_output && v.result == ResultMode::Table && r_.chance(70)) v.table_shift = r_.between(6, 8);
  }

  /// About how many bits a total has, so that scales can keep most levels off the clamp and away from zero.
  int64_t total_bits(const isa::Vector& v) const {
    if (v.taps == TapMode::Square || (v.taps == TapMode::Product && v.wide_second))
      return a_.accumulator_bits();
    const int64_t product = 2 * a_.element_bits();
    const bool weighted =
        v.use_second || v.taps == TapMode::Scalar || v.taps == TapMode::Lane || v.taps == TapMode::Max;
    const bool multiplied = v.taps == TapMode::Depthwise || v.taps == TapMode::Product;
    return std::min(a_.accumulator_bits(),
                    std::max({a_.element_bits(), weighted ? weight_bits_ + a_.element_bits() : 0,
                              multiplied ? product + 1 : 0, v.use_accumulators ? product + 2 : 0}));
  }

  int64_t scale_word(const isa::Vector& v) {
    if (has_lane_zeros(v)) return r_.wild(8) * 65536 + (r_.field(level_bits(v) - 1, 16) & 0xffff);
    const int64_t bits = total_bits(v);
    if (r_.chance(8)) return r_.wild(32);
    const bool coarse = bits > lane_.operand_bits ? r_.chance(90) : r_.chance(5);
    const int64_t multiplier = r_.chance(70) ? r_.between(1 << 15, (1 << 17) - 1) : r_.skewed(0, 255);
    const int64_t operand = coarse ? bits - (a_.accumulator_bits() - lane_.operand_bits)
                                   : std::min<int64_t>(bits, lane_.operand_bits);
    const auto multiplier_bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(multiplier)));
    // Levels of 18 bits are as often far out as not.
    const int64_t target = v.counts_far && r_.chance(40) ? 18 : level_bits(v);
    const int64_t shift = operand + multiplier_bits - target + r_.between(-2, 1);
    return isa::Scale{multiplier, std::clamp<int64_t>(shift, 0, 63), coarse}.word();
  }

  template <typename Value>
  void add_rows(int64_t rows, Value value) {
    const size_t first = constants_.size();
    constants_.resize(first + rows * a_.columns);
    for (int64_t lane = 0; lane < a_.columns; ++lane) {
      const int64_t bits = value();
      for (int64_t row = 0; row < rows; ++row) {
        constants_[first + row * a_.columns + lane] = static_cast<int16_t>(bits >> row * a_.element_bits());
      }
    }
  }

  void add_parameters(const isa::Vector& v) {
    const int64_t bits = total_bits(v);
    if (v.taps == TapMode::Lane) add_rows(lane_.weight_rows, [&] { return r_.field(weight_bits_, 32); });
    add_rows(lane_.bias_rows, [&] { return r_.field(bits - 1, a_.accumulator_bits()); });
    add_rows(lane_.scale_rows, [&] { return scale_word(v); });
    for (int64_t tap = 0; v.taps == TapMode::Depthwise && tap < v.window.taps(); ++tap) {
      add_rows(1, [&] { return r_.field(a_.element_bits(), a_.element_bits()); });
    }
  }

  /// Stores activations where nothing will overwrite them, after a gap that nothing may touch.
  void keep(Interval activations) {
    const int64_t offset = variables_end_ + r_.between(0, 9);
    queue_.push(isa::Store{{offset, activations.begin, activations.size()}});
    variables_end_ = offset + activations.size();
  }

  void keep_output(const isa::Vector& v) {
    for (const Interval plane : isa::output_planes(v)) {
      if (!plane.empty()) keep(plane);
    }
  }

  /// Wraps backward DRAM steps, which the queue takes as signed, and moves some takes into Waits.
  std::vector<isa::Instruction> finish_instructions() {
    std::vector<isa::Instruction> instructions;
    for (isa::Instruction instruction : queue_.take()) {
      auto* load = std::get_if<isa::Load>(&instruction.action);
      auto* store = std::get_if<isa::Store>(&instruction.action);
      if (isa::Transfer* transfer = load != nullptr    ? &load->transfer
                                    : store != nullptr ? &store->transfer
                                                       : nullptr) {
        transfer->dram_row_step &= UINT32_MAX;
        transfer->dram_plane_step &= UINT32_MAX;
      }
      if (r_.chance(8)) {
        isa::Instruction& wait = instructions.emplace_back();
        wait.action = isa::Wait{isa::engine_of(instruction.action)};
        for (size_t e = 0; e < isa::kEngines; ++e)
          instruction.take[e] -= wait.take[e] = r_.between(0, instruction.take[e]);
      }
      instructions.push_back(instruction);
    }
    return instructions;
  }

  std::vector<std::byte> packed(const std::vector<int16_t>& elements) const {
    std::vector<std::byte> bytes;
    for (const int16_t element : elements) {
      for (int64_t i = 0; i < a_.element_bytes(); ++i)
        bytes.push_back(static_cast<std::byte>(element >> 8 * i));
    }
    return bytes;
  }

  Architecture a_;
  isa::LaneFormat lane_;
  RandomFields r_;
  isa::InstructionQueue queue_;
  bool has_version_2_;
  Interval activations_, weight_rows_, parameter_rows_;
  /// Where random transfers go in the variables, and the random part of the constants.
  Interval scratch_, data_;
  std::vector<int16_t> constants_;
  int64_t variables_end_ = 0;
  int64_t weight_bits_ = 0;
  StatisticFlags has_offset_{}, has_scale_{};
  int64_t latest_statistic_row_ = 0;
};

/// The same arguments give the same program. Fewer steps give the beginning of it, which helps to find a
/// fault.
inline RandomProgram random_program(const Architecture& architecture, uint64_t seed, int64_t steps = 40,
                                    int64_t version = isa::kIsaVersion) {
  return ProgramGenerator(architecture, seed, version).generate(steps);
}

}  // namespace systile::test
