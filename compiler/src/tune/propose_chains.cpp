// A chain takes about as long as the busiest of the array, the lanes and the DRAM. That is quick to work out
// for every run of operations, and good enough to say which are worth timing.

#include <algorithm>
#include <set>

#include "tune/chains.h"

namespace systile::tune {
namespace {

using kernels::ImageView;
using kernels::Space;

constexpr std::array<int64_t, 7> kStrips{1, 2, 4, 8, 16, 32, 64};
/// The best division into chains is found for each of these limits on their length.
constexpr std::array<int64_t, 5> kLongestChains{6, 7, 9, 15, 24};
/// Every chain of up to this length that promises anything is proposed, to fill the gaps between long ones.
constexpr int64_t kAlwaysTimed = 4;
/// A chain must promise this share of its time, and this many cycles.
constexpr double kLeastShare = 0.01;
constexpr double kLeastGain = 100;
/// The share of the other engines' time that does not hide behind the busiest.
constexpr double kExposedShare = 0.05;
/// A rolling buffer holds about this many of the tiles that write it and that read it.
constexpr int64_t kTilesInBuffer = 2;

/// An operation in some number of strips.
struct Summary {
  double matrix_cycles = 0;
  double vector_cycles = 0;
  /// If its weights stream.
  double weight_bytes = 0;
  int64_t weight_rows = 0;
  int64_t table_cycles = 0;
  int64_t strips = 1;
  int64_t input_tile = 0;
  int64_t output_tile = 0;
  int64_t tasks = 0;
};

std::optional<Summary> summarize(const kernels::Operation& operation, int64_t strips,
                                 const kernels::TilingContext& context) {
  const ImageView& output = kernels::output_of(operation);
  kernels::TileLimits limits = schedule::limits_of(operation, strips);
  limits.may_keep_weights = false;
  const std::optional<kernels::Tiling> tiling = kernels::limited_tiling(operation, context, limits);
  if (!tiling) return std::nullopt;
  const kernels::TiledOperation tiles(operation, *tiling, context);
  const kernels::Tile first = tiles[0];
  const double count = static_cast<double>(output.size()) / static_cast<double>(first.output.size());
  return Summary{count * static_cast<double>(first.cost.matrix_cycles),
                 count * static_cast<double>(first.cost.vector_cycles),
                 count * static_cast<double>(first.cost.weight_bytes),
                 tiles.weight_rows(),
                 tiles.table_cycles(),
                 ceil_div(tiles.size(), tiles.channel_tiles()),
                 first.input ? (first.input->end() - first.input->offset) * first.input->planes() : 0,
                 (first.output.end() - first.output.offset) * first.output.planes(),
                 tiles.size()};
}

class Proposer {
 public:
  explicit Proposer(const Baseline& baseline)
      : baseline_(baseline),
        dataflow_(baseline.dataflow),
        architecture_(*dataflow_.architecture),
        summaries_(dataflow_.operations.size()) {
    const std::vector<kernels::Placement> on_chip(dataflow_.buffers.size(), {Space::Chip});
    for (size_t position = 0; position < summaries_.size(); ++position) {
      if (dataflow_.operations[position] == nullptr) continue;
      for (size_t index = 0; index < kStrips.size(); ++index)
        summaries_[position][index] =
            summarize(*dataflow_.operations[position], kStrips[index], {architecture_, on_chip, {}});
    }
  }

  std::vector<Proposal> run() const {
    std::vector<Proposal> all;
    for (int64_t end = 1; end < std::ssize(summaries_); ++end) {
      for (int64_t begin = end - 1; end - begin <= kLongestChains.back() && may_join_chain(begin); --begin) {
        if (end - begin < 2) continue;
        if (const std::optional<Proposal> proposal = propose({begin, end})) all.push_back(*proposal);
      }
    }
    std::map<std::pair<int64_t, int64_t>, Proposal> chosen;
    for (const int64_t longest : kLongestChains) {
      std::vector<Proposal> some;
      std::ranges::copy_if(all, std::back_inserter(some),
                           [&](const Proposal& p) { return p.positions.size() <= longest; });
      for (const size_t index : best_together(some))
        chosen[{some[index].positions.end, some[index].positions.begin}] = some[index];
    }
    for (const Proposal& proposal : all) {
      if (proposal.positions.size() <= kAlwaysTimed)
        chosen[{proposal.positions.end, proposal.positions.begin}] = proposal;
    }
    all.clear();
    for (const auto& entry : chosen) all.push_back(entry.second);
    return all;
  }

 private:
  /// A chain orders only reads after writes, and state is overwritten after it is read. Attention keeps both
  /// engines busy by itself.
  bool may_join_chain(int64_t position) const {
    return dataflow_.operations[position] != nullptr &&
           !std::holds_alternative<kernels::AttentionOp>(dataflow_.at(position)) &&
           !dataflow_.buffers[kernels::output_of(dataflow_.at(position)).buffer].persists;
  }

  /// What does not depend on the strips.
  struct Traffic {
    double dram_cycles = 0;
    int64_t chip_elements = 0;
    bool switches_tables = false;
  };

  Traffic traffic_of(Interval positions) const {
    const auto bandwidth = static_cast<double>(architecture_.read_bytes_per_cycle());
    Traffic traffic;
    std::set<int32_t> on_chip;
    std::span<const int16_t> table;
    for (int64_t position = positions.begin; position < positions.end; ++position) {
      const kernels::Operation& operation = dataflow_.at(position);
      std::vector<ImageView> views = kernels::inputs_of(operation);
      views.push_back(kernels::output_of(operation));
      for (const ImageView& view : views) {
        const schedule::Buffer& buffer = dataflow_.buffers[view.buffer];
        if (buffer.is_within(positions) && buffer.writers == 1) continue;
        if (baseline_.schedule.placements[view.buffer].space != Space::Chip) {
          traffic.dram_cycles += static_cast<double>(std::min(view.size() * view.planes(), buffer.elements) *
                                                     architecture_.element_bytes()) /
                                 bandwidth;
        } else if (on_chip.insert(view.buffer).second) {
          traffic.chip_elements = std::max(traffic.chip_elements, buffer.elements);
        }
      }
      const std::span<const int16_t> own = schedule::table_of(operation);
      if (own.empty()) continue;
      traffic.switches_tables |= !table.empty() && !std::ranges::equal(own, table);
      table = own;
    }
    return traffic;
  }

  /// Nothing if it would not fit.
  std::optional<double> cycles_of(Interval positions, size_t option, const Traffic& traffic) const {
    Summary all{.strips = INT64_MAX};
    int64_t elements = traffic.chip_elements;
    int64_t whole_elements = elements;
    int64_t most_weight_rows = 0;
    for (int64_t position = positions.begin; position < positions.end; ++position) {
      const std::optional<Summary>& own = summaries_[position][option];
      if (!own) return std::nullopt;
      all.matrix_cycles += own->matrix_cycles;
      all.vector_cycles += own->vector_cycles;
      all.weight_bytes += own->weight_bytes;
      all.weight_rows += own->weight_rows;
      most_weight_rows = std::max(most_weight_rows, own->weight_rows);
      all.tasks += own->tasks;
      all.table_cycles += own->table_cycles;
      all.strips = std::min(all.strips, own->strips);
      const schedule::Buffer& output = dataflow_.buffers[kernels::output_of(dataflow_.at(position)).buffer];
      if (!output.is_within(positions) || output.writers != 1) continue;
      whole_elements += output.elements;
      const int64_t read = summaries_[output.uses.back()][option].value_or(Summary{}).input_tile;
      elements += std::min(output.elements, kTilesInBuffer * (own->output_tile + read));
    }
    if (elements > dataflow_.chip_elements) return std::nullopt;
    const bool is_breadth_first =
        whole_elements <= dataflow_.chip_elements && 2 * most_weight_rows <= architecture_.weight_rows;
    if (all.weight_rows <= architecture_.weight_rows || is_breadth_first)
      all.weight_bytes =
          static_cast<double>(all.weight_rows * architecture_.columns * architecture_.element_bytes());
    if (traffic.switches_tables) all.vector_cycles += static_cast<double>(all.table_cycles * all.strips);
    const double dram_cycles =
        traffic.dram_cycles + all.weight_bytes / static_cast<double>(architecture_.dram_bytes_per_cycle);
    const double busiest = std::max({all.matrix_cycles, all.vector_cycles, dram_cycles});
    const double others = all.matrix_cycles + all.vector_cycles + dram_cycles - busiest;
    // The first strip's start and the last one's end overlap nothing.
    const double ends = others * 2 / static_cast<double>(positions.size() * all.strips);
    return busiest + kExposedShare * others + ends / 2 + static_cast<double>(price_of_tasks(all.tasks));
  }

  std::optional<Proposal> propose(Interval positions) const {
    const auto before =
        static_cast<double>(baseline_.ends[positions.end - 1] - baseline_.ends[positions.begin - 1]);
    const Traffic traffic = traffic_of(positions);
    Proposal best{positions, 0, std::max(kLeastGain, kLeastShare * before)};
    for (size_t option = 0; option < kStrips.size(); ++option) {
      const double gain = before - cycles_of(positions, option, traffic).value_or(before);
      if (gain > best.gain) best = {positions, kStrips[option], gain};
    }
    return best.strips > 0 ? std::optional(best) : std::nullopt;
  }

  const Baseline& baseline_;
  const schedule::Dataflow& dataflow_;
  const Architecture& architecture_;
  /// By position, and then for each of kStrips.
  std::vector<std::array<std::optional<Summary>, kStrips.size()>> summaries_;
};

}  // namespace

std::vector<Proposal> propose_chains(const Baseline& baseline) { return Proposer(baseline).run(); }

std::vector<size_t> best_together(std::span<const Proposal> proposals) {
  // For each count of the first proposals, the most that they can gain.
  std::vector<double> most{0};
  const auto count_before = [&](const Proposal& proposal) {
    const auto end_of = [](const Proposal& other) { return other.positions.end; };
    return static_cast<size_t>(std::ranges::upper_bound(proposals, proposal.positions.begin, {}, end_of) -
                               proposals.begin());
  };
  for (const Proposal& proposal : proposals)
    most.push_back(std::max(most.back(), most[count_before(proposal)] + proposal.gain));
  std::vector<size_t> chosen;
  for (size_t count = proposals.size(); count > 0;) {
    const bool is_taken = most[count] > most[count - 1];
    if (is_taken) chosen.push_back(count - 1);
    count = is_taken ? count_before(proposals[count - 1]) : count - 1;
  }
  std::ranges::reverse(chosen);
  return chosen;
}

}  // namespace systile::tune
