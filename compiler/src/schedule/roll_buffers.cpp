// A rolling buffer holds only the rows of a tensor that are still to be read. Windows cannot wrap, so the
// tensor passes through it in laps. Each begins with a copy of the halo: the end of the lap before, as far
// back as a later window reaches.

#include <algorithm>

#include "schedule/schedule.h"

namespace systile::schedule {
namespace {

using kernels::ImageView;

/// The sizes that are tried, as multiples of the least.
constexpr std::array<double, 6> kGrowths{1.5, 2, 3, 4, 6, 10};
/// Part of the room is left free, so that buffers can keep to their own banks.
constexpr double kUsedRoom = 0.7;
/// Of elements copied, for each element that a buffer grows by.
constexpr double kLeastSaving = 0.05;

/// A task's reads or writes of the tensor, in the tensor's own addresses.
struct Access {
  size_t task = 0;
  int64_t kernels::OperandShifts::*operand = nullptr;
  Interval span;

  bool writes() const { return operand == &kernels::OperandShifts::output; }
};

struct Lap {
  /// The tensor's address that lies at the buffer's start, and the first that this lap writes.
  int64_t base = 0;
  int64_t first_written = 0;
};

struct Fit {
  int64_t size = 0;
  /// All the halos together.
  int64_t copied = 0;
};

class Roller {
 public:
  Roller(int32_t buffer, const ChainTiles& tiles, const Chain& chain) {
    for (size_t task = 0; task < chain.tasks.size(); ++task) {
      const kernels::Tile& tile = tiles[chain.tasks[task].member][chain.tasks[task].tile];
      add(buffer, task, &kernels::OperandShifts::input, tile.input);
      add(buffer, task, &kernels::OperandShifts::side, tile.side);
      add(buffer, task, &kernels::OperandShifts::output, tile.output);
    }
    std::ranges::sort(reads_, {}, &Interval::end);
    for (size_t index = reads_.size(); index-- > 1;)
      reads_[index - 1].begin = std::min(reads_[index - 1].begin, reads_[index].begin);
  }

  /// The smallest size from `size` up that works, to within an eighth; or `whole`, if that is no better.
  Fit fit(int64_t size, int64_t whole) const {
    for (size = std::max(size, longest_); size < whole; size += size / 8 + 1) {
      const std::vector<Lap> laps = laps_for(size);
      if (laps.empty() || !keeps_what_is_read(laps)) continue;
      Fit found{size};
      for (const Lap& lap : laps) found.copied += lap.first_written - lap.base;
      return found;
    }
    return {whole};
  }

  void apply(int64_t size, Chain& chain) const {
    const std::vector<Lap> laps = laps_for(size);
    size_t current = 0;
    for (const Access& access : accesses_) {
      const size_t lap = lap_of(laps, access.span);
      Task& task = chain.tasks[access.task];
      task.shifts.*access.operand = -laps[lap].base;
      if (!access.writes() || lap == current) continue;
      task.halo = {laps[lap].base - laps[current].base, laps[lap].first_written - laps[current].base};
      current = lap;
    }
  }

 private:
  void add(int32_t buffer, size_t task, int64_t kernels::OperandShifts::*operand,
           const std::optional<ImageView>& view) {
    if (!view || view->buffer != buffer) return;
    const Access& access = accesses_.emplace_back(Access{task, operand, {view->offset, view->end()}});
    longest_ = std::max(longest_, access.span.size());
    if (!access.writes()) {
      reads_.push_back(access.span);
    } else if (!strips_.empty() && access.span.begin < strips_.back().end) {
      strips_.back().end = std::max(strips_.back().end, access.span.end);
    } else if (!strips_.empty() && (access.span.begin - strips_[0].begin) % view->pixel_pitch != 0) {
      strips_.back().end = access.span.end;  // More channels of a tile of one pixel.
    } else {
      strips_.push_back(access.span);
    }
  }

  /// What is before `cut`, and is read together with what comes after.
  int64_t halo_at(int64_t cut) const {
    const auto later = std::ranges::upper_bound(reads_, cut, {}, &Interval::end);
    return later == reads_.end() ? 0 : std::max<int64_t>(cut - later->begin, 0);
  }

  /// None if a strip and its halo do not fit.
  std::vector<Lap> laps_for(int64_t size) const {
    std::vector<Lap> laps{{strips_[0].begin, strips_[0].begin}};
    for (auto strip = strips_.begin(); strip != strips_.end(); ++strip) {
      const Lap lap = laps.back();
      if (strip->end - lap.base <= size) continue;
      // Ending the lap a little early may leave less to copy.
      int64_t cut = strip->begin;
      for (auto earlier = strip; earlier->begin > std::max(lap.first_written, lap.base + size * 2 / 3);
           --earlier) {
        if (2 * halo_at(earlier->begin) < halo_at(cut)) cut = earlier->begin;
      }
      const int64_t base = cut - halo_at(cut);
      const bool copy_overlaps = cut - base > base - lap.base;
      if (strip->end - base > size || copy_overlaps) return {};
      laps.push_back({base, cut});
    }
    return laps;
  }

  static size_t lap_of(const std::vector<Lap>& laps, Interval span) {
    return std::ranges::lower_bound(laps.begin() + 1, laps.end(), span.end, {}, &Lap::first_written) -
           laps.begin() - 1;
  }

  bool keeps_what_is_read(const std::vector<Lap>& laps) const {
    size_t current = 0;
    int64_t filled = 0;
    for (const Access& access : accesses_) {
      const size_t lap = lap_of(laps, access.span);
      const Interval place{access.span.begin - laps[lap].base, access.span.end - laps[lap].base};
      if (access.writes()) {
        filled = lap == current ? std::max(filled, place.end) : place.end;
        current = lap;
      } else if (place.begin < 0 || (lap != current && (lap + 1 != current || place.begin < filled))) {
        return false;
      }
    }
    return true;
  }

  /// In the order of the tasks.
  std::vector<Access> accesses_;
  /// What each tile of pixels writes, with all its channels.
  std::vector<Interval> strips_;
  /// By their ends. Each begins as early as any from there on does.
  std::vector<Interval> reads_;
  int64_t longest_ = 1;
};

}  // namespace

void roll_buffers(std::span<const int32_t> members, const Excerpt& excerpt, const ChainTiles& tiles,
                  int64_t room, Chain& chain) {
  const auto buffer_of = [&](int32_t member) { return tiles[member][0].output.buffer; };
  // Sizes are those of one plane, since the second follows the first.
  const auto planes = [&](int32_t member) { return excerpt.dataflow().buffers[buffer_of(member)].planes; };
  const auto whole = [&](int32_t member) {
    return excerpt.dataflow().buffers[buffer_of(member)].elements / planes(member);
  };
  std::vector<Roller> rollers;
  std::vector<std::vector<Fit>> options;
  std::vector<Fit> chosen;
  auto spare = static_cast<int64_t>(kUsedRoom * static_cast<double>(room));
  for (const int32_t member : members) {
    const Roller& roller = rollers.emplace_back(buffer_of(member), tiles, chain);
    const Fit least = chosen.emplace_back(roller.fit(0, whole(member)));
    spare -= least.size * planes(member);
    options.push_back({least});
    for (size_t index = 0; index < kGrowths.size() && options.back().back().copied > 0; ++index)
      options.back().push_back(
          roller.fit(static_cast<int64_t>(kGrowths[index] * static_cast<double>(least.size)), whole(member)));
  }
  // The spare room goes where it saves the most copying.
  while (true) {
    std::tuple<double, size_t, Fit> best{kLeastSaving, members.size(), {}};
    for (size_t index = 0; index < members.size(); ++index) {
      for (const Fit& fit : options[index]) {
        const int64_t growth = (fit.size - chosen[index].size) * planes(members[index]);
        const double saving = static_cast<double>(chosen[index].copied - fit.copied) /
                              static_cast<double>(std::max<int64_t>(growth, 1));
        if (growth > 0 && growth <= spare && saving > std::get<0>(best)) best = {saving, index, fit};
      }
    }
    const auto& [saving, index, fit] = best;
    if (index == members.size()) break;
    spare -= (fit.size - std::exchange(chosen[index], fit).size) * planes(members[index]);
  }
  for (size_t index = 0; index < members.size(); ++index) {
    if (chosen[index].size == whole(members[index])) continue;
    chain.members[members[index]].rolling_elements = chosen[index].size * planes(members[index]);
    rollers[index].apply(chosen[index].size, chain);
  }
}

}  // namespace systile::schedule
