// The operations that need only the lanes.

#include <cmath>

#include "emit/operands.h"
#include "emit/operations.h"
#include "emit/parameters.h"

namespace systile::kernels {
namespace {

void pack_pixels(isa::Vector& vector, int64_t pixels) {
  vector.window.channels *= pixels;
  vector.window.columns /= pixels;
  for (int64_t* step : {&vector.window.column_step, &vector.output.column_step, &vector.second.column_step})
    *step *= pixels;
}

/// For one group of lanes that leaves each element as it is.
class CopyEmitter : public PartEmitter {
 public:
  explicit CopyEmitter(const Job& job)
      : PartEmitter(job),
        identity_(identity(machine_.architecture)),
        parameters_(machine_, {.epilogue = identity_, .lanes = machine_.architecture.columns}, true) {
    parameters_.load({0, 1});
  }

 protected:
  isa::Vector begin_copy(isa::ResultMode result) {
    isa::Vector vector = instruction_for(identity_);
    vector.result = result;
    vector.taps = isa::TapMode::Scalar;
    vector.weight = 1;
    vector.parameter_row = parameters_.load({0, 1});
    return vector;
  }

 private:
  static Epilogue identity(const Architecture& architecture) {
    Epilogue epilogue;
    epilogue.low = static_cast<int32_t>(architecture.element_min());
    epilogue.high = static_cast<int32_t>(architecture.element_max());
    return epilogue;
  }

  Epilogue identity_;
  ParameterFeed parameters_;
};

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

Epilogue levels_of(const VectorOp& op) {
  Epilogue epilogue = in_levels(op.epilogue, op.output);
  if (op.mode == isa::TapMode::Product && op.second && op.second->view.plane != 0) {
    // A wide factor counts 2^15 for each step.
    for (double& scale : epilogue.scale) scale = std::ldexp(scale, -15);
    for (int64_t& bias : epilogue.bias) bias *= 1 << 15;
  }
  return epilogue;
}

class VectorEmitter final : public PartEmitter {
 public:
  VectorEmitter(const Job& job, const VectorOp& op)
      : PartEmitter(job),
        op_(op),
        epilogue_(levels_of(op)),
        lanes_(problem_.outputs() * plan_.packed_pixels),
        table_(machine_, epilogue_),
        parameters_(machine_,
                    {epilogue_, op.mode, op.weights, op.geometry.taps(), 0, problem_.outputs(), lanes_},
                    plan_.keeps_parameters) {}

  void emit(const Box& tile) override {
    table_.load();
    isa::Vector vector = instruction_for(epilogue_);
    vector.taps = op_.mode;
    vector.input_zero = zero_level(op_.input_zero, op_.input);
    if (op_.mode == isa::TapMode::Scalar || op_.mode == isa::TapMode::Max)
      vector.weight = op_.weights.front();
    const Interval all_groups{0, ceil_div(lanes_, machine_.architecture.columns)};
    vector.parameter_row = parameters_.load(plan_.packed_pixels > 1 ? all_groups : groups_of(tile));
    vector.window = operands_.input_window(tile, problem_.geometry);
    vector.wide_input = op_.input.plane != 0;
    vector.input_plane_step = operands_.input_plane();
    const Operands::Sides sides = operands_.open(tile);
    write_pixels(vector, sides.output);
    if (op_.second) {
      vector.use_second = true;
      vector.second_zero = zero_level(op_.second->zero, sides.side);
      vector.wide_second = sides.side.plane != 0;
      vector.second_plane_step = sides.side.plane;
      vector.second_weight = op_.second->weight;
      vector.second = stream_of(sides.side);
    }
    pack_pixels(vector, plan_.packed_pixels);
    machine_.queue.push(vector);
    clear_second_plane(machine_, vector, sides.output);
    operands_.close(tile, sides);
  }

 private:
  const VectorOp& op_;
  Epilogue epilogue_;
  int64_t lanes_;
  TableFeed table_;
  ParameterFeed parameters_;
};

class FloorEmitter final : public CopyEmitter {
 public:
  FloorEmitter(const Job& job, FloatFloor type) : CopyEmitter(job), type_(type) {}

  void emit(const Box& tile) override {
    isa::Vector vector =
        begin_copy(type_ == FloatFloor::Float32 ? isa::ResultMode::FloorFloat : isa::ResultMode::FloorHalf);
    const ImageView input = operands_.input(tile);
    const Operands::Sides sides = operands_.open(tile);
    const ImageView& output = sides.output;
    for (const Blocks& run : blocks_of(input.channels, machine_.architecture.floor_lanes())) {
      vector.window = {.channels = run.size, .address = input.offset + run.first};
      vector.output = {output.offset + run.first};
      push_looped(machine_, vector,
                  {{{input.width, input.pixel_pitch, output.pixel_pitch},
                    {input.height, input.row_pitch, output.row_pitch},
                    {run.count, run.size, run.size}}});
    }
    operands_.close(tile, sides);
  }

 private:
  FloatFloor type_;
};

class TransposeEmitter final : public CopyEmitter {
 public:
  using CopyEmitter::CopyEmitter;

  void emit(const Box& tile) override {
    const isa::Vector vector = begin_copy(isa::ResultMode::Transpose);
    ImageView input = operands_.input({tile.y, tile.channels, tile.x, tile.images});
    const Operands::Sides sides = operands_.open(tile);
    ImageView output = sides.output;
    transpose(vector, input, output);
    if (input.plane == 0) {
      clear_second_plane(machine_, vector, output);
    } else {
      input.offset += input.plane;
      output.offset += output.plane;
      transpose(vector, input, output);
    }
    operands_.close(tile, sides);
  }

 private:
  void transpose(isa::Vector vector, const ImageView& input, const ImageView& output) {
    const int64_t side = machine_.architecture.transpose_lanes();
    vector.transpose_step = stream_of(output).column_step;
    for (const Blocks& channels : blocks_of(input.channels, side)) {
      for (const Blocks& pixels : blocks_of(input.width, side)) {
        vector.window = {.channels = channels.size,
                         .address = input.offset + pixels.first * input.pixel_pitch + channels.first,
                         .taps_x = pixels.size,
                         .tap_x_step = stream_of(input).column_step};
        vector.output = {output.offset + channels.first * output.pixel_pitch + pixels.first};
        push_looped(machine_, vector,
                    {{{pixels.count, side * input.pixel_pitch, side},
                      {channels.count, side, side * output.pixel_pitch},
                      {input.height, input.row_pitch, output.row_pitch}}});
      }
    }
  }
};

}  // namespace

std::unique_ptr<PartEmitter> vector_emitter(const Job& job, const VectorOp& op) {
  return std::make_unique<VectorEmitter>(job, op);
}

std::unique_ptr<PartEmitter> floor_emitter(const Job& job, FloatFloor type) {
  return std::make_unique<FloorEmitter>(job, type);
}

std::unique_ptr<PartEmitter> transpose_emitter(const Job& job) {
  return std::make_unique<TransposeEmitter>(job);
}

}  // namespace systile::kernels
