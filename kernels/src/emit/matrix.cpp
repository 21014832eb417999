// Pixels are the outer loop, so that the next layer can start on the first rows while the last are computed.
// Within a tile of pixels come the groups of outputs, and within those the passes and the pieces of each sum.

#include "emit/operands.h"
#include "emit/operations.h"
#include "emit/parameters.h"
#include "emit/passes.h"

namespace systile::kernels {
namespace {

/// The part of a window that one piece of the sum reads.
isa::Window narrowed(isa::Window window, const Piece& piece) {
  const int64_t dx = piece.taps_x.begin * window.tap_x_step + piece.channels.begin;
  window.address += piece.taps_y.begin * window.tap_y_step + dx;
  if (window.padded) {
    window.x += dx;
    window.y += piece.taps_y.begin * window.dilation_y;
  }
  window.taps_y = piece.taps_y.size();
  window.taps_x = piece.taps_x.size();
  window.channels = piece.channels.size();
  return window;
}

class MatrixEmitter {
 public:
  MatrixEmitter(const Job& job, const MatrixOp& op, int64_t first_output)
      : machine_(job.machine),
        problem_(job.problem),
        plan_(job.plan),
        op_(op),
        columns_(machine_.architecture.columns),
        groups_(ceil_div(problem_.outputs(), columns_)),
        operands_(machine_, problem_, plan_, job.site),
        passes_(passes_of(machine_, op, problem_, first_output, job.site)),
        epilogue_(begin_epilogue(machine_, op.epilogue)),
        parameters_(machine_, lane_values(first_output), plan_.keeps_parameters) {
    if (plan_.keeps_weights)
      kept_weights_ = machine_.chip.weights.take(problem_.passes * problem_.depth() * groups_);
  }

  void run() {
    for_each_tile(problem_, plan_, [&](const Box& pixels) {
      tile_window_.reset();
      next_kept_weights_ = kept_weights_;
      for_each_step({0, groups_}, plan_.groups, [&](Interval groups) {
        const int64_t bank = machine_.chip.next_accumulator_bank;
        machine_.chip.next_accumulator_bank ^= 1;
        accumulate(pixels, groups, bank);
        drain(pixels, groups, bank);
      });
      weights_on_chip_ = plan_.keeps_weights;
    });
    operands_.finish();
  }

 private:
  LaneValues lane_values(int64_t first_output) const {
    LaneValues values{op_.epilogue, problem_.taps};
    if (op_.residual) values.weights = op_.residual->weight;
    values.first_channel = first_output;
    values.channels = values.lanes = problem_.outputs();
    values.extra_bias = [this](int64_t output) { return zero_point_bias(op_, output); };
    return values;
  }

  template <typename Visit>
  void for_each_piece(Visit visit) const {
    const Piece whole = whole_sum(problem_, plan_.folds);
    for_each_step(whole.taps_y, plan_.piece.taps_y.size(), [&](Interval y) {
      for_each_step(whole.taps_x, plan_.piece.taps_x.size(), [&](Interval x) {
        for_each_step(whole.channels, plan_.piece.channels.size(), [&](Interval channels) {
          visit(Piece{y, x, channels});
        });
      });
    });
  }

  /// Returns the first row.
  int64_t load_weights(const Pass& pass, Interval groups, Interval products) {
    const int64_t rows = groups.size() * products.size();
    const int64_t row = plan_.keeps_weights ? next_kept_weights_ : machine_.chip.weights.take(rows);
    next_kept_weights_ += rows;
    if (weights_on_chip_) return row;
    const int64_t length = products.size() * columns_;
    isa::Transfer transfer{pass.offset + groups.begin * pass.group_step + products.begin * columns_,
                           row * columns_, length};
    if (length == pass.group_step) {
      transfer.length *= groups.size();
    } else if (groups.size() > 1) {
      transfer.rows = groups.size();
      transfer.dram_row_step = pass.group_step;
      transfer.chip_row_step = length;
    }
    machine_.queue.push(isa::Load{pass.buffer, isa::ChipMemory::Weights, transfer});
    return row;
  }

  isa::Window input_window(Box pixels, const Piece& piece) {
    if (plan_.staging == Staging::Piece) {
      Geometry g = problem_.geometry;
      g.kernel_height = piece.taps_y.size();
      g.kernel_width = piece.taps_x.size();
      g.pad_top -= piece.taps_y.begin * g.dilation_y;
      g.pad_left -= piece.taps_x.begin * g.dilation_x;
      pixels.channels = piece.channels;
      return operands_.input_window(pixels, g);
    }
    pixels.channels = {0, problem_.input.channels};
    if (!tile_window_) tile_window_ = operands_.input_window(pixels, problem_.geometry);
    return narrowed(*tile_window_, piece);
  }

  void accumulate(const Box& pixels, Interval groups, int64_t bank) {
    isa::Matrix matrix{.groups = groups.size(), .accumulator_bank = bank, .window = {}};
    for (const Pass& pass : passes_) {
      Interval products;
      for_each_piece([&](const Piece& piece) {
        products = Interval::sized(products.end, piece.size());
        matrix.weight_row = load_weights(pass, groups, products);
        matrix.pad_value = pass.constant_input.value_or(op_.input_zero);
        // A window of no height is all padding.
        const isa::Window blank{
            .channels = piece.size(), .columns = pixels.x.size(), .rows = pixels.y.size(), .padded = true};
        matrix.window = pass.constant_input ? blank : input_window(pixels, piece);
        machine_.queue.push(matrix);
        matrix.accumulate = true;
      });
    }
  }

  void drain(Box tile, Interval groups, int64_t bank) {
    tile.channels = {groups.begin * columns_, std::min(groups.end * columns_, problem_.outputs())};
    isa::Vector vector = epilogue_;
    vector.use_accumulators = true;
    vector.accumulator_bank = bank;
    vector.parameter_row = parameters_.load(groups);
    const Operands::Sides sides = operands_.open(tile);
    vector.output = stream_of(sides.output);
    vector.window = {tile.channels.size(), tile.x.size(), tile.y.size()};
    if (op_.residual) {
      vector.taps = problem_.taps;
      vector.window = window_of(sides.side);
      vector.input_zero = op_.residual->zero;
      vector.weight = op_.residual->weight.front();
    }
    if (op_.epilogue.raw) {
      drain_raw(vector, sides.output.channels);
    } else {
      machine_.queue.push(vector);
    }
    operands_.close(tile, sides);
  }

  /// One instruction writes as many bytes of sums as the lanes hold elements.
  void drain_raw(const isa::Vector& whole, int64_t elements) {
    for_each_step({0, elements}, columns_, [&](Interval run) {
      const int64_t group = run.begin / columns_ / problem_.output_width;
      isa::Vector vector = whole;
      vector.raw_part = run.begin / columns_ % problem_.output_width;
      vector.accumulator_row = group * whole.window.positions();
      vector.parameter_row += group * parameters_.rows_per_group();
      vector.output.address += run.begin;
      vector.window.channels = run.size();
      machine_.queue.push(vector);
    });
  }

  Machine& machine_;
  const Problem& problem_;
  const Plan& plan_;
  const MatrixOp& op_;
  int64_t columns_;
  int64_t groups_;
  Operands operands_;
  std::vector<Pass> passes_;
  isa::Vector epilogue_;
  ParameterFeed parameters_;

  std::optional<isa::Window> tile_window_;
  int64_t kept_weights_ = 0;
  int64_t next_kept_weights_ = 0;
  bool weights_on_chip_ = false;
};

}  // namespace

void emit_matrix(const Job& job, const MatrixOp& op, int64_t first_output) {
  MatrixEmitter(job, op, first_output).run();
}

}  // namespace systile::kernels
