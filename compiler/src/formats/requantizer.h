#pragma once

#include <systile/kernels/operations.h>

#include <limits>

#include "formats/format.h"

namespace systile::ir {

/// clamp(gain * x + shift, low, high), with a positive gain.
struct Ramp {
  double gain = 1;
  double shift = 0;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// The levels that index a table: they are quantised as `quantization` says, and run from `low` to `high`.
struct TableInputs {
  Quantization quantization;
  int32_t low = 0;
  int32_t high = 0;
};

struct Table {
  TableInputs inputs;
  /// The output's integer for each level.
  std::vector<int16_t> entries;
  /// Whether the function still changes beyond that end of the inputs.
  bool loses_below = false;
  bool loses_above = false;
};

/// The end of a layer: from sums, through its activation, to its output's integers.
class Requantizer {
 public:
  Requantizer() = default;
  explicit Requantizer(const Format& output, const Ramp& ramp = {});
  explicit Requantizer(Table table);
  /// Rounds nothing. The epilogue's scales are then the units of its sums.
  static Requantizer whole_sums();

  /// Has a table clamp what lies within `reach` of zero, so that the core counts only what lies further out.
  void clamp_by_table(int32_t reach);

  /// For a wide output, with the ramp that it was made with.
  void widen(const Format& output, const Ramp& ramp, kernels::WideLevels levels);

  bool counts_saturation() const { return levels_.count_low || levels_.count_high; }
  std::span<const int16_t> table() const { return levels_.table; }
  /// Those that its sums may take.
  int64_t sum_bits(const Architecture& architecture) const {
    return levels_.raw ? 32 : architecture.accumulator_bits();
  }
  /// The smallest unit worth counting in, and that leaves the accumulator room for this bias.
  double least_unit(double bias, const Architecture& architecture) const;
  /// Whether counting in `unit` leaves the bias as it is, as it does one that the model quantised.
  bool is_whole_bias(double bias, double unit) const;

  /// For channels whose real value is sum * unit + bias. One entry of either serves all channels.
  kernels::Epilogue epilogue(const Architecture& architecture, const std::vector<double>& units,
                             const std::vector<double>& biases = {0}) const;

 private:
  double largest_bias(const Architecture& architecture) const;

  /// level = (real + shift_) / step_ + zero
  double step_ = 1;
  double shift_ = 0;
  kernels::Epilogue levels_;
};

}  // namespace systile::ir
