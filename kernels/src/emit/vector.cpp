// The operations that need only the lanes.

#include "emit/operands.h"
#include "emit/operations.h"
#include "emit/parameters.h"

namespace systile::kernels {
namespace {

/// Calls `visit` with each tile and its groups of lanes.
template <typename Visit>
void for_each_lane_tile(const Job& job, Visit visit) {
  const int64_t columns = job.machine.architecture.columns;
  for_each_tile(job.problem, job.plan, [&](const Box& pixels) {
    for_each_step(pixels.channels, job.plan.groups * columns, [&](Interval channels) {
      visit(Box{pixels.y, pixels.x, channels},
            Interval{channels.begin / columns, ceil_div(channels.end, columns)});
    });
  });
}

void pack_pixels(isa::Vector& vector, int64_t pixels) {
  vector.window.channels *= pixels;
  vector.window.columns /= pixels;
  for (int64_t* step : {&vector.window.column_step, &vector.output.column_step, &vector.second.column_step})
    *step *= pixels;
}

/// An instruction for one group of lanes that leaves each element as it is.
isa::Vector begin_copy(Machine& machine) {
  Epilogue identity;
  identity.low = static_cast<int32_t>(machine.architecture.element_min());
  identity.high = static_cast<int32_t>(machine.architecture.element_max());
  isa::Vector vector = begin_epilogue(machine, identity);
  vector.taps = isa::TapMode::Scalar;
  vector.weight = 1;
  const LaneValues values{.epilogue = identity, .lanes = machine.architecture.columns};
  vector.parameter_row = ParameterFeed(machine, values, false).load({0, 1});
  return vector;
}

struct Loop {
  int64_t count = 1;
  int64_t input_step = 0;
  int64_t output_step = 0;
};

/// Repeats an instruction for one position over three loops. The hardware runs the two longest.
void push_looped(Machine& machine, isa::Vector vector, std::array<Loop, 3> loops) {
  std::stable_sort(loops.begin(), loops.end(),
                   [](const Loop& a, const Loop& b) { return a.count > b.count; });
  for (Loop& loop : loops) {
    if (loop.count == 1) loop = {};
  }
  const int64_t input = vector.window.address;
  const int64_t output = vector.output.address;
  const auto& [columns, rows, repeats] = loops;
  vector.window.column_step = columns.input_step;
  vector.window.row_step = rows.input_step;
  vector.output = {0, columns.output_step, rows.output_step};
  vector.window.rows = rows.count;
  for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
    for (int64_t first = 0; first < columns.count; first += isa::kMaxCount) {
      vector.window.columns = std::min(columns.count - first, isa::kMaxCount);
      vector.window.address = input + repeat * repeats.input_step + first * columns.input_step;
      vector.output.address = output + repeat * repeats.output_step + first * columns.output_step;
      machine.queue.push(vector);
    }
  }
}

/// Equal blocks that follow one another.
struct Blocks {
  int64_t first = 0;
  int64_t size = 0;
  int64_t count = 0;
};

/// The whole blocks in `length`, and then the rest.
std::vector<Blocks> blocks_of(int64_t length, int64_t size) {
  std::vector<Blocks> blocks;
  if (length >= size) blocks.push_back({0, size, length / size});
  if (length % size != 0) blocks.push_back({length / size * size, length % size, 1});
  return blocks;
}

}  // namespace

void emit_vector(const Job& job, const VectorOp& op) {
  Machine& machine = job.machine;
  const int64_t packed = job.plan.packed_pixels;
  const int64_t lanes = job.problem.outputs() * packed;
  Operands operands(machine, job.problem, job.plan, job.site);
  isa::Vector common = begin_epilogue(machine, op.epilogue);
  common.taps = op.mode;
  common.input_zero = op.input_zero;
  if (op.mode == isa::TapMode::Scalar || op.mode == isa::TapMode::Max) common.weight = op.weights.front();
  if (op.second) {
    common.use_second = true;
    common.second_zero = op.second->zero;
    common.second_weight = op.second->weight;
  }
  ParameterFeed parameters(
      machine, {op.epilogue, op.mode, op.weights, op.geometry.taps(), 0, job.problem.outputs(), lanes},
      job.plan.keeps_parameters);

  for_each_lane_tile(job, [&](const Box& tile, Interval groups) {
    isa::Vector vector = common;
    vector.parameter_row =
        parameters.load(packed > 1 ? Interval{0, ceil_div(lanes, machine.architecture.columns)} : groups);
    vector.window = operands.input_window(tile, job.problem.geometry);
    const Operands::Sides sides = operands.open(tile);
    vector.output = stream_of(sides.output);
    if (op.second) vector.second = stream_of(sides.side);
    pack_pixels(vector, packed);
    machine.queue.push(vector);
    operands.close(tile, sides);
  });
}

void emit_floor(const Job& job, FloatFloor type) {
  Operands operands(job.machine, job.problem, job.plan, job.site);
  isa::Vector vector = begin_copy(job.machine);
  vector.result = type == FloatFloor::Float32 ? isa::ResultMode::FloorFloat : isa::ResultMode::FloorHalf;
  for_each_lane_tile(job, [&](const Box& tile, Interval /*groups*/) {
    const View input = operands.input(tile);
    const Operands::Sides sides = operands.open(tile);
    const View& output = sides.output;
    for (const Blocks& run : blocks_of(input.channels, job.machine.architecture.floor_lanes())) {
      vector.window = {.channels = run.size, .address = input.offset + run.first};
      vector.output = {output.offset + run.first};
      push_looped(job.machine, vector,
                  {{{input.width, input.pixel_pitch, output.pixel_pitch},
                    {input.height, input.row_pitch, output.row_pitch},
                    {run.count, run.size, run.size}}});
    }
    operands.close(tile, sides);
  });
}

void emit_transpose(const Job& job) {
  Operands operands(job.machine, job.problem, job.plan, job.site);
  const int64_t side = job.machine.architecture.transpose_lanes();
  isa::Vector vector = begin_copy(job.machine);
  vector.result = isa::ResultMode::Transpose;
  for_each_lane_tile(job, [&](const Box& tile, Interval /*groups*/) {
    const View input = operands.input({tile.y, tile.channels, tile.x});
    const Operands::Sides sides = operands.open(tile);
    const View& output = sides.output;
    vector.transpose_step = stream_of(output).column_step;
    for (const Blocks& channels : blocks_of(input.channels, side)) {
      for (const Blocks& pixels : blocks_of(input.width, side)) {
        vector.window = {.channels = channels.size,
                         .address = input.offset + pixels.first * input.pixel_pitch + channels.first,
                         .taps_x = pixels.size,
                         .tap_x_step = stream_of(input).column_step};
        vector.output = {output.offset + channels.first * output.pixel_pitch + pixels.first};
        push_looped(job.machine, vector,
                    {{{pixels.count, side * input.pixel_pitch, side},
                      {channels.count, side, side * output.pixel_pitch},
                      {input.height, input.row_pitch, output.row_pitch}}});
      }
    }
    operands.close(tile, sides);
  });
}

}  // namespace systile::kernels
