#include "emit/operands.h"

namespace systile::kernels {
namespace {

/// Each row as one run, from its first element to its last.
ImageView as_rows(ImageView view) {
  view.channels += (view.width - 1) * view.pixel_pitch;
  view.width = 1;
  return view;
}

/// The fewest and longest runs that copy between two views of one size.
std::vector<isa::Transfer> transfers_between(const ImageView& dram, const ImageView& chip) {
  struct Loop {
    int64_t count;
    int64_t dram_step;
    int64_t chip_step;
  };
  int64_t length = dram.channels;
  std::vector<Loop> loops;
  for (const Loop& loop : {Loop{dram.width, dram.pixel_pitch, chip.pixel_pitch},
                           Loop{dram.height, dram.row_pitch, chip.row_pitch}}) {
    if (loop.count == 1 || loop.chip_step == 0) continue;
    if (loops.empty() && loop.dram_step == length && loop.chip_step == length) {
      length *= loop.count;
    } else {
      loops.push_back(loop);
    }
  }
  loops.resize(2, {1, 0, 0});
  const Loop& inner = loops[0];
  const Loop& outer = loops[1];
  std::vector<isa::Transfer> transfers;
  for_each_step({0, outer.count}, isa::kMaxCount, [&](Interval planes) {
    for_each_step({0, inner.count}, isa::kMaxCount, [&](Interval rows) {
      transfers.push_back({dram.offset + planes.begin * outer.dram_step + rows.begin * inner.dram_step,
                           chip.offset + planes.begin * outer.chip_step + rows.begin * inner.chip_step,
                           length, rows.size(), inner.dram_step, inner.chip_step, planes.size(),
                           outer.dram_step, outer.chip_step});
    });
  });
  for (size_t index = 0, count = dram.plane != 0 ? transfers.size() : 0; index < count; ++index) {
    isa::Transfer second = transfers[index];
    second.dram_offset += dram.plane;
    second.chip_address += chip.plane;
    transfers.push_back(second);
  }
  return transfers;
}

/// A step that is never taken is left zero, so that it always fits its field.
int64_t step_of(int64_t count, int64_t step) { return count > 1 ? step : 0; }

}  // namespace

ImageView staged(const ImageView& view, int64_t address) {
  ImageView chip = view;
  chip.offset = address;
  chip.pixel_pitch = view.pixel_pitch == 0 ? 0 : view.channels;
  chip.row_pitch = view.row_pitch == 0 ? 0 : view.channels * (view.pixel_pitch == 0 ? 1 : view.width);
  if (view.plane != 0) chip.plane = staged_elements(view) / 2;
  return chip;
}

isa::Window window_of(const ImageView& chip) {
  const isa::Stream stream = stream_of(chip);
  return {chip.channels, chip.width, chip.height, stream.address, stream.column_step, stream.row_step};
}

isa::Stream stream_of(const ImageView& chip) {
  return {chip.offset, step_of(chip.width, chip.pixel_pitch), step_of(chip.height, chip.row_pitch)};
}

Operands::Operands(Machine& machine, const Problem& problem, const Plan& plan, const TilingContext& context)
    : machine_(machine), problem_(problem), plan_(plan), context_(context) {
  if (problem.stages_input) machine.chip.input_tiles.move_to(plan.input_region);
  if (plan.side_elements > 0) machine.chip.side_tiles.move_to(plan.side_region);
  input_tiles_ = machine.chip.input_tiles;
  side_tiles_ = machine.chip.side_tiles;
}

ImageView Operands::located(const ImageView& view, int64_t shift) const {
  ImageView found = view;
  const Placement& placement = context_.placements[view.buffer];
  found.offset += placement.offset + shift;
  if (view.plane != 0 && placement.plane != 0) found.plane = placement.plane;
  return found;
}

Box Operands::in_elements(Box tile) const {
  tile.channels = {tile.channels.begin * problem_.output_width, tile.channels.end * problem_.output_width};
  return tile;
}

void Operands::load(const ImageView& dram, const ImageView& chip) {
  const bool is_constant = context_.placements[dram.buffer].space == Space::Constants;
  const isa::DramBuffer buffer = is_constant ? isa::DramBuffer::Constants : isa::DramBuffer::Variables;
  for (const isa::Transfer& transfer : transfers_between(located(dram), chip))
    machine_.queue.push(isa::Load{buffer, isa::ChipMemory::Activations, transfer});
}

void Operands::store(const ImageView& chip, const ImageView& dram) {
  for (const isa::Transfer& transfer : transfers_between(located(dram), chip))
    machine_.queue.push(isa::Store{transfer});
}

ImageView Operands::input(const Box& box) {
  const ImageView chip = fetch_input(box);
  input_plane_ = chip.plane;
  return chip;
}

ImageView Operands::fetch_input(const Box& box) {
  const ImageView& whole = problem_.input;
  if (plan_.staging == Staging::None) return slice(located(whole, shifts_.input), box);
  if (plan_.staging != Staging::Whole) {
    const ImageView dram = slice(whole, box);
    const int64_t image = box.images.begin % plan_.images;
    if (image == 0) {
      input_tile_ = input_tiles_.take(plan_.input_elements);
      machine_.chip.input_tiles = input_tiles_;
    }
    ImageView chip = staged(dram, input_tile_ + image * (plan_.input_elements / plan_.images));
    if (plan_.loads_gaps) {
      chip.pixel_pitch = dram.pixel_pitch;
      chip.row_pitch = dram.width * dram.pixel_pitch;
      load(as_rows(dram), as_rows(chip));
    } else {
      load(dram, chip);
    }
    return chip;
  }
  const ImageView chip = staged(whole, plan_.input_region.begin);
  const bool by_rows = whole.height > 1;
  Box missing = Box::whole(whole);
  Interval& axis = by_rows ? missing.y : missing.x;
  const bool repeats = (by_rows ? whole.row_pitch : whole.pixel_pitch) == 0;
  axis = {loaded_, repeats ? axis.end : (by_rows ? box.y : box.x).end};
  if (!axis.empty()) {
    load(slice(whole, missing), slice(chip, missing));
    loaded_ = axis.end;
  }
  return slice(chip, box);
}

isa::Window Operands::input_window(const Box& tile, const Geometry& g) {
  const Box reach = reach_of(tile, g);
  const Box real = clipped(reach, problem_.input);
  isa::Window window{.channels = tile.channels.size(), .columns = tile.x.size(), .rows = tile.y.size()};
  window.taps_x = g.kernel_width;
  window.taps_y = g.kernel_height;
  window.padded = real != reach;
  if (real.empty()) return window;

  const ImageView chip = input(real);
  const int64_t y = reach.y.begin - real.y.begin;
  const int64_t x = (reach.x.begin - real.x.begin) * chip.pixel_pitch;
  window.address = chip.offset + y * chip.row_pitch + x;
  window.column_step = step_of(window.columns, g.stride_x * chip.pixel_pitch);
  window.row_step = step_of(window.rows, g.stride_y * chip.row_pitch);
  window.tap_x_step = step_of(window.taps_x, g.dilation_x * chip.pixel_pitch);
  window.tap_y_step = step_of(window.taps_y, g.dilation_y * chip.row_pitch);
  if (!window.padded) return window;
  window.x = x;
  window.y = y;
  window.width = (chip.width - 1) * chip.pixel_pitch + chip.channels;
  window.height = chip.height;
  window.stride_y = step_of(window.rows, g.stride_y);
  window.dilation_y = step_of(window.taps_y, g.dilation_y);
  return window;
}

Operands::Sides Operands::open(const Box& tile) {
  int64_t address = 0;
  if (plan_.side_elements > 0) {
    address = side_tiles_.take(plan_.side_elements);
    machine_.chip.side_tiles = side_tiles_;
  }
  Sides sides;
  if (problem_.side) {
    const ImageView side = slice(*problem_.side, tile);
    sides.side = problem_.stages_side ? staged(side, address) : located(side, shifts_.side);
    if (problem_.stages_side) {
      load(side, sides.side);
      address += staged_elements(side);
    }
  }
  const Box box = in_elements(tile);
  sides.output = plan_.keeps_output       ? slice(staged(problem_.output, plan_.kept_region.begin), box)
                 : problem_.stages_output ? staged(slice(problem_.output, box), address)
                                          : slice(located(problem_.output, shifts_.output), box);
  return sides;
}

void Operands::close(const Box& tile, const Sides& sides) {
  if (problem_.stages_output && !plan_.keeps_output)
    store(sides.output, slice(problem_.output, in_elements(tile)));
}

void Operands::finish() {
  if (plan_.keeps_output) store(staged(problem_.output, plan_.kept_region.begin), problem_.output);
}

}  // namespace systile::kernels
