#include "assemble/occupancy.h"

#include <algorithm>

namespace systile::planning {

void Occupancy::take(Interval place, Interval life) {
  for (int64_t moment = life.begin; moment < life.end; ++moment) taken_[moment].push_back(place);
}

std::vector<Interval> Occupancy::gaps_between(std::vector<Interval> taken) const {
  std::sort(taken.begin(), taken.end(), [](Interval a, Interval b) { return a.begin < b.begin; });
  taken.push_back({size_, size_});
  std::vector<Interval> gaps;
  int64_t free_from = 0;
  for (const Interval place : taken) {
    if (place.begin > free_from) gaps.push_back({free_from, place.begin});
    free_from = std::max(free_from, place.end);
  }
  return gaps;
}

std::vector<Interval> Occupancy::gaps(Interval life) const {
  std::vector<Interval> taken;
  for (int64_t moment = life.begin; moment < life.end; ++moment) {
    if (moment > life.begin && taken_[moment] == taken_[moment - 1]) continue;
    taken.insert(taken.end(), taken_[moment].begin(), taken_[moment].end());
  }
  return gaps_between(std::move(taken));
}

Interval Occupancy::largest_gap(int64_t moment, Interval also_taken) const {
  std::vector<Interval> taken = taken_[moment];
  if (!also_taken.empty()) taken.push_back(also_taken);
  Interval largest;
  for (const Interval gap : gaps_between(std::move(taken))) {
    if (gap.size() > largest.size()) largest = gap;
  }
  return largest;
}

int64_t Occupancy::taken_at(int64_t moment) const {
  int64_t total = 0;
  for (const Interval place : taken_[moment]) total += place.size();
  return total;
}

}  // namespace systile::planning
