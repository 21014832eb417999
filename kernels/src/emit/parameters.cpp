#include "emit/parameters.h"

#include <systile/isa/arithmetic.h>
#include <systile/isa/pace.h>

#include <cmath>

#include "emit/operands.h"

namespace systile::kernels {
namespace {

template <typename Values>
auto value_at(const Values& values, int64_t channel) {
  return values[values.size() == 1 ? 0 : channel];
}

bool has_wide_table(const Epilogue& epilogue) { return epilogue.wide && !epilogue.wide->table.empty(); }

isa::Scale fixed_point(double scale, const Epilogue& epilogue, const Architecture& architecture) {
  // A total that saturates the multiplier's input must be one whose level is clamped anyway.
  const int operand_bits = isa::lane_format(architecture.format).operand_bits;
  const int table_reach = has_wide_table(epilogue) ? 256 << epilogue.wide->table_shift : 0;
  const int levels = std::max({epilogue.high - epilogue.zero, epilogue.zero - epilogue.low, table_reach}) + 1;
  const bool coarse = std::ldexp(scale, operand_bits - 1) < levels;
  if (coarse) scale = std::ldexp(scale, static_cast<int>(architecture.accumulator_bits()) - operand_bits);

  int exponent = 0;
  std::frexp(scale, &exponent);
  const int longest = (1 << isa::Scale::kShiftBits) - 1 - (epilogue.wide ? epilogue.wide->table_shift : 0);
  const int shift = std::min(isa::Scale::kMultiplierBits - exponent, longest);
  const int64_t multiplier = std::llround(std::ldexp(scale, shift));
  const int carry = static_cast<int>(multiplier >> isa::Scale::kMultiplierBits);
  return {multiplier >> carry, shift - carry, coarse};
}

ConstantBlock pack_lanes(const LaneValues& v, const Architecture& architecture) {
  const isa::LaneFormat format = isa::lane_format(architecture.format);
  const int64_t columns = architecture.columns;
  const int64_t rows = isa::group_rows(architecture.format, v.mode, v.taps);
  ConstantBlock block{std::vector<int16_t>(round_up(v.lanes, columns) * rows)};
  for (int64_t lane = 0; lane < v.lanes; ++lane) {
    const int64_t channel = v.first_channel + lane % v.channels;
    int64_t index = lane / columns * rows * columns + lane % columns;
    const auto put = [&](int64_t value, int pieces) {
      for (int piece = 0; piece < pieces; ++piece, index += columns) {
        block.elements[index] = static_cast<int16_t>(value >> piece * architecture.element_bits());
      }
      if (lane >= v.channels) return;
      ++block.values;
      block.value_elements += pieces;
    };
    if (v.mode == isa::TapMode::Lane) put(value_at(v.weights, channel), format.weight_rows);
    put(value_at(v.epilogue.bias, channel) + (v.extra_bias ? v.extra_bias(channel) : 0), format.bias_rows);
    put(v.own_zero       ? v.own_zero(channel)
        : v.epilogue.raw ? 0
                         : fixed_point(value_at(v.epilogue.scale, channel), v.epilogue, architecture).word(),
        format.scale_rows);
    if (v.mode != isa::TapMode::Depthwise) continue;
    for (int64_t tap = 0; tap < v.taps; ++tap) put(v.weights[channel * v.taps + tap], 1);
  }
  return block;
}

/// A base and a slope for each run of levels. Slopes round towards zero, so that no value passes the run's
/// ends, and so none wraps.
std::vector<int16_t> interpolated_table(const Epilogue& epilogue, int fraction_bits) {
  const int32_t step = 1 << fraction_bits;
  std::vector<int16_t> entries;
  for (int32_t start = epilogue.low & -step; start <= epilogue.high; start += step) {
    const int32_t first = std::max(start, epilogue.low);
    const int32_t last = std::min(start + step, epilogue.high);
    const int32_t value = epilogue.table[first - epilogue.low];
    const int32_t rise = epilogue.table[last - epilogue.low] - value;
    const int32_t slope = std::clamp<int32_t>(rise * step / std::max(last - first, 1), INT16_MIN, INT16_MAX);
    entries.push_back(static_cast<int16_t>(value - ((slope * (first - start) + step / 2) >> fraction_bits)));
    entries.push_back(static_cast<int16_t>(slope));
  }
  return entries;
}

void load_rows(Machine& machine, int64_t offset, int64_t row, int64_t rows) {
  const int64_t columns = machine.architecture.columns;
  machine.queue.push(isa::Load{
      isa::DramBuffer::Constants, isa::ChipMemory::Parameters, {offset, row * columns, rows * columns}});
}

}  // namespace

ParameterFeed::ParameterFeed(Machine& machine, const LaneValues& values, bool keeps)
    : machine_(machine),
      rows_per_group_(isa::group_rows(machine.architecture.format, values.mode, values.taps)) {
  const int64_t columns = machine.architecture.columns;
  const int64_t rows = ceil_div(values.lanes, columns) * rows_per_group_;
  offset_ = machine.constants.add(rows * columns, [&] { return pack_lanes(values, machine.architecture); });
  if (keeps) kept_.emplace(machine.chip.parameters, rows);
}

int64_t ParameterFeed::load(Interval groups) {
  const int64_t first = groups.begin * rows_per_group_;
  const int64_t rows = groups.size() * rows_per_group_;
  const bool loads = !kept_ || kept_->claim(machine_.chip.parameters, groups.begin);
  const int64_t row = kept_ ? kept_->address() + first : machine_.chip.parameters.take(rows);
  if (loads) load_rows(machine_, offset_ + first * machine_.architecture.columns, row, rows);
  return row;
}

TableFeed::TableFeed(Machine& machine, const Epilogue& epilogue) : machine_(machine) {
  if (has_wide_table(epilogue)) {
    // The entries of the negative levels come second.
    for (int64_t index = 0; index < isa::kWideTableEntries; ++index) {
      const int16_t entry =
          epilogue.wide->table[(index + isa::kWideTableEntries / 2) % isa::kWideTableEntries];
      table_.insert(table_.end(), {static_cast<int8_t>(entry), static_cast<int8_t>(entry >> 8)});
    }
    load();
  }
  if (epilogue.raw || epilogue.table.empty()) return;
  const isa::LaneFormat format = isa::lane_format(machine.architecture.format);
  const int fraction = format.table_fraction_bits;
  table_ = fraction == 0 ? epilogue.table : interpolated_table(epilogue, fraction);
  first_entry_ = epilogue.low >> fraction & (format.table_entries - 1);
  load();
}

bool TableFeed::is_held() const {
  const isa::LaneFormat format = isa::lane_format(machine_.architecture.format);
  const std::vector<int16_t>& held = machine_.chip.table;
  const size_t skipped = ((first_entry_ - machine_.chip.first_table_entry) & (format.table_entries - 1)) *
                         (format.table_fraction_bits == 0 ? 1 : 2);
  return skipped + table_.size() <= held.size() &&
         std::ranges::equal(table_, std::span(held).subspan(skipped, table_.size()));
}

void TableFeed::load() {
  ChipState& chip = machine_.chip;
  if (table_.empty() || seen_ == chip.tables_loaded) return;
  if (!is_held()) {
    const Architecture& architecture = machine_.architecture;
    // Whole words load faster. No level reaches the entries that this adds.
    const int64_t word = architecture.format == NumberFormat::Int8 ? isa::kTableEntriesAtOnce : 1;
    const int64_t before = first_entry_ % word;
    const int64_t size = round_up(before + std::ssize(table_), word);
    const auto pack = [&] {
      ConstantBlock block{std::vector<int16_t>(size), std::ssize(table_), std::ssize(table_)};
      std::ranges::copy(table_, block.elements.begin() + before);
      return block;
    };
    if (!offset_) offset_ = machine_.constants.add(size, pack);
    const int64_t rows = ceil_div(size, architecture.columns);
    const int64_t row = chip.parameters.take(rows);
    load_rows(machine_, *offset_, row, rows);
    const int64_t entries =
        size * architecture.element_bytes() / isa::lane_format(architecture.format).table_entry_bytes;
    machine_.queue.push(isa::Table{row, first_entry_ - before, entries});
    chip.table = table_;
    chip.first_table_entry = first_entry_;
    ++chip.tables_loaded;
  }
  seen_ = chip.tables_loaded;
}

int64_t zero_level(int64_t zero, const ImageView& view) { return view.plane == 0 ? zero : 256 * zero + 128; }

Epilogue in_levels(Epilogue epilogue, const ImageView& output) {
  if (output.plane == 0 || !epilogue.table.empty()) {
    ensure(!has_wide_table(epilogue), "a wide table has a narrow output");
    epilogue.wide.reset();
    return epilogue;
  }
  if (!epilogue.wide) {
    epilogue.wide = {epilogue.low == INT8_MIN ? WideLevels::kLowest : 256 * epilogue.low,
                     epilogue.high == INT8_MAX ? WideLevels::kHighest : 256 * epilogue.high};
  }
  // Any sum but zero saturates long before the largest.
  for (double& scale : epilogue.scale) scale = std::min(256 * scale, 65535.0);
  epilogue.zero = static_cast<int32_t>(zero_level(epilogue.zero, output));
  epilogue.low = epilogue.wide->low + 128;
  epilogue.high = epilogue.wide->high + 128;
  return epilogue;
}

isa::Vector instruction_for(const Epilogue& epilogue) {
  isa::Vector vector;
  if (epilogue.raw) {
    vector.result = isa::ResultMode::Raw;
    return vector;
  }
  if (!epilogue.table.empty()) vector.result = isa::ResultMode::Table;
  vector.count_low = epilogue.count_low;
  vector.count_high = epilogue.count_high;
  vector.output_zero = epilogue.zero;
  vector.low = epilogue.low;
  vector.high = epilogue.high;
  if (!epilogue.wide) return vector;
  vector.wide_output = true;
  vector.counts_far = epilogue.wide->counts_far;
  vector.table_shift = epilogue.wide->table_shift;
  if (has_wide_table(epilogue)) vector.result = isa::ResultMode::Table;
  return vector;
}

void read_pixels(isa::Vector& vector, const ImageView& input, int64_t zero) {
  vector.window = window_of(input);
  vector.input_zero = zero_level(zero, input);
  vector.wide_input = input.plane != 0;
  vector.input_plane_step = input.plane;
}

void write_pixels(isa::Vector& vector, const ImageView& output) {
  vector.output = stream_of(output);
  if (vector.wide_output) vector.output_plane_step = output.plane;
}

void clear_second_plane(Machine& machine, const isa::Vector& written, const ImageView& output) {
  if (output.plane == 0 || written.wide_output) return;
  isa::Vector zeros;
  zeros.parameter_row = written.parameter_row;
  zeros.shares_parameters = true;
  zeros.window = {output.channels, output.width, output.height};
  zeros.output = stream_of(output);
  zeros.output.address += output.plane;
  machine.queue.push(zeros);
}

}  // namespace systile::kernels
