#pragma once

// What version 2 adds to a random instruction.

#include "random_fields.h"

namespace systile::test {

inline bool keeps_offset(const isa::Vector& v) {
  return v.keeps == isa::Statistic::Offset || v.keeps == isa::Statistic::Mean;
}
inline bool has_wide_levels(const isa::Vector& v) {
  return v.wide_output || v.result == isa::ResultMode::None;
}
inline bool has_lane_zeros(const isa::Vector& v) { return v.uses_scale && v.taps == isa::TapMode::Lane; }

/// Any legal set of flags and modes, for an instruction whose result is Level or Table.
inline void draw_modes(RandomFields& r, isa::Vector& v) {
  using isa::OffsetUse, isa::Reduction, isa::ResultMode, isa::TapMode;
  if (r.chance(15)) v.taps = TapMode::Square;
  if (r.chance(30)) v.result = r.one_of({ResultMode::None, ResultMode::Weights});
  const bool writes_elements = v.result == ResultMode::Level || v.result == ResultMode::Table;
  v.wide_input = v.taps != TapMode::None && r.chance(55);
  v.wide_second = v.use_second && r.chance(55);
  v.wide_output = writes_elements && r.chance(55);
  v.shares_parameters = r.chance(25);
  v.counts_far = r.chance(25);
  if (r.chance(v.result == ResultMode::None ? 90 : 35))
    v.reduces = static_cast<Reduction>(r.between(1, writes_elements ? 3 : 2));
  v.keeps = static_cast<isa::Statistic>(r.between(0, 3));
  const bool reduces = v.reduces != Reduction::None;
  if (!(reduces && keeps_offset(v)) && r.chance(45))
    v.uses_offset = r.one_of({OffsetUse::Input, OffsetUse::Output});
  v.uses_scale = !(reduces && !keeps_offset(v)) && r.chance(40);
  if (v.uses_scale && writes_elements && r.chance(25)) v.taps = TapMode::Lane;
  if (!has_lane_zeros(v)) return;
  v.result = ResultMode::Level;
  if (v.uses_offset == OffsetUse::Output) v.uses_offset = OffsetUse::Input;
}

/// Noise in the numbers that go with the new modes. An instruction must ignore those that it has no use for.
inline void draw_spare_numbers(RandomFields& r, isa::Vector& v) {
  v.keeps = v.reduces != isa::Reduction::None ? v.keeps : static_cast<isa::Statistic>(r.between(0, 3));
  v.statistic_row = r.between(0, isa::kStatisticRows - 1);
  v.table_shift = r.between(0, 15);
  v.gain = r.chance(20) ? r.one_of<int64_t>({0, 1, (1 << 17) - 1}) : r.between(0, (1 << 17) - 1);
  v.gain_shift = r.field(7, 7);
  for (int64_t* step : {&v.input_plane_step, &v.second_plane_step, &v.output_plane_step})
    *step = r.wild(isa::kAddressBits);
}

/// A step that keeps the low bytes inside `memory`: anywhere, or just after each run of `channels`.
inline int64_t plane_step(RandomFields& r, Interval high, int64_t channels, Interval memory) {
  if (high.empty()) return r.wild(isa::kAddressBits);
  return high.end + channels <= memory.end && r.chance(15) ? channels : r.place(high, memory);
}

/// Gives a Weights result its stream, inside `rows`. False if that does not fit.
inline bool place_weights(RandomFields& r, isa::Vector& v, Interval rows, int64_t columns) {
  isa::Window in_rows = v.window;
  in_rows.channels = ceil_div(v.window.channels, columns);
  v.output = r.stream(in_rows);
  const Interval written = isa::footprint(v.output, in_rows);
  if (written.size() > rows.size()) return false;
  v.output.address = r.place(written, rows) * columns;
  // A step that is never taken need not be aligned.
  if (v.window.columns > 1) v.output.column_step *= columns;
  if (v.window.rows > 1) v.output.row_step *= columns;
  return true;
}

/// If `in_place`, each plane of the operand may be the same plane of the output.
inline bool might_read_output(const isa::Planes& operand, const isa::Planes& output, bool in_place) {
  for (size_t read = 0; read < operand.size(); ++read) {
    for (size_t written = 0; written < output.size(); ++written) {
      if (operand[read].overlaps(output[written]) && !(in_place && read == written)) return true;
    }
  }
  return false;
}

}  // namespace systile::test
