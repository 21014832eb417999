#pragma once

// Where transfers, windows and streams fall, with the hardware's wrapping and its range faults.

#include "chip.h"

namespace systile::ref {

constexpr int64_t wrap(int64_t value, int bits) { return value & ((int64_t{1} << bits) - 1); }

[[noreturn]] void stop_outside(isa::Fault fault, std::string_view memory, Interval elements, int64_t size);

/// The wrapped address of a run of activations. Throws Stop unless it lies inside the memory.
inline int64_t activation_run(const Chip& chip, int64_t address, int64_t length) {
  const int64_t begin = wrap(address, isa::kAddressBits);
  if (begin + length > std::ssize(chip.activations)) {
    stop_outside(isa::Fault::ChipRange, "the activation memory", {begin, begin + length},
                 std::ssize(chip.activations));
  }
  return begin;
}

/// The row that the lanes write at `address`. Throws Stop unless that is the start of one.
inline int64_t weight_row_at(const Chip& chip, int64_t address) {
  const int64_t begin = wrap(address, isa::kAddressBits);
  if (begin % chip.columns != 0)
    throw Stop(isa::Fault::ChipRange, "a result of weights is not aligned to a row");
  if (begin >= std::ssize(chip.weights)) {
    stop_outside(isa::Fault::ChipRange, "the weight memory", Interval::sized(begin, chip.columns),
                 std::ssize(chip.weights));
  }
  return begin / chip.columns;
}

/// A wide element, from the bytes in its two planes, and back.
constexpr int32_t wide_value(int32_t high, int32_t low) { return 256 * high + low + 128; }
constexpr int16_t high_byte(int64_t value) { return static_cast<int8_t>(value >> 8); }
constexpr int16_t low_byte(int64_t value) { return static_cast<int16_t>((value & 255) - 128); }

/// Calls `visit(dram_offset, chip_address)` for each run, wrapped but not checked.
template <typename Visit>
void for_each_run(const isa::Transfer& t, Visit visit) {
  for (int64_t plane = 0; plane < t.planes; ++plane) {
    for (int64_t row = 0; row < t.rows; ++row) {
      visit(wrap(t.dram_offset + plane * t.dram_plane_step + row * t.dram_row_step, 32),
            wrap(t.chip_address + plane * t.chip_plane_step + row * t.chip_row_step, isa::kAddressBits));
    }
  }
}

struct Position {
  int64_t row;
  int64_t column;
};

inline Position position_at(const isa::Window& window, int64_t index) {
  return {index / window.columns, index % window.columns};
}

inline int64_t address_of(const isa::Stream& stream, Position at, int64_t channel) {
  return stream.address + at.row * stream.row_step + at.column * stream.column_step + channel;
}

/// A large activation memory outgrows the host's caches, whose own prefetching misses short, spaced runs.
inline constexpr int64_t kPositionsAhead = 6;
inline void prefetch(const Chip& chip, int64_t address, int64_t length) {
  constexpr int64_t kLineElements = 32;
  if (address < 0 || address + length >= std::ssize(chip.activations)) return;
  for (int64_t i = 0; i <= length; i += kLineElements) __builtin_prefetch(&chip.activations[address + i]);
}

/// Some channels of one tap. Those in `real`, counted from the first, start at `address`; the rest are
/// padding.
struct TapRun {
  Interval real;
  int64_t address = 0;
};

inline TapRun tap_run(const Chip& chip, const isa::Window& w, Position at, int64_t ty, int64_t tx,
                      Interval channels) {
  const int64_t dx = at.column * w.column_step + tx * w.tap_x_step + channels.begin;
  Interval real{0, channels.size()};
  if (w.padded) {
    const int64_t x = isa::sign_extend(w.x + dx, isa::kAddressBits);
    real = {std::max<int64_t>(0, -x), std::min(real.end, w.width - x)};
    if (real.empty() || wrap(w.y + at.row * w.stride_y + ty * w.dilation_y, isa::kRowBits) >= w.height)
      return {};
  }
  const int64_t address = w.address + at.row * w.row_step + ty * w.tap_y_step + dx + real.begin;
  return {real, activation_run(chip, address, real.size())};
}

/// Calls `visit(tap, run)` for each tap of a position.
template <typename Visit>
void for_each_tap(const Chip& chip, const isa::Window& w, Position at, Interval channels, Visit visit) {
  for (int64_t ty = 0; ty < w.taps_y; ++ty) {
    for (int64_t tx = 0; tx < w.taps_x; ++tx)
      visit(ty * w.taps_x + tx, tap_run(chip, w, at, ty, tx, channels));
  }
}

inline int64_t groups_of(const Chip& chip, const isa::Vector& v) {
  return ceil_div(v.window.channels, chip.columns);
}

inline Interval channels_of(const Chip& chip, const isa::Vector& v, int64_t group) {
  return {group * chip.columns, std::min((group + 1) * chip.columns, v.window.channels)};
}

}  // namespace systile::ref
