#pragma once

#include "lanes.h"

namespace systile::ref {

inline constexpr int64_t kMostTaps = 64;

/// Finds a position's elements for each tap, for loops that read every lane.
class Taps {
 public:
  Taps(const Chip& chip, const isa::Vector& v) : chip_(chip), w_(v.window) {
    padding_.fill(static_cast<int16_t>(v.input_zero - (v.taps == isa::TapMode::Max ? 256 : 0)));
    for (int64_t tap = 0; v.taps != isa::TapMode::None && tap < w_.taps(); ++tap) {
      offsets_[tap] = tap / w_.taps_x * w_.tap_y_step + tap % w_.taps_x * w_.tap_x_step;
      reach_ = {std::min(reach_.begin, offsets_[tap]), std::max(reach_.end, offsets_[tap] + kMaxColumns)};
    }
  }

  /// An odd tap is followed by itself.
  const int16_t* const* find(Position at, Interval channels) {
    const int64_t count = w_.taps();
    const int64_t dx = at.column * w_.column_step + channels.begin;
    const int64_t first = wrap(w_.address + at.row * w_.row_step + dx, isa::kAddressBits);
    if (first + reach_.begin >= 0 && first + reach_.end <= std::ssize(chip_.activations) &&
        (!w_.padded || is_inside(at.row, dx, channels.size()))) {
      for (int64_t tap = 0; tap < count; ++tap) found_[tap] = &chip_.activations[first + offsets_[tap]];
    } else {
      for_each_tap(chip_, w_, at, channels, [&](int64_t tap, const TapRun& run) {
        found_[tap] = elements_of(run, channels.size(), spares_[tap]);
      });
    }
    found_[count] = found_[count - 1];
    return found_.data();
  }

  /// kMaxColumns elements that begin with the run's, in the memory or in `spare`.
  const int16_t* elements_of(const TapRun& run, int64_t lanes, Lanes<int16_t>& spare) const {
    if (run.real.size() == lanes && run.address + kMaxColumns <= std::ssize(chip_.activations))
      return &chip_.activations[run.address];
    if (run.real.empty()) return padding_.data();
    spare = padding_;
    std::copy_n(&chip_.activations[run.address], run.real.size(), &spare[run.real.begin]);
    return spare.data();
  }

 private:
  bool is_inside(int64_t row, int64_t dx, int64_t lanes) const {
    const int64_t x = w_.x + dx;
    const int64_t last_x = x + (w_.taps_x - 1) * w_.tap_x_step;
    const int64_t y = wrap(w_.y + row * w_.stride_y, isa::kRowBits);
    const int64_t last_y = y + (w_.taps_y - 1) * w_.dilation_y;
    return std::min(x, last_x) >= 0 && last_y >= 0 &&
           std::max(x, last_x) + lanes <= std::min(w_.width, int64_t{1} << (isa::kAddressBits - 1)) &&
           std::max(y, last_y) < std::min(w_.height, int64_t{1} << isa::kRowBits);
  }

  const Chip& chip_;
  const isa::Window w_;
  Interval reach_{0, 0};
  Lanes<int16_t> padding_;
  std::array<int64_t, kMostTaps> offsets_;
  std::array<const int16_t*, kMostTaps + 1> found_;
  std::array<Lanes<int16_t>, kMostTaps> spares_;
};

}  // namespace systile::ref
