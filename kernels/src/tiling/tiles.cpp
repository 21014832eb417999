#include <systile/isa/pace.h>
#include <systile/kernels/tiles.h>

#include "tiling/plan.h"

namespace systile::kernels {
namespace {

/// What a group of lanes spends on its parameters.
constexpr int64_t kSetupCycles = 8;

Plan plan_for(const Problem& problem, const Tiling& tiling, const TilingContext& context) {
  Plan plan;
  make_plan(problem, tiling, context, plan).throw_if_failed();
  return plan;
}

}  // namespace

struct TiledOperation::State {
  State(const Problem& problem, const Tiling& tiling, const TilingContext& context)
      : architecture(context.architecture),
        first(problem),
        plan(plan_for(first, tiling, context)),
        order(first, plan, context.architecture),
        last_order(first.part(first.parts() - 1), plan, context.architecture) {}

  TileCost cost_of(const Problem& part, const Box& box) const {
    const int64_t pixels = box.y.size() * box.x.size();
    const int64_t groups = ceil_div(box.channels.size(), architecture.columns);
    if (part.kind == Problem::Kind::Transpose)
      return {0, 2 * part.output.planes() * pixels *
                     ceil_div(box.channels.size(), architecture.transpose_lanes())};
    if (part.kind != Problem::Kind::Matrix)
      return {0, lane_cycles(part, box, plan.packed_pixels, architecture)};
    const int64_t rows = architecture.rows;
    const Piece sum = whole_sum(part, plan.folds);
    const int64_t depth =
        part.passes * sum.taps_y.size() * sum.taps_x.size() * ceil_div(sum.channels.size(), rows);
    return {box.images.size() * groups * depth * std::max(pixels * part.input.planes(), rows),
            box.images.size() * groups * (pixels * drain_steps(part) + part.output_width * kSetupCycles),
            groups * part.passes * part.depth() * architecture.columns * architecture.element_bytes()};
  }

  const Architecture& architecture;
  Problem first;
  Plan plan;
  TileOrder order;
  TileOrder last_order;
};

TiledOperation::TiledOperation(const Operation& operation, const Tiling& tiling, const TilingContext& context)
    : state_(std::make_shared<const State>(problem_of(operation, context.architecture, context.placements),
                                           tiling, context)) {}

int64_t TiledOperation::size() const {
  return (state_->first.parts() - 1) * state_->order.size() + state_->last_order.size();
}

int64_t TiledOperation::channel_tiles() const { return state_->order.channel_tiles(); }

bool TiledOperation::writes_in_order() const {
  const ImageView& output = state_->first.output;
  return state_->first.parts() == 1 && output.pixel_pitch == output.channels &&
         output.row_pitch == output.width * output.channels &&
         (output.images == 1 || output.image_pitch == output.height * output.row_pitch);
}

int64_t TiledOperation::output_elements() const {
  return state_->first.output.size() / state_->first.groups_per_part * state_->first.groups;
}

int64_t TiledOperation::weight_rows() const {
  const Problem& part = state_->first;
  if (part.kind != Problem::Kind::Matrix) return 0;
  return part.parts() * part.passes * part.depth() * ceil_div(part.outputs(), state_->architecture.columns);
}

int64_t TiledOperation::table_cycles() const {
  const int64_t entries = round_up(state_->first.table_entries, isa::kTableEntriesAtOnce);
  return entries == 0 ? 0 : isa::table_cycles({.entries = entries}, state_->architecture.format);
}

Tile TiledOperation::operator[](int64_t index) const {
  const State& state = *state_;
  const int64_t number = index / state.order.size();
  const Problem part = state.first.part(number);
  const Box box = (number + 1 < part.parts() ? state.order : state.last_order)[index % state.order.size()];

  Box written = box;
  written.channels = {box.channels.begin * part.output_width, box.channels.end * part.output_width};
  Tile tile{slice(part.output, written), {}, {}, state.cost_of(part, box)};
  if (part.side) tile.side = slice(*part.side, box);
  Box read = part.kind == Problem::Kind::Transpose ? Box{box.y, box.channels, box.x, box.images}
                                                   : clipped(reach_of(box, part.geometry), part.input);
  if (part.kind == Problem::Kind::Matrix || part.kind == Problem::Kind::Attention)
    read.channels = {0, part.input.channels};
  if (!read.empty()) tile.input = slice(part.input, read);
  return tile;
}

}  // namespace systile::kernels
