// Within a tile come the passes, then the pieces of each sum, and then the images that share each piece.

#include <systile/isa/arithmetic.h>

#include "emit/operands.h"
#include "emit/operations.h"
#include "emit/packing.h"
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

class MatrixEmitter final : public PartEmitter {
 public:
  MatrixEmitter(const Job& job, const MatrixOp& op, int64_t first_output)
      : PartEmitter(job),
        op_(op),
        epilogue_(in_levels(op.epilogue, op.output)),
        columns_(machine_.architecture.columns),
        passes_(choose_passes(first_output, job.context)),
        table_(machine_, epilogue_),
        parameters_(machine_, lane_values(first_output), plan_.keeps_parameters) {
    if (plan_.keeps_weights) keep_weights(first_output);
  }

  void emit(const Box& tile) override {
    if (tile.channels.begin == 0) tile_windows_.clear();
    const int64_t bank = machine_.chip.next_accumulator_bank;
    machine_.chip.next_accumulator_bank ^= 1;
    table_.load();
    accumulate(tile, bank);
    const int64_t parameter_row = parameters_.load(groups_of(tile));
    for (int64_t image = tile.images.begin; image < tile.images.end; ++image)
      drain(tile.image(image), bank, first_row(tile, image), parameter_row);
  }

 private:
  /// Only a wide product is packed, since that already needs version 2 of the instruction set.
  std::vector<Pass> choose_passes(int64_t first_output, const TilingContext& context) {
    const auto* weights = std::get_if<ConstantWeights>(&op_.weights);
    const bool may_pack = weights != nullptr && op_.input.plane != 0 && !plan_.keeps_weights &&
                          problem_.passes == 1 && op_.groups == 1 && op_.geometry.taps() == 1;
    std::optional<ConstantBlock> packed =
        may_pack ? packed_weights(*weights, problem_.depth(), machine_.architecture) : std::nullopt;
    if (!packed) return passes_of(machine_, op_, problem_, first_output, context);
    is_packed_ = true;
    const int64_t offset =
        machine_.constants.add(std::ssize(packed->elements), [&] { return std::move(*packed); });
    return {{isa::DramBuffer::Constants, offset, weight_rows(problem_.depth()) * columns_}};
  }

  int64_t weight_rows(int64_t products) const {
    return is_packed_ ? isa::packed_rows(products, machine_.architecture.rows) : products;
  }

  void keep_weights(int64_t first_output) {
    Ring& ring = machine_.chip.weights;
    const int64_t rows = problem_.passes * problem_.depth() * ceil_div(problem_.outputs(), columns_);
    const auto* weights = std::get_if<ConstantWeights>(&op_.weights);
    if (weights == nullptr) {
      kept_ = &computed_weights_.emplace(ring, rows);
      return;
    }
    const Piece& piece = plan_.piece;
    const ChipState::WeightsKey key{
        weights->values().data(),
        {first_output, problem_.outputs(), problem_.input.channels, op_.groups, op_.geometry.kernel_height,
         op_.geometry.kernel_width, plan_.groups, plan_.folds, piece.taps_y.size(), piece.taps_x.size(),
         piece.channels.size()}};
    auto& resident = machine_.chip.resident_weights;
    if (!resident.contains(key)) resident.emplace(key, std::pair(*weights, ResidentBlock(ring, rows)));
    kept_ = &resident.at(key).second;
  }

  /// Of the accumulators.
  int64_t first_row(const Box& tile, int64_t image) const {
    return (image - tile.images.begin) * groups_of(tile).size() * tile.y.size() * tile.x.size();
  }

  LaneValues lane_values(int64_t first_output) const {
    LaneValues values{epilogue_, problem_.taps};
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

  void load_weights(const Pass& pass, Interval groups, Interval products, int64_t row) {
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
    const auto image = static_cast<size_t>(pixels.images.begin % plan_.images);
    if (image == tile_windows_.size()) {
      const isa::Window window = operands_.input_window(pixels, problem_.geometry);
      tile_windows_.emplace_back(window, operands_.input_plane());
    }
    return narrowed(tile_windows_[image].first, piece);
  }

  /// Of the window that was last asked for.
  int64_t plane_of(int64_t image) const {
    return plan_.staging == Staging::Piece ? operands_.input_plane()
                                           : tile_windows_[image % plan_.images].second;
  }

  void accumulate(const Box& tile, int64_t bank) {
    const Interval groups = groups_of(tile);
    Ring& ring = machine_.chip.weights;
    const bool loads = kept_ == nullptr || kept_->claim(ring, groups.begin);
    int64_t kept_rows = groups.begin * problem_.passes * problem_.depth();
    isa::Matrix matrix{.groups = groups.size(), .accumulator_bank = bank, .window = {}};
    matrix.packed = is_packed_;
    for (const Pass& pass : passes_) {
      Interval products;
      for_each_piece([&](const Piece& piece) {
        products = Interval::sized(products.end, weight_rows(piece.size()));
        const int64_t rows = groups.size() * products.size();
        matrix.weight_row = kept_ != nullptr ? kept_->address() + kept_rows : ring.take(rows);
        kept_rows += rows;
        if (loads) load_weights(pass, groups, products, matrix.weight_row);
        matrix.pad_value = pass.constant_input.value_or(op_.input_zero);
        // A window of no height is all padding.
        const isa::Window blank{
            .channels = piece.size(), .columns = tile.x.size(), .rows = tile.y.size(), .padded = true};
        for (int64_t image = tile.images.begin; image < tile.images.end; ++image) {
          matrix.accumulator_row = first_row(tile, image);
          matrix.window = pass.constant_input ? blank : input_window(tile.image(image), piece);
          matrix.wide = !pass.constant_input && op_.input.plane != 0;
          matrix.plane_step = matrix.wide ? plane_of(image) : 0;
          machine_.queue.push(matrix);
        }
        matrix.accumulate = true;
      });
    }
  }

  void drain(const Box& tile, int64_t bank, int64_t accumulator_row, int64_t parameter_row) {
    isa::Vector vector = instruction_for(epilogue_);
    vector.use_accumulators = true;
    vector.accumulator_bank = bank;
    vector.accumulator_row = accumulator_row;
    vector.parameter_row = parameter_row;
    const Operands::Sides sides = operands_.open(tile);
    write_pixels(vector, sides.output);
    vector.window = {tile.channels.size(), tile.x.size(), tile.y.size()};
    if (op_.residual) {
      vector.taps = problem_.taps;
      read_pixels(vector, sides.side, op_.residual->zero);
      vector.weight = op_.residual->weight.front();
    }
    if (op_.epilogue.raw) {
      drain_raw(vector, sides.output.channels);
    } else {
      machine_.queue.push(vector);
      clear_second_plane(machine_, vector, sides.output);
    }
    operands_.close(tile, sides);
  }

  /// One instruction writes as many bytes of sums as the lanes hold elements.
  void drain_raw(const isa::Vector& whole, int64_t elements) {
    for_each_step({0, elements}, columns_, [&](Interval run) {
      const int64_t group = run.begin / columns_ / problem_.output_width;
      isa::Vector vector = whole;
      vector.raw_part = run.begin / columns_ % problem_.output_width;
      vector.accumulator_row += group * whole.window.positions();
      vector.parameter_row += group * parameters_.rows_per_group();
      vector.output.address += run.begin;
      vector.window.channels = run.size();
      machine_.queue.push(vector);
    });
  }

  const MatrixOp& op_;
  Epilogue epilogue_;
  int64_t columns_;
  bool is_packed_ = false;
  std::vector<Pass> passes_;
  TableFeed table_;
  ParameterFeed parameters_;

  /// For each image of the current pixels, with its plane.
  std::vector<std::pair<isa::Window, int64_t>> tile_windows_;
  std::optional<ResidentBlock> computed_weights_;
  ResidentBlock* kept_ = nullptr;
};

}  // namespace

std::unique_ptr<PartEmitter> matrix_emitter(const Job& job, const MatrixOp& op, int64_t first_output) {
  return std::make_unique<MatrixEmitter>(job, op, first_output);
}

}  // namespace systile::kernels
