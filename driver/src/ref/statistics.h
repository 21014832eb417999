#pragma once

// The statistic rows: what an instruction gathers for each position, and what it keeps of that.

#include "chip.h"

namespace systile::ref {

/// Empty unless the instruction reduces or uses a statistic.
inline Interval statistic_rows(const isa::Vector& v) {
  const bool any = v.reduces != isa::Reduction::None || v.uses_offset != isa::OffsetUse::None || v.uses_scale;
  return any ? Interval::sized(v.statistic_row, v.window.positions()) : Interval{};
}

inline bool keeps_offset(const isa::Vector& v) {
  return v.keeps == isa::Statistic::Offset || v.keeps == isa::Statistic::Mean;
}

class Gathering {
 public:
  explicit Gathering(const isa::Vector& vector);

  void add(int64_t position, int64_t value) {
    int64_t& gathered = values_[position];
    gathered = v_.reduces == isa::Reduction::Largest ? std::max(gathered, value) : gathered + value;
  }
  /// Call it after the last group.
  void keep(Chip& chip) const;

 private:
  const isa::Vector& v_;
  /// For each position, if the instruction reduces.
  std::vector<int64_t> values_;
};

}  // namespace systile::ref
