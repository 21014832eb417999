#pragma once

// What the plain and the fast vector loops share: a group's parameters, and the table.

#include "addressing.h"

namespace systile::ref {

template <typename T>
using Lanes = std::array<T, kMaxColumns>;

struct GroupParameters {
  /// The lane's own in TapMode::Lane, and otherwise the instruction's.
  Lanes<int64_t> weight;
  Lanes<int64_t> bias;
  Lanes<int64_t> multiplier;
  Lanes<int64_t> shift;
  Lanes<int64_t> coarse;
  /// The instruction's output_zero, or the lane's own.
  Lanes<int64_t> zero;
  /// The rows of TapMode::Depthwise.
  const int16_t* taps;
};

GroupParameters group_parameters(const Chip& chip, const isa::Vector& vector, int64_t group);

/// The instruction with its numbers cut to the bits that the hardware reads.
isa::Vector as_read(const Chip& chip, isa::Vector vector);

inline bool has_wide_levels(const isa::Vector& v) {
  return v.wide_output || v.result == isa::ResultMode::None;
}

/// A level is far out unless twice its scaled total fits this many bits.
inline constexpr int kNearBits = 18;

inline int64_t table_entry(const Chip& chip, int64_t level) {
  return (level >> chip.lane.table_fraction_bits) & (chip.lane.table_entries - 1);
}

/// In int8 there is no fraction and every slope is zero.
inline int16_t table_value(const Chip& chip, int64_t level) {
  const int64_t entry = table_entry(chip, level);
  const int64_t fraction = wrap(level, chip.lane.table_fraction_bits);
  return static_cast<int16_t>(chip.table_bases[entry] + ((chip.table_slopes[entry] * fraction + 64) >> 7));
}

/// For an index before its clamp.
inline int64_t wide_table_entry(const Chip& chip, int64_t index) {
  constexpr int64_t kHalf = isa::kWideTableEntries / 2;
  const int16_t* bytes = &chip.table_bases[2 * (std::clamp(index, -kHalf, kHalf - 1) & (2 * kHalf - 1))];
  return int64_t{256} * bytes[1] + (bytes[0] & 255);
}

}  // namespace systile::ref
