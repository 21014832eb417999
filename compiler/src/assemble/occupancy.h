#pragma once

#include <systile/isa/integers.h>

#include <cstddef>
#include <vector>

namespace systile::planning {

/// Which parts of a memory are taken at each moment.
class Occupancy {
 public:
  Occupancy(int64_t size, int64_t moments) : size_(size), taken_(static_cast<size_t>(moments)) {}

  void take(Interval place, Interval life);
  /// What is free throughout `life`, in order of address.
  std::vector<Interval> gaps(Interval life) const;
  /// As it would be if `also_taken` were taken too.
  Interval largest_gap(int64_t moment, Interval also_taken = {}) const;
  int64_t taken_at(int64_t moment) const;

 private:
  std::vector<Interval> gaps_between(std::vector<Interval> taken) const;

  int64_t size_;
  std::vector<std::vector<Interval>> taken_;
};

}  // namespace systile::planning
