#pragma once

// The one table of instruction fields. The encoder, the decoder, the disassembler and the SystemVerilog
// package are all visitors of it. Fields are packed from bit 0 of the word after the header, in this order;
// those that are often zero come last, because trailing zero words are left out.

#include <systile/isa/instructions.h>

namespace systile::isa {

struct Field {
  enum Kind : uint8_t { Unsigned, Signed, Count };  // A Count is stored less one.

  int bits;
  Kind kind = Unsigned;
};

inline constexpr Field kFlag{1};
inline constexpr Field kAddress{kAddressBits, Field::Signed};
inline constexpr Field kDramOffset{32};
inline constexpr Field kRowIndex{kRowBits, Field::Signed};
inline constexpr Field kLoop{16, Field::Count};
inline constexpr Field kLength{22, Field::Count};
inline constexpr Field kElement{16, Field::Signed};
inline constexpr Field kWeight{25, Field::Signed};
inline constexpr Field kMemoryRow{12};

// The header word: opcode, the number of words that follow, four reserved bits, then a take for each engine.
inline constexpr int kOpcodeBits = 8;
inline constexpr int kWordsBits = 4;
inline constexpr int kTakeShift = 16;
inline constexpr int kTakeBits = 12;

// An opcode is its engine in the upper four bits and one of these in the lower.
inline constexpr uint64_t kWorkOperation = 1;
inline constexpr uint64_t kTableOperation = 2;
inline constexpr uint64_t kWaitOperation = 15;

inline constexpr std::array<std::string_view, 2> kDramBufferNames{"variables", "constants"};
inline constexpr std::array<std::string_view, 3> kChipMemoryNames{"activations", "weights", "parameters"};
inline constexpr std::array<std::string_view, 7> kTapModeNames{"none", "scalar",  "lane",  "depthwise",
                                                               "max",  "product", "square"};
inline constexpr std::array<std::string_view, 8> kResultModeNames{
    "level", "table", "raw", "floor_float", "floor_half", "transpose", "none", "weights"};
inline constexpr std::array<std::string_view, 4> kReductionNames{"none", "totals", "largest", "elements"};
inline constexpr std::array<std::string_view, 4> kStatisticNames{"offset", "mean", "reciprocal",
                                                                 "reciprocal_root"};
inline constexpr std::array<std::string_view, 3> kOffsetUseNames{"none", "input", "output"};
inline constexpr std::array<std::string_view, std::variant_size_v<Action>> kActionNames{
    "load", "matrix", "vector", "table", "store", "wait"};

using Names = std::span<const std::string_view>;

/// Walks the fields. A subclass sees each as a number, which it may change.
class FieldVisitor {
 public:
  virtual ~FieldVisitor() = default;

  void visit(Action& action) {
    std::visit([this](auto& fields) { walk(fields); }, action);
  }

  void walk(Transfer& t) {
    number("dram_offset", t.dram_offset, kDramOffset);
    number("chip_address", t.chip_address, kAddress);
    number("length", t.length, kLength);
    number("rows", t.rows, kLoop);
    number("dram_row_step", t.dram_row_step, kDramOffset);
    number("chip_row_step", t.chip_row_step, kAddress);
    number("planes", t.planes, kLoop);
    number("dram_plane_step", t.dram_plane_step, kDramOffset);
    number("chip_plane_step", t.chip_plane_step, kAddress);
  }

  void walk(Window& w) {
    number("channels", w.channels, kLength);
    number("columns", w.columns, kLoop);
    number("rows", w.rows, kLoop);
    number("address", w.address, kAddress);
    number("column_step", w.column_step, kAddress);
    number("row_step", w.row_step, kAddress);
    number("taps_x", w.taps_x, kLoop);
    number("taps_y", w.taps_y, kLoop);
    number("tap_x_step", w.tap_x_step, kAddress);
    number("tap_y_step", w.tap_y_step, kAddress);
    flag("padded", w.padded);
    number("x", w.x, kAddress);
    number("y", w.y, kRowIndex);
    number("width", w.width, {kAddressBits - 1});
    number("height", w.height, {kRowBits - 1});
    number("stride_y", w.stride_y, kRowIndex);
    number("dilation_y", w.dilation_y, kRowIndex);
  }

  void walk(Stream& s) {
    number("address", s.address, kAddress);
    number("column_step", s.column_step, kAddress);
    number("row_step", s.row_step, kAddress);
  }

  void walk(Load& load) {
    choice("buffer", load.buffer, {2}, kDramBufferNames);
    choice("memory", load.memory, {2}, kChipMemoryNames);
    group("transfer", "transfer", load.transfer);
  }

  void walk(Store& store) { group("transfer", "transfer", store.transfer); }

  void walk(Matrix& m) {
    number("weight_row", m.weight_row, {16});
    number("groups", m.groups, {12, Field::Count});
    number("accumulator_bank", m.accumulator_bank, kFlag);
    number("accumulator_row", m.accumulator_row, kMemoryRow);
    flag("accumulate", m.accumulate);
    number("pad_value", m.pad_value, kElement);
    group("window", "window", m.window);
    flag("wide", m.wide);
    flag("packed_weights", m.packed);
    number("plane_step", m.plane_step, kAddress);
  }

  void walk(Vector& v) {
    choice("taps", v.taps, {3}, kTapModeNames);
    choice("result", v.result, {3}, kResultModeNames);
    flag("use_accumulators", v.use_accumulators);
    flag("use_second", v.use_second);
    flag("count_low", v.count_low);
    flag("count_high", v.count_high);
    number("raw_part", v.raw_part, {2});
    number("accumulator_bank", v.accumulator_bank, kFlag);
    number("accumulator_row", v.accumulator_row, kMemoryRow);
    number("parameter_row", v.parameter_row, kMemoryRow);
    number("output_zero", v.output_zero, kElement);
    number("low", v.low, kElement);
    number("high", v.high, kElement);
    number("input_zero", v.input_zero, kElement);
    number("weight", v.weight, kWeight);
    group("out", "stream", v.output);
    group("window", "window", v.window);
    number("second_zero", v.second_zero, kElement);
    number("second_weight", v.second_weight, kWeight);
    group("second", "stream", v.second);
    number("transpose_step", v.transpose_step, kAddress);
    flag("wide_input", v.wide_input);
    flag("wide_second", v.wide_second);
    flag("wide_output", v.wide_output);
    flag("shares_parameters", v.shares_parameters);
    flag("counts_far", v.counts_far);
    choice("reduces", v.reduces, {2}, kReductionNames);
    choice("keeps", v.keeps, {2}, kStatisticNames);
    choice("uses_offset", v.uses_offset, {2}, kOffsetUseNames);
    flag("uses_scale", v.uses_scale);
    number("statistic_row", v.statistic_row, {9});
    number("table_shift", v.table_shift, {4});
    number("gain", v.gain, {17});
    number("gain_shift", v.gain_shift, {7, Field::Signed});
    number("output_plane_step", v.output_plane_step, kAddress);
    number("input_plane_step", v.input_plane_step, kAddress);
    number("second_plane_step", v.second_plane_step, kAddress);
  }

  void walk(Table& table) {
    number("parameter_row", table.parameter_row, kMemoryRow);
    number("first_entry", table.first_entry, {10});
    number("entries", table.entries, {10, Field::Count});
  }

  void walk(Wait& /*wait*/) {}

 protected:
  /// `names` is empty unless the field is an enumeration.
  virtual void field(std::string_view name, int64_t& value, Field format, Names names) = 0;
  virtual void enter(std::string_view /*name*/, std::string_view /*type*/) {}
  virtual void leave() {}

 private:
  void number(std::string_view name, int64_t& value, Field format) { field(name, value, format, {}); }
  void flag(std::string_view name, bool& value) { choice(name, value, kFlag, {}); }

  template <typename T>
  void choice(std::string_view name, T& value, Field format, Names names) {
    auto as_number = static_cast<int64_t>(value);
    field(name, as_number, format, names);
    value = static_cast<T>(as_number);
  }

  template <typename T>
  void group(std::string_view name, std::string_view type, T& fields) {
    enter(name, type);
    walk(fields);
    leave();
  }
};

}  // namespace systile::isa
