#include "tiling/problem.h"

#include <systile/isa/arithmetic.h>
#include <systile/isa/pace.h>

namespace systile::kernels {
namespace {

Interval clipped(Interval interval, int64_t size) {
  return {std::max<int64_t>(interval.begin, 0), std::min(interval.end, size)};
}

/// The pitch of an axis of one element means nothing, so it becomes the one that makes the view dense.
void settle_pitches(ImageView& view) {
  if (view.width == 1) view.pixel_pitch = view.channels;
  if (view.height == 1) view.row_pitch = view.width * view.pixel_pitch;
}

struct Axis {
  int64_t& extent;
  int64_t& pitch;
  int64_t& stride;
  int64_t& pad;
};

/// With one tap and no padding, a stride is only a longer pitch, and then no skipped pixel is ever loaded.
bool absorb_stride(Axis axis, int64_t taps, int64_t outputs, int64_t& offset) {
  if (taps != 1 || axis.pad > 0 || (outputs - 1) * axis.stride - axis.pad >= axis.extent) return false;
  offset -= axis.pad * axis.pitch;
  axis.pitch *= axis.stride;
  axis.extent = outputs;
  axis.stride = 1;
  axis.pad = 0;
  return true;
}

/// Makes each image one row, if all of them allow it, so that a tile can be any number of pixels.
void flatten(std::span<ImageView* const> views) {
  const auto is_one_run = [](const ImageView* view) {
    return view->width == 1 || view->height == 1 || view->row_pitch == view->width * view->pixel_pitch;
  };
  if (!std::all_of(views.begin(), views.end(), is_one_run)) return;
  for (ImageView* view : views) {
    if (view->width == 1) view->pixel_pitch = view->row_pitch;
    view->width *= view->height;
    view->height = 1;
  }
}

void simplify(Problem& problem) {
  std::vector<ImageView*> views{&problem.input, &problem.output};
  if (problem.side) views.push_back(&*problem.side);
  if (problem.kind != Problem::Kind::Transpose && problem.kind != Problem::Kind::Attention) {
    ImageView& input = problem.input;
    Geometry& g = problem.geometry;
    if (g.kernel_height == 1) g.dilation_y = 1;
    if (g.kernel_width == 1) g.dilation_x = 1;
    if (problem.output.height == 1) g.stride_y = 1;
    if (problem.output.width == 1) g.stride_x = 1;
    const bool plain_y = absorb_stride({input.height, input.row_pitch, g.stride_y, g.pad_top},
                                       g.kernel_height, problem.output.height, input.offset);
    const bool plain_x = absorb_stride({input.width, input.pixel_pitch, g.stride_x, g.pad_left},
                                       g.kernel_width, problem.output.width, input.offset);
    if (plain_y && plain_x) flatten(views);
  }
  for (ImageView* view : views) settle_pitches(*view);
}

/// Narrow groups share the array along its diagonal, with zeros around them.
int64_t best_groups_per_part(const Problem& whole, const Architecture& architecture) {
  const int64_t inputs = whole.input.channels / whole.groups;
  const int64_t outputs = whole.outputs() / whole.groups;
  const auto tiles = [&](int64_t groups) {
    return ceil_div(groups * inputs, architecture.rows) * ceil_div(groups * outputs, architecture.columns);
  };
  const auto cost = [&](int64_t merged) {
    return whole.groups / merged * tiles(merged) + tiles(whole.groups % merged);
  };
  int64_t best = 1;
  for (int64_t merged = 2; merged <= std::min(whole.groups, architecture.columns); ++merged) {
    if (cost(merged) < cost(best)) best = merged;
  }
  return best;
}

int64_t table_entries(const Epilogue& epilogue, const Architecture& architecture) {
  if (epilogue.wide && !epilogue.wide->table.empty()) return 2 * isa::kWideTableEntries;
  if (epilogue.raw || epilogue.table.empty()) return 0;
  const int fraction = isa::lane_format(architecture.format).table_fraction_bits;
  return (epilogue.high >> fraction) - (epilogue.low >> fraction) + 1;
}

Problem shape_of(const MatrixOp& op, const Architecture& architecture) {
  Problem problem{.kind = Problem::Kind::Matrix, .input = op.input, .output = op.output};
  problem.geometry = op.geometry;
  problem.output_width = op.epilogue.raw ? 4 / architecture.element_bytes() : 1;
  problem.table_entries = table_entries(op.epilogue, architecture);
  if (op.residual) {
    problem.side = op.residual->view;
    problem.taps = op.residual->weight.size() > 1 ? isa::TapMode::Lane : isa::TapMode::Scalar;
  }
  if (const auto* computed = std::get_if<ComputedWeights>(&op.weights)) {
    problem.passes += std::ssize(element_terms(-op.input_zero, architecture)) +
                      std::ssize(element_terms(-computed->zero, architecture));
  } else {
    problem.passes = weight_planes(std::get<ConstantWeights>(op.weights), architecture);
  }
  problem.groups = op.groups;
  problem.groups_per_part = best_groups_per_part(problem, architecture);
  const auto narrow = [&](ImageView& view) {
    view.channels = view.channels / op.groups * problem.groups_per_part;
  };
  narrow(problem.input);
  narrow(problem.output);
  if (problem.side) narrow(*problem.side);
  return problem;
}

Problem shape_of(const VectorOp& op, const Architecture& architecture) {
  Problem problem{.kind = Problem::Kind::Floor, .input = op.input, .output = op.output};
  problem.taps = isa::TapMode::Scalar;
  if (op.floor != FloatFloor::None) return problem;
  problem.kind = Problem::Kind::Vector;
  problem.geometry = op.geometry;
  problem.taps = op.mode;
  problem.has_wide_weight =
      op.mode == isa::TapMode::Scalar && op.geometry.taps() > 1 &&
      op.weights.front() != isa::sign_extend(op.weights.front(), architecture.element_bits());
  problem.table_entries = table_entries(op.epilogue, architecture);
  if (op.second) problem.side = op.second->view;
  return problem;
}

Problem shape_of(const TransposeOp& op, const Architecture& /*architecture*/) {
  return {
      .kind = Problem::Kind::Transpose, .input = op.input, .output = op.output, .taps = isa::TapMode::Scalar};
}

Problem shape_of(const RowOp& op, const Architecture& /*architecture*/) {
  const auto* normalization = std::get_if<Normalization>(&op.function);
  Problem problem{.kind = Problem::Kind::Softmax, .input = op.input, .output = op.output};
  if (normalization == nullptr) {
    problem.table_entries = 2 * isa::kWideTableEntries;
  } else {
    problem.kind = Problem::Kind::Normalization;
    problem.centres = normalization->centres;
  }
  return problem;
}

Problem shape_of(const AttentionOp& op, const Architecture& /*architecture*/) {
  Problem problem{.kind = Problem::Kind::Attention, .input = op.input, .output = op.output};
  problem.head = {op.keys.channels, op.has_wide_weights ? 2 : 1};
  if (op.mask) problem.head.mask = op.mask->view;
  problem.table_entries = 2 * isa::kWideTableEntries;
  return problem;
}

/// For each position and group, in all the passes over a row.
int64_t row_steps(const Problem& problem) {
  const int64_t reads = problem.input.planes();
  if (problem.kind == Problem::Kind::Softmax) return 2 * reads + 3;
  return (problem.centres ? 2 : 1) * reads + 2;
}

}  // namespace

Box clipped(const Box& box, const ImageView& view) {
  return {clipped(box.y, view.height), clipped(box.x, view.width), box.channels, box.images};
}

ImageView slice(const ImageView& view, const Box& box) {
  ImageView part = view;
  part.images = box.images.size();
  part.offset += box.images.begin * view.image_pitch + box.y.begin * view.row_pitch +
                 box.x.begin * view.pixel_pitch + box.channels.begin;
  part.height = box.y.size();
  part.width = box.x.size();
  part.channels = box.channels.size();
  return part;
}

Box reach_of(const Box& tile, const Geometry& g) {
  return {{tile.y.begin * g.stride_y - g.pad_top,
           (tile.y.end - 1) * g.stride_y - g.pad_top + (g.kernel_height - 1) * g.dilation_y + 1},
          {tile.x.begin * g.stride_x - g.pad_left,
           (tile.x.end - 1) * g.stride_x - g.pad_left + (g.kernel_width - 1) * g.dilation_x + 1},
          tile.channels,
          tile.images};
}

Problem Problem::part(int64_t index) const {
  Problem part = *this;
  const int64_t count = std::min(groups_per_part, groups - index * groups_per_part);
  const auto move = [&](ImageView& view) {
    view.offset += index * view.channels;
    view.channels = view.channels / groups_per_part * count;
  };
  move(part.input);
  move(part.output);
  if (part.side) move(*part.side);
  return part;
}

Problem problem_of(const Operation& operation, const Architecture& architecture,
                   std::span<const Placement> placements) {
  Problem problem = std::visit([&](const auto& op) { return shape_of(op, architecture); }, operation);
  simplify(problem);
  const auto in_dram = [&](const ImageView& view) { return placements[view.buffer].space != Space::Chip; };
  problem.stages_input = in_dram(problem.input);
  problem.stages_output = in_dram(problem.output);
  problem.stages_side = problem.side && in_dram(*problem.side);
  if (const auto* attention = std::get_if<AttentionOp>(&operation)) {
    problem.head.stages_mask = attention->mask && in_dram(attention->mask->view);
    problem.head.stages_weights = in_dram(attention->keys) || in_dram(attention->values);
  }
  return problem;
}

int64_t lane_cycles(const Problem& problem, const Box& tile, int64_t packed_pixels,
                    const Architecture& architecture) {
  if (problem.takes_whole_rows()) {
    constexpr int64_t kSetupCycles = 27;
    constexpr int64_t kStatisticCycles = 60;
    return kStatisticCycles + ceil_div(tile.channels.size(), architecture.columns) *
                                  (tile.y.size() * tile.x.size() * row_steps(problem) + kSetupCycles);
  }
  const Geometry& g = problem.geometry;
  isa::Vector vector;
  vector.wide_input = problem.input.plane != 0;
  vector.wide_second = problem.side && problem.side->plane != 0;
  vector.wide_output = problem.output.plane != 0;
  if (vector.wide_output && problem.table_entries > 0) vector.result = isa::ResultMode::Table;
  vector.taps = problem.taps;
  vector.use_second = problem.side.has_value();
  vector.weight = problem.has_wide_weight ? architecture.element_max() + 1 : 1;
  vector.window = {.columns = tile.x.size() / packed_pixels,
                   .rows = tile.y.size(),
                   .column_step = g.stride_x * packed_pixels,
                   .taps_x = g.kernel_width,
                   .taps_y = g.kernel_height,
                   .tap_x_step = g.dilation_x};
  if (problem.side)
    vector.second = {0, tile.x.size() > 1 ? problem.side->pixel_pitch : 0,
                     tile.y.size() > 1 ? problem.side->row_pitch : 0};
  return ceil_div(tile.channels.size() * packed_pixels, architecture.columns) *
         isa::group_pace(vector, architecture).cycles;
}

int64_t drain_steps(const Problem& problem) {
  const int64_t reads = problem.side ? problem.side->planes() : 1;
  if (problem.output.plane == 0) return reads * problem.output_width;
  return problem.table_entries > 0 ? reads + 1 : 2;
}

std::vector<int16_t> element_terms(int64_t value, const Architecture& architecture) {
  std::vector<int16_t> terms;
  for (; value != 0; value -= terms.back()) {
    terms.push_back(
        static_cast<int16_t>(std::clamp(value, architecture.element_min(), architecture.element_max())));
  }
  return terms;
}

int64_t weight_planes(const ConstantWeights& weights, const Architecture& architecture) {
  return std::max({int64_t{1}, ceil_div(weights.greatest(), architecture.element_max()),
                   ceil_div(-weights.least(), -architecture.element_min())});
}

}  // namespace systile::kernels
