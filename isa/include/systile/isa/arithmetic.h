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
//
// An int8 core also has wide elements: 16 bits L, stored as the bytes L >> 8 and (L & 255) - 128. With a zero
// point of 256 z + 128, the high bytes alone are the same tensor rounded to int8, with the zero point z.
//   read     v = L - zero, with all 16 bits of the zero. A narrow element's v is 256 (element - zero)
//   term     (v * factor) >> 8. A wide second operand is the factor 128 v, and a narrow one v / 256
//   written  output_zero, low and high have 16 bits, as they do with ResultMode::None
//   table    L is the low 16 bits of level + entry. Entry i is the table's bytes 2 i and 2 i + 1, low first;
//   i is
//            the low 9 bits of a second level of the same total, with the shift (shift + table_shift) % 64, a
//            zero of 0 and the bounds -256 and 255
// A level is far out unless (2 * u * multiplier) >> shift fits 18 signed bits.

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

inline constexpr int kWideFractionBits = 8;
inline constexpr int64_t kWideTableEntries = 512;
/// Statistic::Offset keeps the low 16 bits of what was gathered. Mean first shifts it right by this, and
/// rounds with ties upwards.
inline constexpr int kMeanShift = 15;

/// 2^16 / x, or 2^16 / sqrt(x), rounded, at x = 1 + knot / 64; or, if `doubled`, at twice that.
int64_t reciprocal_knot(bool root, bool doubled, int64_t knot);
/// What Statistic::Reciprocal and ReciprocalRoot keep: about gain / 2^gain_shift, over the sum or its root.
/// A sum below 1 counts as 1.
Scale reciprocal_scale(int64_t sum, bool root, int64_t gain, int64_t gain_shift);

/// So many rows of packed weights take a row of signed scales, and then a row for each two: the earlier in
/// the low four bits.
constexpr int64_t packed_block(int64_t array_rows) { return std::min<int64_t>(array_rows, 32); }
constexpr int64_t packed_rows(int64_t rows, int64_t array_rows) {
  return rows / 2 + rows / packed_block(array_rows);
}
/// The nibble is signed too.
constexpr int8_t unpacked_weight(int64_t nibble, int64_t scale) {
  return static_cast<int8_t>((nibble * scale + 4) >> 3);
}

/// The low `bits` of `value`, read as a signed number.
constexpr int64_t sign_extend(int64_t value, int64_t bits) {
  return static_cast<int64_t>(static_cast<uint64_t>(value) << (64 - bits)) >> (64 - bits);
}

}  // namespace systile::isa
