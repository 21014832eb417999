// Tensors go on chip, largest first, as long as each step in their lives keeps room for its tiles and its
// rolling buffers. Among the free places, each takes one where the array waits least for a bank that the
// lanes read. The rest share the variables buffer by their lives.

#include <systile/isa/footprint.h>
#include <systile/isa/registers.h>

#include <algorithm>
#include <numeric>

#include "schedule/aliases.h"
#include "schedule/occupancy.h"

namespace systile::schedule {
namespace {

using kernels::ImageView;
using kernels::Space;

/// Tiles may claim this share of the activation memory ahead of a tensor that would fit.
constexpr int64_t kScratchShare = 4;

class Allocator {
 public:
  Allocator(const Dataflow& dataflow, Schedule& schedule)
      : dataflow_(dataflow),
        architecture_(*dataflow.architecture),
        schedule_(schedule),
        steps_(schedule.steps),
        chip_(dataflow.chip_elements, std::ssize(steps_)),
        chip_changes_(steps_.size() + 1),
        rolls_(dataflow.buffers.size()) {
    schedule.placements.clear();
    for (const Buffer& buffer : dataflow.buffers) {
      schedule.placements.push_back({buffer.space.value_or(Space::Variables)});
      sizes_.push_back(buffer.elements);
    }
    schedule.tilings.assign(dataflow.operations.size(), {});
    schedule.scratch.assign(dataflow.operations.size(), {});
    for (int64_t step = 0; step < std::ssize(steps_); ++step) {
      step_of_.resize(steps_[step].positions.end, step);
      if (steps_[step].chain) adopt(steps_[step]);
    }
    for (int64_t step = 0; step < std::ssize(steps_); ++step) update_wanted(step);
  }

  std::vector<Interval> run() {
    std::vector<std::vector<int32_t>> groups = find_aliases(dataflow_, steps_);
    std::ranges::stable_sort(groups, std::greater(), [&](const auto& group) { return sizes_[group[0]]; });
    for (const std::vector<int32_t>& group : groups) {
      if (place_on_chip(group) || group.size() == 1) continue;
      for (const int32_t& buffer : group) place_on_chip({&buffer, 1});
    }
    place_in_dram();
    std::vector<Interval> refused;
    std::partial_sum(chip_changes_.begin(), chip_changes_.end(), chip_changes_.begin());
    schedule_.chip_elements.clear();
    for (int64_t step = 0; step < std::ssize(steps_); ++step) {
      const Interval positions = steps_[step].positions;
      schedule_.chip_elements.resize(positions.end, chip_changes_[step]);
      if (!steps_[step].chain) {
        schedule_.scratch[positions.begin] = chip_.largest_gap(step);
      } else if (!divide_scratch(step)) {
        refused.push_back(positions);
      }
    }
    return refused;
  }

 private:
  /// A rolling buffer counts as on chip from the start, and has no address until it is placed.
  static constexpr int64_t kUnplaced = -1;

  void adopt(const Step& step) {
    for (int64_t position = step.positions.begin; const Member& member : step.chain->members) {
      const int32_t output = kernels::output_of(dataflow_.at(position)).buffer;
      schedule_.tilings[position++] = member.tiling;
      if (member.rolling_elements == 0) continue;
      sizes_[output] = member.rolling_elements;
      rolls_[output] = true;
      schedule_.placements[output] = {Space::Chip, kUnplaced};
    }
  }

  Interval life_of(int32_t first, int32_t last) const {
    return {step_of_[dataflow_.buffers[first].uses.front()],
            step_of_[dataflow_.buffers[last].uses.back()] + 1};
  }

  std::vector<int64_t> steps_using(std::span<const int32_t> group) const {
    std::vector<int64_t> steps;
    for (const int32_t buffer : group) {
      for (const int64_t position : dataflow_.buffers[buffer].uses) {
        if (dataflow_.operations[position] != nullptr && (steps.empty() || step_of_[position] > steps.back()))
          steps.push_back(step_of_[position]);
      }
    }
    return steps;
  }

  kernels::ScratchNeed scratch_need(int64_t position) const {
    const bool is_tiled = steps_[step_of_[position]].chain != nullptr;
    return kernels::scratch_need(dataflow_.at(position), architecture_, schedule_.placements,
                                 is_tiled ? std::optional(schedule_.tilings[position]) : std::nullopt);
  }

  int64_t unplaced_elements(Interval positions) const {
    int64_t elements = 0;
    for (int64_t position = positions.begin; position < positions.end; ++position) {
      const int32_t output = kernels::output_of(dataflow_.at(position)).buffer;
      if (schedule_.placements[output].offset == kUnplaced) elements += sizes_[output];
    }
    return elements;
  }

  void update_wanted(int64_t step) {
    const Interval positions = steps_[step].positions;
    if (dataflow_.operations[positions.begin] == nullptr) return;
    kernels::ScratchNeed all;
    for (int64_t position = positions.begin; position < positions.end; ++position) {
      const kernels::ScratchNeed need = scratch_need(position);
      all = {all.least + need.least, all.ample + need.ample};
    }
    const int64_t share = architecture_.activation_elements() / kScratchShare;
    chip_.want_gap(step, std::max(all.least, std::min(all.ample, share)) + unplaced_elements(positions));
  }

  /// Empty unless the view has an address on chip.
  Interval chip_interval(const ImageView& view) const {
    const kernels::Placement& placement = schedule_.placements[view.buffer];
    if (placement.space != Space::Chip || placement.offset == kUnplaced) return {};
    if (rolls_[view.buffer]) return Interval::sized(placement.offset, sizes_[view.buffer]);
    return {placement.offset + view.offset, placement.offset + view.end() + view.plane};
  }

  Interval read_interval(const ImageView& view, int64_t position) const {
    return schedule_.placements[view.buffer].space == Space::Chip ? chip_interval(view)
                                                                  : schedule_.scratch[position];
  }

  /// About how long the array waits in this step, times the lanes.
  double bank_waits(int64_t index) const {
    const Step& step = steps_[index];
    const int64_t bank = architecture_.bank_elements();
    if (!step.chain) {
      const auto* matrix = std::get_if<kernels::MatrixOp>(dataflow_.operations[step.positions.begin]);
      if (matrix == nullptr || !matrix->residual) return 0;
      return static_cast<double>(matrix->output.size()) *
             isa::bank_clash(chip_interval(matrix->input), chip_interval(matrix->residual->view), bank);
    }
    // Each is where an engine reads, and for how long.
    std::vector<std::pair<Interval, double>> array_reads;
    std::vector<std::pair<Interval, double>> other_reads;
    double array_cycles = 1;
    for (int64_t position = step.positions.begin; const Member& member : step.chain->members) {
      const std::vector<ImageView> inputs = kernels::inputs_of(dataflow_.at(position));
      const ImageView& output = kernels::output_of(dataflow_.at(position));
      const double pass = static_cast<double>(output.size()) / static_cast<double>(architecture_.columns);
      const bool uses_array = member.cost.matrix_cycles > 0;
      (uses_array ? array_reads : other_reads)
          .emplace_back(read_interval(inputs[0], position),
                        uses_array ? member.cost.matrix_cycles : member.cost.vector_cycles);
      if (inputs.size() > 1) other_reads.emplace_back(read_interval(inputs[1], position), pass);
      if (schedule_.placements[output.buffer].space != Space::Chip)
        other_reads.emplace_back(schedule_.scratch[position], pass);
      array_cycles += static_cast<double>(member.cost.matrix_cycles);
      ++position;
    }
    double waits = 0;
    for (const auto& [array_read, cycles] : array_reads) {
      for (const auto& [other_read, blocking] : other_reads)
        waits += cycles / array_cycles * blocking * isa::bank_clash(array_read, other_read, bank);
    }
    return waits * static_cast<double>(architecture_.columns);
  }

  /// Whether a chain's array reads it. Those gather at the top of the memory, and leave the other banks to
  /// the lanes' operands that are placed later.
  bool feeds_array(std::span<const int32_t> group) const {
    return std::ranges::any_of(group, [&](int32_t buffer) {
      return std::ranges::any_of(dataflow_.buffers[buffer].uses, [&](int64_t position) {
        const auto* matrix = std::get_if<kernels::MatrixOp>(dataflow_.operations[position]);
        return steps_[step_of_[position]].chain && matrix != nullptr && matrix->input.buffer == buffer;
      });
    });
  }

  /// Among the ends of each gap and the edges of the banks within it. `put` moves the thing to an address.
  template <typename Put>
  std::optional<int64_t> best_address(int64_t size, Interval life, std::span<const int64_t> steps,
                                      bool prefers_top, Put put) {
    const int64_t bank = architecture_.bank_elements();
    std::optional<std::pair<double, int64_t>> best;
    const auto consider = [&](int64_t address) {
      put(address);
      std::pair<double, int64_t> choice{0, prefers_top ? -address : address};
      for (const int64_t step : steps) choice.first += bank_waits(step);
      if ((!best || choice < *best) && chip_.leaves_gaps(Interval::sized(address, size), life)) best = choice;
    };
    for (const Interval gap : chip_.gaps(life)) {
      if (gap.size() < size) continue;
      consider(gap.begin);
      consider(gap.end - size);
      for (int64_t edge = round_up(gap.begin + 1, bank); edge + size < gap.end; edge += bank) consider(edge);
      for (int64_t edge = round_up(gap.begin + size + 1, bank); prefers_top && edge < gap.end; edge += bank)
        consider(edge - size);
    }
    if (!best) return std::nullopt;
    const int64_t address = std::abs(best->second);
    put(address);
    chip_.take(Interval::sized(address, size), life);
    return address;
  }

  bool place_on_chip(std::span<const int32_t> group) {
    const int64_t size = sizes_[group[0]];
    const Interval life = life_of(group.front(), group.back());
    if (std::ranges::none_of(chip_.gaps(life), [&](Interval gap) { return gap.size() >= size; }))
      return false;
    const std::vector<int64_t> steps = steps_using(group);
    const kernels::Placement before = schedule_.placements[group[0]];
    const auto move = [&](kernels::Placement placement) {
      for (const int32_t buffer : group) {
        placement.plane = rolls_[buffer] && dataflow_.buffers[buffer].planes == 2 ? sizes_[buffer] / 2 : 0;
        schedule_.placements[buffer] = placement;
      }
    };
    move({Space::Chip});
    for (const int64_t step : steps) update_wanted(step);
    if (!best_address(size, life, steps, feeds_array(group), [&](int64_t address) {
          move({Space::Chip, address});
        })) {
      move(before);
      for (const int64_t step : steps) update_wanted(step);
      return false;
    }
    chip_changes_[life.begin] += size;
    chip_changes_[life.end] -= size;
    return true;
  }

  void place_in_dram() {
    std::vector<int32_t> buffers(sizes_.size());
    std::iota(buffers.begin(), buffers.end(), 0);
    // What persists comes first, so that it has the same place in each of a decoder's programs.
    std::ranges::stable_sort(buffers, std::greater(), [&](int32_t buffer) {
      return std::pair(dataflow_.buffers[buffer].persists, sizes_[buffer]);
    });
    Occupancy dram(INT64_MAX, std::ssize(steps_));
    schedule_.variable_elements = 0;
    for (const int32_t buffer : buffers) {
      if (schedule_.placements[buffer].space != Space::Variables || dataflow_.buffers[buffer].uses.empty())
        continue;
      const Interval life =
          dataflow_.buffers[buffer].persists ? Interval{0, std::ssize(steps_)} : life_of(buffer, buffer);
      const int64_t size = round_up(sizes_[buffer], isa::kSizeAlignment);
      const std::vector<Interval> gaps = dram.gaps(life);
      const int64_t offset =
          std::ranges::find_if(gaps, [&](Interval gap) { return gap.size() >= size; })->begin;
      dram.take(Interval::sized(offset, size), life);
      schedule_.placements[buffer].offset = offset;
      schedule_.variable_elements = std::max(schedule_.variable_elements, offset + size);
    }
  }

  /// Each member gets what it must have, and a share of the rest, up to twice what is ample.
  bool divide_scratch(int64_t step) {
    const Interval positions = steps_[step].positions;
    if (unplaced_elements(positions) > 0) return false;
    std::vector<kernels::ScratchNeed> needs;
    int64_t spare = chip_.largest_gap(step).size();
    int64_t wished = 0;
    for (int64_t position = positions.begin; position < positions.end; ++position) {
      const kernels::ScratchNeed& need = needs.emplace_back(scratch_need(position));
      spare -= need.least;
      wished += 2 * need.ample - need.least;
    }
    if (spare < 0) return false;
    std::vector<int64_t> sizes;
    for (const kernels::ScratchNeed& need : needs)
      sizes.push_back(need.least +
                      (2 * need.ample - need.least) * std::min(spare, wished) / std::max<int64_t>(wished, 1));
    int64_t left = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
    for (int64_t position = positions.begin; const int64_t size : sizes) {
      chip_.want_gap(step, left -= size);
      const auto put = [&](int64_t address) { schedule_.scratch[position] = Interval::sized(address, size); };
      const bool uses_array = std::holds_alternative<kernels::MatrixOp>(dataflow_.at(position));
      if (size > 0 && !best_address(size, Interval::sized(step, 1), {&step, 1}, uses_array, put))
        return false;
      if (!kernels::validate(dataflow_.at(position), schedule_.tilings[position],
                             schedule_.context(dataflow_, position)))
        return false;
      ++position;
    }
    return true;
  }

  const Dataflow& dataflow_;
  const Architecture& architecture_;
  Schedule& schedule_;
  const std::vector<Step>& steps_;
  Occupancy chip_;
  /// By step: how many more elements of tensors are on chip than in the one before.
  std::vector<int64_t> chip_changes_;
  /// By position.
  std::vector<int64_t> step_of_;
  /// By buffer.
  std::vector<int64_t> sizes_;
  std::vector<bool> rolls_;
};

}  // namespace

std::vector<Interval> allocate(const Dataflow& dataflow, Schedule& schedule) {
  return Allocator(dataflow, schedule).run();
}

}  // namespace systile::schedule
