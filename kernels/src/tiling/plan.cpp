#include "tiling/plan.h"

#include <systile/isa/arithmetic.h>
#include <systile/isa/footprint.h>

#include <numeric>

namespace systile::kernels {
namespace {

using Kind = Problem::Kind;

/// A block of at most this share of a ring never overwrites the block before it.
constexpr int64_t kRingShare = 3;
/// Tiles of each stream that the scratch holds at most. More would only spread over more banks.
constexpr int64_t kInputDepth = 3;
constexpr int64_t kSideDepth = 4;
constexpr int64_t kMostPackedPixels = 16;

Piece first_piece(const Piece& whole, int64_t array_heights, int64_t rows) {
  const int64_t per_tap = ceil_div(whole.channels.size(), rows);
  const int64_t per_row = per_tap * whole.taps_x.size();
  if (array_heights < per_tap) return {{0, 1}, {0, 1}, {0, array_heights * rows}};
  if (array_heights < per_row) return {{0, 1}, {0, array_heights / per_tap}, whole.channels};
  return {{0, std::min(array_heights / per_row, whole.taps_y.size())}, whole.taps_x, whole.channels};
}

/// The most of the input that a tile reads through so many taps and channels.
int64_t input_tile_elements(const Problem& problem, const Plan& plan, const Piece& piece) {
  Geometry geometry = problem.geometry;
  geometry.kernel_height = piece.taps_y.size();
  geometry.kernel_width = piece.taps_x.size();
  const Box reach = reach_of({{0, plan.rows}, {0, plan.columns}, piece.channels}, geometry);
  ImageView part = problem.input;
  part.height = std::min(part.height, reach.y.size());
  part.width = std::min(part.width, reach.x.size());
  part.channels = piece.channels.size();
  return plan.images * staged_elements(part);
}

int64_t tile_channels(const Problem& problem, const Plan& plan, const Architecture& architecture) {
  return std::min(plan.groups * architecture.columns, problem.outputs());
}

void size_side_tiles(const Problem& problem, const Architecture& architecture, Plan& plan) {
  const int64_t channels = tile_channels(problem, plan, architecture);
  if (problem.stages_side) {
    plan.side_elements =
        staged_elements(slice(*problem.side, {{0, plan.rows}, {0, plan.columns}, {0, channels}}));
  }
  if (plan.keeps_output) {
    plan.kept_elements = problem.output.size() * problem.output.planes();
  } else if (problem.stages_output) {
    plan.side_elements +=
        plan.rows * plan.columns * channels * problem.output_width * problem.output.planes();
  }
}

/// A slice of channels takes a burst for each pixel, and the memory holds only so many. Whole rows come in
/// long bursts, but cannot fold.
void consider_loading_gaps(const Problem& problem, const TilingContext& context, Plan& plan) {
  const Architecture& a = context.architecture;
  const ImageView& input = problem.input;
  if (plan.staging != Staging::Tile || input.pixel_pitch <= input.channels || input.row_pitch == 0 ||
      input.plane != 0)
    return;
  if (problem.geometry.kernel_width > 1 && input.channels % a.rows != 0) return;
  // A pixel's bytes must take at most half as long as its turn among the bursts of the two ports.
  const int64_t bytes = input.pixel_pitch * a.element_bytes();
  if (bytes > a.dram_read_latency * a.dram_bytes_per_cycle / (4 * a.dram_bursts_in_flight)) return;
  const int64_t elements = plan.input_elements / input.channels * input.pixel_pitch;
  if (2 * (elements + plan.side_elements) + plan.kept_elements > context.scratch.size()) return;
  plan.loads_gaps = true;
  plan.input_elements = elements;
}

Status plan_matrix(const Problem& problem, const Tiling& tiling, const TilingContext& context, Plan& plan) {
  const Architecture& architecture = context.architecture;
  if (problem.output.images > 1 && (tiling.export_input_to_chip || tiling.export_output_to_chip))
    return Status::failure("a batch of images cannot be kept on chip; do not export it");
  plan.images = std::clamp<int64_t>(tiling.m0 / problem.image_pixels(), 1, problem.output.images);
  plan.keeps_output = tiling.export_output_to_chip && problem.stages_output;
  size_side_tiles(problem, architecture, plan);
  if (problem.stages_input) {
    plan.staging = tiling.export_input_to_chip ? Staging::Whole : Staging::Tile;
    plan.input_elements = tiling.export_input_to_chip
                              ? staged_elements(problem.input)
                              : input_tile_elements(problem, plan, whole_sum(problem, false));
    if (plan.staging == Staging::Tile && plan.least_scratch() > context.scratch.size())
      plan.staging = Staging::Piece;
  }
  consider_loading_gaps(problem, context, plan);
  plan.folds = plan.staging != Staging::Piece && !plan.loads_gaps && can_fold(problem);
  plan.piece = first_piece(whole_sum(problem, plan.folds), tiling.k0, architecture.rows);
  if (plan.staging == Staging::Piece) plan.input_elements = input_tile_elements(problem, plan, plan.piece);

  if (const int64_t rows = plan.pixels() * plan.groups; rows > architecture.accumulator_rows) {
    return Status::failure(
        "a tile of {} pixels by {} array widths needs {} accumulator rows, and there are {}; "
        "lower m0 or n0",
        plan.pixels(), plan.groups, rows, architecture.accumulator_rows);
  }
  plan.keeps_weights = tiling.export_weights_to_chip;
  const int64_t all = problem.passes * problem.depth() * ceil_div(problem.outputs(), architecture.columns);
  if (plan.keeps_weights && all > architecture.weight_rows) {
    return Status::failure("the weights need {} rows to stay on chip, and there are {}; do not export them",
                           all, architecture.weight_rows);
  }
  if (const int64_t rows = plan.piece.size() * plan.groups; rows > architecture.weight_rows) {
    return Status::failure("a tile's weights need {} rows, and there are {}; lower n0 or k0", rows,
                           architecture.weight_rows);
  }
  return {};
}

/// Packing needs each tile's pixels to follow one another on chip, in every operand.
int64_t best_packing(const Problem& problem, const Plan& plan, const Architecture& architecture) {
  const int64_t channels = problem.outputs();
  const auto is_dense = [&](const ImageView& view, bool staged) {
    return staged ? view.pixel_pitch != 0 : view.pixel_pitch == channels;
  };
  if (plan.groups * architecture.columns < channels || problem.geometry.stride_x != 1 ||
      !is_dense(problem.input, problem.stages_input) || !is_dense(problem.output, problem.stages_output) ||
      (problem.side && !is_dense(*problem.side, problem.stages_side))) {
    return 1;
  }
  const int64_t rows = rows_per_group(problem, architecture);
  const auto groups = [&](int64_t pixels) { return ceil_div(pixels * channels, architecture.columns); };
  const auto cycles = [&](int64_t pixels) {
    return lane_cycles(problem, {{0, plan.rows}, {0, plan.columns}, {0, channels}}, pixels, architecture);
  };
  const int64_t common = std::gcd(plan.columns, problem.output.width);
  int64_t best = 1;
  for (int64_t pixels = 2; pixels <= kMostPackedPixels; ++pixels) {
    const bool fits =
        common % pixels == 0 && groups(pixels) * rows <= architecture.parameter_rows / kRingShare;
    if (fits && cycles(pixels) < cycles(best)) best = pixels;
  }
  return best;
}

void plan_lanes(const Problem& problem, const Architecture& architecture, Plan& plan) {
  size_side_tiles(problem, architecture, plan);
  if (problem.kind == Problem::Kind::Vector) plan.packed_pixels = best_packing(problem, plan, architecture);
  if (!problem.stages_input) return;
  Piece taps = whole_sum(problem, false);
  taps.channels = {0, tile_channels(problem, plan, architecture)};
  plan.staging = Staging::Tile;
  plan.input_elements = problem.kind == Kind::Transpose
                            ? plan.rows * plan.columns * taps.channels.size() * problem.input.planes()
                            : input_tile_elements(problem, plan, taps);
}

void plan_whole_rows(const Problem& problem, const Architecture& architecture, Plan& plan) {
  const bool attends = problem.kind == Kind::Attention;
  const int64_t most = attends ? most_queries(problem, architecture) : isa::kStatisticRows;
  // Attention's halves divide the columns.
  plan.columns = std::min(plan.columns, attends ? 2 * most : most);
  plan.rows = std::min(plan.rows, most / (attends ? ceil_div(plan.columns, 2) : plan.columns));
  plan.groups = ceil_div(problem.outputs(), architecture.columns);
  size_side_tiles(problem, architecture, plan);
  if (problem.stages_input) {
    plan.staging = Staging::Tile;
    plan.input_elements = input_tile_elements(problem, plan, whole_sum(problem, false));
  }
  if (!attends) return;
  const Problem::Head& head = problem.head;
  plan.kept_elements = plan.pixels() * head.keys * head.planes;
  if (head.mask && head.stages_mask)
    plan.kept_elements +=
        staged_elements(slice(*head.mask, {{0, plan.rows}, {0, plan.columns}, {0, head.keys}}));
  if (head.stages_weights) plan.kept_elements += 2 * head_piece_rows(architecture) * architecture.columns;
}

/// Whether a tile's window, padding included, is within the instruction's fields.
Status check_reach(const Problem& problem, const Plan& plan) {
  if (problem.kind == Kind::Transpose) return {};
  const Box reach = reach_of({{0, plan.rows}, {0, plan.columns}, {}}, problem.geometry);
  const ImageView& input = problem.input;
  const int64_t pixel_pitch = problem.stages_input && !plan.loads_gaps ? input.channels : input.pixel_pitch;
  const int64_t staged_width =
      plan.staging == Staging::Whole ? input.width : std::min(input.width, reach.x.size());
  const int64_t row_pitch = problem.stages_input ? staged_width * pixel_pitch : input.row_pitch;
  const double span = static_cast<double>(reach.y.size() - 1) * static_cast<double>(row_pitch) +
                      static_cast<double>(reach.x.size() - 1) * static_cast<double>(pixel_pitch);
  constexpr int64_t kMostRows = (int64_t{1} << (isa::kRowBits - 1)) - 1;
  constexpr int64_t kMostSpan = (int64_t{1} << (isa::kAddressBits - 1)) - 1;
  if (reach.y.size() <= kMostRows && span <= kMostSpan) return {};
  return Status::failure(
      "a tile reads {} x {} pixels that span {} elements, and the limits are {} rows and {} elements",
      reach.y.size(), reach.x.size(), span, kMostRows, kMostSpan);
}

Status plan_parameters(const Problem& problem, const Architecture& architecture, Plan& plan) {
  if (problem.kind != Kind::Matrix && problem.kind != Kind::Vector) return {};
  const int64_t rows = rows_per_group(problem, architecture);
  plan.keeps_parameters = ceil_div(problem.outputs() * plan.packed_pixels, architecture.columns) * rows <=
                          architecture.parameter_rows / kRingShare;
  if (plan.groups * rows <= architecture.parameter_rows) return {};
  return Status::failure("a tile of {} array widths needs {} parameter rows, and there are {}; lower n0",
                         plan.groups, plan.groups * rows, architecture.parameter_rows);
}

/// The array waits while another engine reads its bank, so the input's tiles and the rest take opposite ends.
void divide_scratch(const Problem& problem, const TilingContext& context, Plan& plan) {
  const int64_t room = context.scratch.size() - plan.kept_elements;
  int64_t input = plan.input_elements;
  int64_t side = plan.side_elements;
  for (int64_t depth = 2; depth <= kSideDepth; ++depth) {
    const int64_t share = depth == 2 ? room : room / 2;
    const bool cycles = plan.staging != Staging::Whole && depth <= kInputDepth;
    if (cycles && input + plan.input_elements <= std::min(share, room - side)) input += plan.input_elements;
    if (side + plan.side_elements <= std::min(share, room - input)) side += plan.side_elements;
  }
  const auto at_end = [&](bool high, int64_t size) {
    return Interval::sized(high ? context.scratch.end - size : context.scratch.begin, size);
  };
  const auto clash = [&](bool input_is_high) {
    const int64_t bank = context.architecture.bank_elements();
    const Interval read =
        problem.stages_input ? at_end(input_is_high, input) : chip_interval(problem.input, context);
    const bool side_on_chip = problem.side && !problem.stages_side;
    return isa::bank_clash(read, at_end(!input_is_high, side + plan.kept_elements), bank) +
           (side_on_chip ? isa::bank_clash(read, chip_interval(*problem.side, context), bank) : 0);
  };
  const bool input_is_high = clash(true) < clash(false);
  plan.input_region = at_end(input_is_high, input);
  const Interval rest = at_end(!input_is_high, side + plan.kept_elements);
  plan.side_region = Interval::sized(rest.begin, side);
  plan.kept_region = {plan.side_region.end, rest.end};
}

}  // namespace

TileOrder::TileOrder(const Problem& problem, const Plan& plan, const Architecture& architecture)
    : extents_{problem.output.images, problem.output.height, problem.output.width, problem.outputs()},
      steps_{plan.images, plan.rows, plan.columns, plan.groups * architecture.columns} {
  std::ranges::transform(extents_, steps_, counts_.begin(), ceil_div);
}

Box TileOrder::operator[](int64_t index) const {
  std::array<Interval, 4> ranges;
  for (size_t axis = ranges.size(); axis-- > 0; index /= counts_[axis]) {
    const int64_t begin = index % counts_[axis] * steps_[axis];
    ranges[axis] = {begin, std::min(begin + steps_[axis], extents_[axis])};
  }
  return {ranges[1], ranges[2], ranges[3], ranges[0]};
}

Piece whole_sum(const Problem& problem, bool folds) {
  const int64_t width = problem.geometry.kernel_width;
  return {{0, problem.geometry.kernel_height},
          {0, folds ? 1 : width},
          {0, problem.input.channels * (folds ? width : 1)}};
}

bool can_fold(const Problem& problem) {
  const ImageView& input = problem.input;
  const bool dense = problem.stages_input ? input.pixel_pitch != 0 : input.pixel_pitch == input.channels;
  // A wide input's sums are rounded tile by tile, so its tiles must not depend on where it lies.
  return dense && problem.geometry.dilation_x == 1 && input.plane == 0 &&
         input.channels * problem.geometry.kernel_width <= isa::kMaxLength;
}

int64_t most_queries(const Problem& problem, const Architecture& architecture) {
  const int64_t groups = ceil_div(std::max(problem.head.keys, problem.outputs()), architecture.columns);
  return std::min(architecture.accumulator_rows / groups, isa::kStatisticRows / 2);
}

int64_t head_piece_rows(const Architecture& architecture) {
  const int64_t rows =
      std::min(architecture.weight_rows / 4, architecture.activation_elements() / architecture.columns / 16);
  return std::max(std::min<int64_t>(rows, 512) / architecture.rows, int64_t{1}) * architecture.rows;
}

int64_t staged_elements(const ImageView& view) {
  return view.planes() * (view.row_pitch == 0 ? 1 : view.height) * (view.pixel_pitch == 0 ? 1 : view.width) *
         view.channels;
}

int64_t rows_per_group(const Problem& problem, const Architecture& architecture) {
  return isa::group_rows(architecture.format, problem.taps, problem.geometry.taps());
}

Interval chip_interval(const ImageView& view, const TilingContext& context) {
  const int64_t start = context.placements[view.buffer].offset;
  return {start + view.offset, start + view.end() + view.plane};
}

Status make_plan(const Problem& problem, const Tiling& tiling, const TilingContext& context, Plan& plan) {
  if (std::min({tiling.m0, tiling.n0, tiling.k0}) < 1) {
    return Status::failure("m0, n0 and k0 are {}, {} and {}; each must be at least 1", tiling.m0, tiling.n0,
                           tiling.k0);
  }
  const Architecture& architecture = context.architecture;
  plan = {};
  plan.columns = std::min({tiling.m0, problem.output.width, isa::kMaxCount});
  plan.rows = std::clamp<int64_t>(tiling.m0 / problem.output.width, 1,
                                  std::min(problem.output.height, isa::kMaxCount));
  plan.groups = std::min(tiling.n0, ceil_div(problem.outputs(), architecture.columns));
  if (problem.takes_whole_rows()) {
    plan_whole_rows(problem, architecture, plan);
  } else if (problem.kind != Kind::Matrix) {
    plan_lanes(problem, architecture, plan);
  } else if (Status status = plan_matrix(problem, tiling, context, plan); !status) {
    return status;
  }
  if (Status status = plan_parameters(problem, architecture, plan); !status) return status;
  if (Status status = check_reach(problem, plan); !status) return status;
  if (plan.least_scratch() > context.scratch.size()) {
    return Status::failure(
        "its tiles need {} bytes of activation memory, and {} are free; use smaller tiles, "
        "export less, or enlarge the memory",
        plan.least_scratch() * architecture.element_bytes(),
        context.scratch.size() * architecture.element_bytes());
  }
  divide_scratch(problem, context, plan);
  return {};
}

}  // namespace systile::kernels
