#include "assemble/memory_plan.h"

#include <systile/isa/footprint.h>
#include <systile/isa/registers.h>

#include <numeric>

#include "assemble/liveness.h"
#include "assemble/occupancy.h"

namespace systile::planning {
namespace {

using kernels::Space;
using kernels::View;

/// Tiles may claim this share of the activation memory ahead of a tensor that would fit.
constexpr int64_t kScratchShare = 4;

class Planner {
 public:
  Planner(const Network& network, const Architecture& architecture)
      : network_(network),
        architecture_(architecture),
        liveness_(find_liveness(network)),
        moments_(std::ssize(liveness_.operations)),
        chip_(architecture.activation_elements(), moments_),
        scratch_wanted_(moments_) {
    plan_.placements.resize(network.buffers.size());
    for (size_t buffer = 0; buffer < network.buffers.size(); ++buffer) {
      if (!network.buffers[buffer].constant.empty()) plan_.placements[buffer].space = Space::Constants;
    }
    for (int64_t moment = 0; moment < moments_; ++moment) update_scratch(moment);
  }

  MemoryPlan run() {
    std::vector<std::vector<int32_t>> chains = find_chains(network_, liveness_);
    std::stable_sort(chains.begin(), chains.end(),
                     [&](const auto& a, const auto& b) { return size_of(a[0]) > size_of(b[0]); });
    for (const std::vector<int32_t>& chain : chains) {
      if (place_on_chip(chain) || chain.size() == 1) continue;
      for (const int32_t& buffer : chain) place_on_chip({&buffer, 1});
    }
    place_in_dram();
    for (int64_t moment = 0; moment < moments_; ++moment) {
      if (liveness_.operations[moment] == nullptr) continue;
      plan_.scratch.push_back(chip_.largest_gap(moment));
      plan_.chip_elements.push_back(chip_.taken_at(moment));
    }
    return std::move(plan_);
  }

 private:
  int64_t size_of(int32_t buffer) const { return std::max<int64_t>(network_.buffers[buffer].elements, 1); }

  void update_scratch(int64_t moment) {
    if (liveness_.operations[moment] == nullptr) return;
    const kernels::ScratchNeed need =
        kernels::scratch_need(*liveness_.operations[moment], architecture_, plan_.placements);
    scratch_wanted_[moment] =
        std::max(need.least, std::min(need.ample, architecture_.activation_elements() / kScratchShare));
  }

  void move(std::span<const int32_t> chain, kernels::Placement placement) {
    for (const int32_t buffer : chain) plan_.placements[buffer] = placement;
  }

  void move_and_update(std::span<const int32_t> chain, kernels::Placement placement) {
    move(chain, placement);
    for (const int32_t buffer : chain) {
      for (const int64_t moment : liveness_.buffers[buffer].moments) update_scratch(moment);
    }
  }

  /// The ends of each gap, and the edges of the banks within it.
  std::vector<int64_t> addresses_for(int64_t size, Interval life) const {
    const int64_t bank = architecture_.bank_elements();
    std::vector<int64_t> addresses;
    for (const Interval gap : chip_.gaps(life)) {
      if (gap.size() < size) continue;
      addresses.insert(addresses.end(), {gap.begin, gap.end - size});
      for (int64_t edge = round_up(gap.begin + 1, bank); edge + size < gap.end; edge += bank)
        addresses.push_back(edge);
    }
    return addresses;
  }

  bool leaves_scratch(Interval place, Interval life) const {
    for (int64_t moment = life.begin; moment < life.end; ++moment) {
      if (scratch_wanted_[moment] > 0 && chip_.largest_gap(moment, place).size() < scratch_wanted_[moment])
        return false;
    }
    return true;
  }

  /// Empty unless the view is on chip.
  Interval chip_interval(const View& view) const {
    const kernels::Placement& placement = plan_.placements[view.buffer];
    if (placement.space != Space::Chip) return {};
    return {placement.offset + view.offset, placement.offset + view.end()};
  }

  /// About how long the array waits at this moment for a residual that shares its input's banks.
  double bank_waits(int64_t moment) const {
    const auto* matrix = std::get_if<kernels::MatrixOp>(liveness_.operations[moment]);
    if (matrix == nullptr || !matrix->residual) return 0;
    return static_cast<double>(matrix->output.size()) * isa::bank_clash(chip_interval(matrix->input),
                                                                        chip_interval(matrix->residual->view),
                                                                        architecture_.bank_elements());
  }

  bool place_on_chip(std::span<const int32_t> chain) {
    const int64_t size = size_of(chain[0]);
    const Interval life{liveness_.buffers[chain.front()].life.begin,
                        liveness_.buffers[chain.back()].life.end};
    const std::vector<int64_t> addresses = addresses_for(size, life);
    if (addresses.empty()) return false;
    move_and_update(chain, {Space::Chip});
    std::optional<std::pair<double, int64_t>> best;
    for (const int64_t address : addresses) {
      move(chain, {Space::Chip, address});
      std::pair<double, int64_t> choice{0, address};
      for (const int32_t buffer : chain) {
        for (const int64_t moment : liveness_.buffers[buffer].moments) choice.first += bank_waits(moment);
      }
      if ((!best || choice < *best) && leaves_scratch(Interval::sized(address, size), life)) best = choice;
    }
    if (!best) {
      move_and_update(chain, {});
      return false;
    }
    move(chain, {Space::Chip, best->second});
    chip_.take(Interval::sized(best->second, size), life);
    return true;
  }

  void place_in_dram() {
    std::vector<int32_t> buffers(network_.buffers.size());
    std::iota(buffers.begin(), buffers.end(), 0);
    std::stable_sort(buffers.begin(), buffers.end(),
                     [&](int32_t a, int32_t b) { return size_of(a) > size_of(b); });
    Occupancy dram(INT64_MAX, moments_);
    for (const int32_t buffer : buffers) {
      const Interval life = liveness_.buffers[buffer].life;
      if (plan_.placements[buffer].space != Space::Variables || life.empty()) continue;
      const int64_t size = round_up(size_of(buffer), isa::kSizeAlignment);
      const std::vector<Interval> gaps = dram.gaps(life);
      const int64_t offset =
          std::find_if(gaps.begin(), gaps.end(), [&](Interval gap) { return gap.size() >= size; })->begin;
      dram.take(Interval::sized(offset, size), life);
      plan_.placements[buffer].offset = offset;
      plan_.variable_elements = std::max(plan_.variable_elements, offset + size);
    }
  }

  const Network& network_;
  const Architecture& architecture_;
  Liveness liveness_;
  int64_t moments_;
  Occupancy chip_;
  std::vector<int64_t> scratch_wanted_;
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const Network& network, const Architecture& architecture) {
  return Planner(network, architecture).run();
}

}  // namespace systile::planning
