#include "statistics.h"

namespace systile::ref {
namespace {

constexpr int kGatheredBits = 48;

}  // namespace

Gathering::Gathering(const isa::Vector& vector)
    : v_(vector),
      values_(vector.reduces == isa::Reduction::None ? 0 : vector.window.positions(),
              vector.reduces == isa::Reduction::Largest ? INT64_MIN : 0) {}

void Gathering::keep(Chip& chip) const {
  for (int64_t position = 0; position < std::ssize(values_); ++position) {
    const int64_t value = isa::sign_extend(values_[position], kGatheredBits);
    StatisticRow& row = chip.statistics[v_.statistic_row + position];
    if (v_.keeps == isa::Statistic::Offset) {
      row.offset = static_cast<int16_t>(value);
    } else if (v_.keeps == isa::Statistic::Mean) {
      row.offset = static_cast<int16_t>(((value >> (isa::kMeanShift - 1)) + 1) >> 1);
    } else {
      row.scale =
          isa::reciprocal_scale(value, v_.keeps == isa::Statistic::ReciprocalRoot, v_.gain, v_.gain_shift);
    }
  }
}

}  // namespace systile::ref
