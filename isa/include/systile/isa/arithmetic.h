#pragma once

// The number formats of the vector engine's lanes, and the layout of their parameters.
//
// In the parameter memory a lane's value is spread over consecutive rows, one element a row, low bits first.
// A group's rows are: the lane weight (TapMode::Lane only), the bias, the scale word, and then one row for
// each tap (TapMode::Depthwise only).
//
// A total becomes a level in three steps:
//   u     = coarse ? total >> (accumulator bits - operand_bits) : total saturated to operand_bits
//   v     = (((2 * u * multiplier) >> shift) + 1) >> 1            that is, rounded with ties upwards
//   level = v + output_zero < low ? low : v + output_zero > high ? high : v + output_zero
// Of an instruction's fields, the hardware reads the low level_bits of output_zero, low and high, the low
// element bits of input_zero, second_zero and pad_value, and the low weight_bits of its weights, all signed.
//
// In int8 a table entry is one byte, and a level's entry is its low 10 bits. In int16 an entry is a 16-bit
// base and then a 16-bit signed slope, a level's entry is its top 9 bits, and the value is the low 16 bits of
// base + ((slope * the level's low 7 bits + 64) >> 7).

#include <systile/isa/architecture.h>
#include <systile/isa/instructions.h>

namespace systile::isa {

struct LaneFormat {
  int weight_bits;
  int operand_bits;
  int level_bits;
  int weight_rows;
  int bias_rows;
  int scale_rows;
  int table_entries;
  int table_entry_bytes;
  int table_fraction_bits;
};

constexpr LaneFormat lane_format(NumberFormat format) {
  return format == NumberFormat::Int8 ? LaneFormat{24, 25, 10, 3, 4, 3, 1024, 1, 0}
                                      : LaneFormat{25, 34, 16, 2, 3, 2, 512, 4, 7};
}

/// The rows that a group reads before its first position.
constexpr int64_t setup_rows(NumberFormat format, TapMode mode) {
  const LaneFormat lane = lane_format(format);
  return (mode == TapMode::Lane ? lane.weight_rows : 0) + lane.bias_rows + lane.scale_rows;
}

/// All the parameter rows of one group.
constexpr int64_t group_rows(NumberFormat format, TapMode mode, int64_t taps) {
  return setup_rows(format, mode) + (mode == TapMode::Depthwise ? taps : 0);
}

/// A lane's scale word: the multiplier in bits 16..0, the shift in 22..17 and `coarse` in 23.
struct Scale {
  static constexpr int kMultiplierBits = 17;
  static constexpr int kShiftBits = 6;

  int64_t multiplier = 1;
  int64_t shift = 0;
  bool coarse = false;

  constexpr int64_t word() const {
    return multiplier | shift << kMultiplierBits | int64_t{coarse} << (kMultiplierBits + kShiftBits);
  }
  static constexpr Scale from_word(int64_t word) {
    return {word & ((1 << kMultiplierBits) - 1), word >> kMultiplierBits & ((1 << kShiftBits) - 1),
            (word >> (kMultiplierBits + kShiftBits) & 1) != 0};
  }
};

/// The low `bits` of `value`, read as a signed number.
constexpr int64_t sign_extend(int64_t value, int64_t bits) {
  return static_cast<int64_t>(static_cast<uint64_t>(value) << (64 - bits)) >> (64 - bits);
}

}  // namespace systile::isa
