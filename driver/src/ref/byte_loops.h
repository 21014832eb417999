#pragma once

// An int8 core's sums have 32 bits, so the fast loops keep them in that width and not in the chip's.

#include "addressing.h"

namespace systile::ref {

/// So many products cost as much as parallel_shares's unit.
inline constexpr int64_t kProductsInASum = 8;

class ByteSums {
 public:
  explicit ByteSums(const Architecture& a)
      : rows_(a.accumulator_rows), columns_(a.columns), sums_(2 * rows_ * columns_ + kMaxColumns) {}

  /// kMaxColumns can be read from any.
  uint32_t* row(int64_t bank, int64_t row) { return &sums_[(bank * rows_ + row) * columns_]; }

  /// Gives the chip the rows that the instruction reads.
  void widen(const isa::Vector& v, Chip& chip) {
    if (!v.use_accumulators) return;
    std::copy_n(row(v.accumulator_bank, v.accumulator_row),
                groups_of(chip, v) * v.window.positions() * columns_,
                chip.accumulator_row(v.accumulator_bank, v.accumulator_row));
  }

 private:
  int64_t rows_;
  int64_t columns_;
  std::vector<uint32_t> sums_;
};

inline Position next_position(const isa::Window& window, Position at) {
  return at.column + 1 < window.columns ? Position{at.row, at.column + 1} : Position{at.row + 1, 0};
}

/// In int16 it leaves `sums` alone.
void fast_matrix(Chip& chip, ByteSums& sums, const isa::Matrix& matrix, RefLoops loops);
/// For wide elements or packed weights.
void fast_wide_matrix(Chip& chip, ByteSums& sums, const isa::Matrix& matrix, RefLoops loops);
/// For int8, with AVX2. It does nothing, and returns false, for an instruction that it leaves to fast_vector.
bool byte_vector(Chip& chip, ByteSums& sums, const isa::Vector& vector, RefLoops loops);

}  // namespace systile::ref
