// The heuristic's tiling, and the candidates that a search compares with it.

#include <systile/isa/footprint.h>

#include "tiling/plan.h"

namespace systile::kernels {
namespace {

using Kind = Problem::Kind;

/// The heuristic's tiles are this many array widths where they can be, so that DRAM sees long runs.
constexpr int64_t kUsualGroups = 4;
/// The heuristic cuts a layer, and the memories of weights and parameters, into at least this many pieces, so
/// that loading one overlaps work on another.
constexpr int64_t kUsualPieces = 4;
/// A search skips tiles that would give this many times the instructions of the heuristic's.
constexpr int64_t kMostInstructionGrowth = 4;
/// So few instructions cost nothing to try.
constexpr int64_t kFewInstructions = 32;

/// The size, at most `most`, that cuts `total` into the fewest and most equal parts.
int64_t even_share(int64_t total, int64_t most) {
  return ceil_div(total, ceil_div(total, std::max<int64_t>(most, 1)));
}

class Chooser {
 public:
  Chooser(const Operation& operation, const TilingContext& context, const TileLimits& limits = {})
      : context_(context),
        limits_(limits),
        row_(output_of(operation).width),
        architecture_(context.architecture),
        problem_(problem_of(operation, architecture_, context.placements)),
        groups_(ceil_div(problem_.outputs(), architecture_.columns)) {}

  /// Starts from the tiles that suit the engines, and shrinks them until two of each fit.
  std::optional<Tiling> search() const {
    for (const bool overlapped : {true, false}) {
      Tiling tiling = ideal();
      do {
        if (const std::optional<Plan> plan = plan_of(tiling); plan && (!overlapped || overlaps(*plan)))
          return tiling;
      } while (shrink(tiling, overlapped));
    }
    return std::nullopt;
  }

  Tiling heuristic() const {
    if (const std::optional<Tiling> found = search()) return *found;
    const Tiling smallest;
    Plan plan;
    make_plan(problem_, smallest, context_, plan).throw_if_failed();
    return smallest;
  }

  std::vector<Tiling> candidates() const {
    std::vector<Tiling> found{heuristic()};
    // Small tiles shorten a layer's first load and last store. Between layers on chip, neighbours hide those.
    const int64_t usual = instructions(plan_of(found[0]).value_or(Plan{}));
    const int64_t most = problem_.stages_input || problem_.stages_output
                             ? std::max(kMostInstructionGrowth * usual, kFewInstructions)
                             : 2 * usual;
    const auto consider = [&](const Tiling& tiling) {
      const std::optional<Plan> plan = plan_of(tiling);
      if (plan && instructions(*plan) <= most && std::find(found.begin(), found.end(), tiling) == found.end())
        found.push_back(tiling);
    };
    for (const int64_t n0 : widths()) {
      for (const int64_t m0 : heights(n0)) {
        for (const Tiling& tiling : variants(m0, n0)) consider(tiling);
      }
    }
    return found;
  }

  ScratchNeed scratch_need(const std::optional<Tiling>& given) const {
    Plan plan;
    const TilingContext empty{architecture_, context_.placements, {}};
    static_cast<void>(make_plan(problem_, given.value_or(Tiling{}), empty,
                                plan));  // It sizes the tiles, though they do not fit.
    const int64_t least = plan.least_scratch();
    const Tiling tiling = given ? *given : ideal();
    static_cast<void>(make_plan(problem_, tiling, context_, plan));
    return {least, std::max(least, 2 * plan.least_scratch())};
  }

 private:
  bool is_matrix() const { return problem_.kind == Kind::Matrix; }

  std::optional<Plan> plan_of(const Tiling& tiling) const {
    Plan plan;
    return make_plan(problem_, tiling, context_, plan) ? std::optional(plan) : std::nullopt;
  }

  bool overlaps(const Plan& plan) const {
    const bool is_one_tile = plan.pixels() == problem_.pixels() && is_matrix();
    return plan.staging != Staging::Piece &&
           plan.input_elements * (is_one_tile ? 1 : 2) + 2 * plan.side_elements <= context_.scratch.size();
  }

  /// At most `most` pixels, in whole images or rows if one fits, and with little left over for the last tile.
  int64_t even_pixels(int64_t most) const {
    const ImageView& output = problem_.output;
    most = std::clamp<int64_t>(std::min(most, limits_.pixels), 1, isa::kMaxCount);
    if (const int64_t image = problem_.image_pixels(); most >= image && is_matrix())
      return even_share(output.images, most / image) * image;
    if (most >= output.width) return even_share(output.height, most / output.width) * output.width;
    if (limits_.keeps_rows && most >= row_ && output.width % row_ == 0)
      return even_share(output.width / row_, most / row_) * row_;
    // The lanes pack pixels, and transpose them, in blocks.
    const int64_t block = is_matrix() || problem_.takes_whole_rows() || most < architecture_.transpose_lanes()
                              ? 1
                              : architecture_.transpose_lanes();
    return even_share(ceil_div(output.width, block), most / block) * block;
  }

  int64_t most_groups(int64_t pieces) const {
    const int64_t by_parameters =
        architecture_.parameter_rows / pieces / rows_per_group(problem_, architecture_);
    const int64_t by_weights =
        is_matrix() ? architecture_.weight_rows / pieces / architecture_.rows : groups_;
    return std::max<int64_t>(std::min({groups_, by_parameters, by_weights}), 1);
  }

  /// The k0 whose weights take at most `rows`, and that leaves no short piece at the end.
  int64_t even_depth(int64_t n0, int64_t rows) const {
    const Piece sum = whole_sum(problem_, can_fold(problem_));
    const int64_t per_tap = ceil_div(sum.channels.size(), architecture_.rows);
    const int64_t taps = rows / n0 / sum.channels.size();
    if (taps == 0) return even_share(per_tap, rows / n0 / architecture_.rows);
    if (taps < sum.taps_x.size()) return even_share(sum.taps_x.size(), taps) * per_tap;
    return even_share(sum.taps_y.size(), taps / sum.taps_x.size()) * sum.taps_x.size() * per_tap;
  }

  bool can_keep_weights() const {
    return limits_.may_keep_weights &&
           problem_.passes * problem_.depth() * groups_ <= architecture_.weight_rows;
  }

  Tiling tile(int64_t m0, int64_t n0, int64_t weight_pieces = kUsualPieces) const {
    if (!is_matrix()) return {m0, n0};
    return {m0, n0, even_depth(n0, architecture_.weight_rows / weight_pieces),
            can_keep_weights() && m0 < problem_.pixels()};
  }

  /// For each pixel and group of lanes, leaving out the set-up.
  int64_t lane_steps() const {
    constexpr int64_t kPixels = 1024;
    return lane_cycles(problem_, {{0, 1}, {0, kPixels}, {0, 1}}, 1, architecture_) / kPixels;
  }

  /// Long enough to hide the waits between the passes over its rows.
  int64_t ideal_rows() const {
    if (problem_.kind == Kind::Attention) return even_pixels(2 * most_queries(problem_, architecture_));
    constexpr int64_t kLeastRows = 32;
    return even_pixels(
        std::clamp(2 * limits_.lane_cycles / groups_ / lane_steps(), kLeastRows, isa::kStatisticRows));
  }

  Tiling ideal() const {
    if (problem_.takes_whole_rows()) return {ideal_rows(), 1};
    const int64_t most = most_groups(kUsualPieces);
    if (!is_matrix()) {
      const int64_t n0 = even_share(groups_, most);
      const int64_t rows = problem_.geometry.taps() > 1 ? problem_.output.width : 0;
      const int64_t m0 =
          even_pixels(std::max({limits_.lane_cycles / n0 / lane_steps(), 2 * architecture_.columns, rows}));
      if (limits_.lane_cycles >= TileLimits().lane_cycles) return tile(m0, n0);
      return tile(m0, even_share(groups_, std::min(n0, limits_.lane_cycles / m0 / lane_steps())));
    }
    if (limits_.input_channels > 0 && problem_.geometry.taps() == 1) {
      const int64_t n0 = even_share(groups_, most);
      Tiling tiling = tile(even_pixels(architecture_.accumulator_rows / n0), n0);
      tiling.k0 = std::min(tiling.k0, ceil_div(limits_.input_channels, architecture_.rows));
      return tiling;
    }
    // Each weight that streams in should serve enough pixels to pay for its trip.
    const int64_t tile_bytes = architecture_.rows * architecture_.columns * architecture_.element_bytes();
    const int64_t paying = can_keep_weights() ? 0 : 3 * tile_bytes / architecture_.dram_bytes_per_cycle;
    const int64_t rows = architecture_.accumulator_rows;
    const int64_t wanted = std::max({rows / std::min(most, kUsualGroups), paying, 2 * architecture_.rows});
    const int64_t m0 = even_pixels(std::min(wanted, rows));
    const int64_t by_overlap = groups_ / ceil_div(kUsualPieces, ceil_div(problem_.pixels(), m0));
    return tile(m0, even_share(groups_, std::min({most, rows / m0, by_overlap})));
  }

  /// False once there is nothing left to halve. Tiles of a few pixels leave the array idle, and so are not
  /// worth having only to overlap them.
  bool shrink(Tiling& tiling, bool overlapped) const {
    const int64_t useful =
        std::min(problem_.pixels(), is_matrix() ? architecture_.rows : architecture_.transpose_lanes());
    if (tiling.m0 >= 2 * useful || (!overlapped && tiling.m0 > 1 && tiling.n0 == 1 && tiling.k0 == 1)) {
      const int64_t k0 = tiling.k0;
      tiling = tile(even_pixels(ceil_div(tiling.m0, 2)), tiling.n0);
      tiling.k0 = k0;
    } else if (tiling.n0 > 1) {
      tiling.n0 /= 2;
    } else if (tiling.k0 > 1) {
      tiling.k0 /= 2;
    } else {
      return false;
    }
    return true;
  }

  std::vector<int64_t> widths() const {
    if (problem_.takes_whole_rows()) return {1};
    std::vector<int64_t> found;
    for (int64_t most = most_groups(2); most >= 1;
         most = most > kUsualGroups ? ceil_div(most, 2) : most - 1) {
      const int64_t n0 = even_share(groups_, most);
      if (found.empty() || found.back() != n0) found.push_back(n0);
    }
    return found;
  }

  std::vector<int64_t> heights(int64_t n0) const {
    const int64_t largest = problem_.kind == Kind::Attention             ? ideal_rows()
                            : is_matrix() || problem_.takes_whole_rows() ? architecture_.accumulator_rows / n0
                                                                         : 8 * limits_.lane_cycles / n0;
    std::vector<int64_t> found;
    for (int64_t most = std::min(largest, problem_.pixels()); most >= 1; most = most * 2 / 3) {
      const int64_t m0 = even_pixels(most);
      if (found.empty() || found.back() != m0) found.push_back(m0);
    }
    return found;
  }

  std::vector<Tiling> variants(int64_t m0, int64_t n0) const {
    std::vector<Tiling> found{tile(m0, n0)};
    if (!is_matrix()) return found;
    found.push_back(tile(m0, n0, 4 * kUsualPieces));
    // A layer that starts from DRAM cannot begin before its first piece of weights has followed its input.
    for (int64_t pieces = 2; problem_.stages_input && pieces <= 2 * kUsualPieces; pieces *= 2) {
      found.push_back(found[0]);
      found.back().k0 = std::min(even_depth(n0, n0 * problem_.depth() / pieces), found[0].k0);
    }
    const bool rereads =
        problem_.geometry.kernel_height > problem_.geometry.stride_y && m0 < problem_.pixels();
    if (problem_.stages_input && rereads && problem_.output.images == 1) {
      found.push_back(found[0]);
      found.back().export_input_to_chip = true;
    }
    return found;
  }

  int64_t instructions(const Plan& plan) const {
    const int64_t tiles = TileOrder(problem_, plan, architecture_).size() * plan.images;
    return tiles *
           (is_matrix() ? 1 + ceil_div(problem_.depth(), std::max<int64_t>(plan.piece.size(), 1)) : 1);
  }

  const TilingContext& context_;
  TileLimits limits_;
  /// The pixels in a row of the output, which the problem may have joined into one.
  int64_t row_;
  const Architecture& architecture_;
  Problem problem_;
  int64_t groups_;
};

std::string describe(const ImageView& view, bool staged) {
  const std::string batch = view.images > 1 ? fmt::format("{}x", view.images) : "";
  return fmt::format("{}{}x{}x{}/{}/{}{}{}", batch, view.height, view.width, view.channels, view.row_pitch,
                     view.pixel_pitch, view.plane != 0 ? "w" : "", staged ? "@dram" : "");
}

}  // namespace

Tiling default_tiling(const Operation& operation, const TilingContext& context) {
  return Chooser(operation, context).heuristic();
}

std::optional<Tiling> limited_tiling(const Operation& operation, const TilingContext& context,
                                     const TileLimits& limits) {
  return Chooser(operation, context, limits).search();
}

std::vector<Tiling> candidate_tilings(const Operation& operation, const TilingContext& context) {
  return Chooser(operation, context).candidates();
}

ScratchNeed scratch_need(const Operation& operation, const Architecture& architecture,
                         std::span<const Placement> placements, const std::optional<Tiling>& tiling) {
  const TilingContext context{architecture, placements, {0, architecture.activation_elements()}};
  return Chooser(operation, context).scratch_need(tiling);
}

std::string tiling_signature(const Operation& operation, const TilingContext& context) {
  const Problem p = problem_of(operation, context.architecture, context.placements);
  const Geometry& g = p.geometry;
  constexpr std::array<std::string_view, 7> kKinds{"matrix",  "vector",        "floor",    "transpose",
                                                   "softmax", "normalization", "attention"};
  std::string text = fmt::format(
      "{},in={},out={},kernel={}x{}/{}x{}/{}x{}/{}x{},groups={},passes={},mode={},width={},table={}",
      kKinds.at(static_cast<size_t>(p.kind)), describe(p.input, p.stages_input),
      describe(p.output, p.stages_output), g.kernel_height, g.kernel_width, g.stride_y, g.stride_x,
      g.dilation_y, g.dilation_x, g.pad_top, g.pad_left, p.groups, p.passes, static_cast<int>(p.taps),
      p.output_width, p.table_entries);
  if (p.has_wide_weight) text += ",wide";
  if (p.centres) text += ",centres";
  if (p.kind == Kind::Attention)
    text += fmt::format(",keys={}x{}{}", p.head.keys, p.head.planes, p.head.stages_weights ? "@dram" : "");
  if (p.head.mask) text += ",mask=" + describe(*p.head.mask, p.head.stages_mask);
  if (p.side) text += ",side=" + describe(*p.side, p.stages_side);

  // Which banks the operands and the scratch lie in decides how often the array waits.
  const int64_t bank = context.architecture.bank_elements();
  const auto banks = [&](Interval interval) {
    return fmt::format("{}-{}", interval.begin / bank, (interval.end - 1) / bank);
  };
  const bool stages = p.stages_input || p.stages_output || p.stages_side || p.kind == Kind::Attention;
  if (stages) text += fmt::format(",scratch={}@{}", context.scratch.size(), banks(context.scratch));
  if (p.kind != Kind::Matrix || p.stages_input) return text;
  const Interval input = chip_interval(p.input, context);
  if (stages) text += ",banks=" + banks(input);
  if (p.side && !p.stages_side)
    text += fmt::format(",clash={:.1f}", isa::bank_clash(input, chip_interval(*p.side, context), bank));
  return text;
}

}  // namespace systile::kernels
