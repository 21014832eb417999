// A tile is two halves, one in each bank of accumulators: while the lanes turn one half's scores into
// exponentials, the array works on the other. The division by their sum comes last, since probabilities over
// a long row would round to zero.

#include <systile/isa/arithmetic.h>

#include <cmath>

#include "emit/operations.h"
#include "emit/statistics.h"

namespace systile::kernels {
namespace {

/// A tile of fewer queries than twice this is not worth dividing.
constexpr int64_t kLeastHalf = 16;
constexpr double kLargestWeight = (1 << 23) - 1;

struct Half {
  Box box;
  int64_t bank = 0;
  ImageView exponentials;
};

class AttentionEmitter final : public PartEmitter {
 public:
  AttentionEmitter(const Job& job, const AttentionOp& op)
      : PartEmitter(job),
        op_(op),
        context_(job.context),
        columns_(machine_.architecture.columns),
        epilogue_(in_levels(op.epilogue, op.output)),
        exponentials_(machine_, exponentials_for(op)),
        plain_parameters_(machine_, Epilogue{}) {
    // As one block, so that neither can push the other out.
    const int64_t both = rows_of(op.keys) + rows_of(op.values);
    if (both <= machine_.architecture.weight_rows) kept_.emplace(machine_.chip.weights, both);
    const int64_t staged =
        problem_.head.stages_weights ? 2 * head_piece_rows(machine_.architecture) * columns_ : 0;
    staged_weights_ = Ring({plan_.kept_region.end - staged, plan_.kept_region.end});
  }

  void emit(const Box& tile) override {
    const ImageView queries = operands_.input({tile.y, tile.x, {0, op_.input.channels}});
    const std::optional<ImageView> mask = fetch_mask(tile);
    const Operands::Sides sides = operands_.open(tile);
    const std::vector<Half> halves = halves_of(tile);

    multiply(op_.keys, 0, halves, [&](const Half& half) { return part_of(queries, half); });
    if (kept_)
      for_each_piece(op_.values, [&](const Part& part) { place(op_.values, rows_of(op_.keys), part); });
    for (const Half& half : halves) weigh(half, mask);
    multiply(op_.values, rows_of(op_.keys), halves, [](const Half& half) { return half.exponentials; });
    for (const Half& half : halves) drain(half, part_of(sides.output, half));
    operands_.close(tile, sides);
  }

 private:
  /// Some groups of lanes and rows of a factor, which are the `index`-th piece and begin `first_row` into it.
  struct Part {
    Interval channels;
    Interval rows;
    int64_t index = 0;
    int64_t first_row = 0;
  };

  static Exponentials::Spec exponentials_for(const AttentionOp& op) {
    const int64_t keys = op.keys.channels;
    // A weighted sum of values must fit the requantising multiplier.
    const auto peak = static_cast<double>(std::min<int64_t>(INT8_MAX, (1 << 24) / (129 * keys)));
    return {op.step, 128.5 * 128 * static_cast<double>(op.input.channels), 0, keys, op.has_wide_weights,
            peak};
  }

  int64_t rows_of(const ImageView& factor) const {
    return factor.width * ceil_div(factor.channels, columns_);
  }
  static ImageView part_of(const ImageView& view, const Half& half) {
    return slice(view, {half.box.y, half.box.x, {0, view.channels}});
  }
  static int64_t statistic_row(const Half& half) { return half.bank * isa::kStatisticRows / 2; }

  std::vector<Half> halves_of(const Box& tile) {
    const int64_t width = tile.x.size();
    const int64_t most = most_queries(problem_, machine_.architecture);
    const bool divides = tile.y.size() * width > std::min(most, 2 * kLeastHalf - 1);
    std::vector<Half> halves;
    int64_t address = plan_.kept_region.begin;
    for_each_step({0, width}, divides ? ceil_div(width, 2) : width, [&](Interval x) {
      ImageView exponentials = ImageView::dense(0, tile.y.size(), x.size(), op_.keys.channels);
      exponentials.offset = address;
      exponentials.plane = op_.has_wide_weights ? exponentials.size() : 0;
      address += exponentials.size() * exponentials.planes();
      halves.push_back({{{0, tile.y.size()}, x, {}}, machine_.chip.next_accumulator_bank, exponentials});
      machine_.chip.next_accumulator_bank ^= 1;
    });
    return halves;
  }

  std::optional<ImageView> fetch_mask(const Box& tile) {
    if (!op_.mask) return std::nullopt;
    const ImageView part = slice(op_.mask->view, {tile.y, tile.x, {0, op_.keys.channels}});
    if (!problem_.head.stages_mask) return operands_.located(part);
    const ImageView chip =
        staged(part, plan_.kept_region.begin + plan_.pixels() * problem_.head.keys * problem_.head.planes);
    operands_.load(part, chip);
    return chip;
  }

  template <typename Visit>
  void for_each_piece(const ImageView& factor, Visit visit) const {
    const int64_t most = head_piece_rows(machine_.architecture);
    const int64_t depth = std::min(factor.width, most);
    Part part{.channels = {}, .rows = {}, .index = &factor == &op_.keys ? 0 : 1};
    for_each_step({0, factor.channels}, most / depth * columns_, [&](Interval channels) {
      for_each_step({0, factor.width}, depth, [&](Interval rows) {
        part.channels = channels;
        part.rows = rows;
        visit(part);
        part.index += 2;
        part.first_row += rows.size() * ceil_div(channels.size(), columns_);
      });
    });
  }

  /// Brings a piece into the weight memory, unless it is there, and gives its first row.
  int64_t place(const ImageView& factor, int64_t base, const Part& part) {
    Ring& ring = machine_.chip.weights;
    const int64_t depth = part.rows.size();
    const int64_t groups = ceil_div(part.channels.size(), columns_);
    const bool is_needed = !kept_ || kept_->claim(ring, part.index);
    const int64_t row = kept_ ? kept_->address() + base + part.first_row : ring.take(depth * groups);
    if (!is_needed) return row;

    const ImageView piece = slice(factor, {{0, 1}, part.rows, part.channels});
    ImageView source = operands_.located(piece);
    const Space space = context_.placements[piece.buffer].space;
    if (space != Space::Chip && (source.offset | source.pixel_pitch | source.channels) % columns_ == 0) {
      const bool is_one_run = source.pixel_pitch == columns_ && groups == 1;
      machine_.queue.push(isa::Load{
          space == Space::Constants ? isa::DramBuffer::Constants : isa::DramBuffer::Variables,
          isa::ChipMemory::Weights,
          is_one_run ? isa::Transfer{source.offset, row * columns_, depth * columns_}
                     : isa::Transfer{source.offset, row * columns_, columns_, depth, source.pixel_pitch,
                                     columns_, groups, columns_, depth * columns_}});
      return row;
    }
    if (space != Space::Chip) {
      source = staged(piece, staged_weights_.take(staged_elements(piece)));
      operands_.load(piece, source);
    }
    const int64_t whole = source.channels / columns_;
    if (whole > 0) copy_to_weights(source, {0, whole}, columns_, row);
    if (whole < groups) copy_to_weights(source, {whole, groups}, source.channels % columns_, row);
    return row;
  }

  /// Each group is a row of the window, so that the lanes are set up once.
  void copy_to_weights(const ImageView& source, Interval groups, int64_t lanes, int64_t row) {
    const int64_t depth = source.width;
    isa::Vector copy;
    copy.taps = isa::TapMode::Scalar;
    copy.weight = 1;
    copy.result = isa::ResultMode::Weights;
    copy.low = INT8_MIN;
    copy.high = INT8_MAX;
    copy.window = {
        lanes,   depth, groups.size(), source.offset + groups.begin * columns_, stream_of(source).column_step,
        columns_};
    copy.output = {(row + groups.begin * depth) * columns_, columns_, depth * columns_};
    plain_parameters_.give_to(copy);
    machine_.queue.push(copy);
  }

  template <typename Input>
  void multiply(const ImageView& factor, int64_t base, std::span<const Half> halves, Input input_of) {
    const auto push = [&](const Half& half, const Part& part, int64_t row) {
      const ImageView input = input_of(half);
      isa::Matrix matrix{row,
                         ceil_div(part.channels.size(), columns_),
                         half.bank,
                         part.channels.begin / columns_ * input.height * input.width,
                         part.rows.begin > 0,
                         0,
                         window_of(slice(input, {{0, input.height}, {0, input.width}, part.rows}))};
      matrix.wide = input.plane != 0;
      matrix.plane_step = input.plane;
      machine_.queue.push(matrix);
    };
    // Pieces that stream serve both halves as they pass.
    if (!kept_) {
      return for_each_piece(factor, [&](const Part& part) {
        const int64_t row = place(factor, base, part);
        for (const Half& half : halves) push(half, part, row);
      });
    }
    for (const Half& half : halves)
      for_each_piece(factor, [&](const Part& part) { push(half, part, place(factor, base, part)); });
  }

  void weigh(const Half& half, const std::optional<ImageView>& mask) {
    isa::Vector scores;
    scores.use_accumulators = true;
    scores.accumulator_bank = half.bank;
    scores.statistic_row = statistic_row(half);
    scores.window = {op_.keys.channels, half.box.x.size(), half.box.y.size()};
    if (mask && op_.mask) {
      const double weight = op_.mask->step != 0
                                ? op_.mask->step / op_.step
                                : std::ceil(exponentials_.hiding_total() / (op_.mask->zero - INT8_MIN));
      scores.taps = isa::TapMode::Scalar;
      scores.weight = std::llround(std::min(weight, kLargestWeight / 2));
      read_pixels(scores, part_of(*mask, half), op_.mask->zero);
    }
    exponentials_.emit(scores, half.exponentials, epilogue_.scale.front());
  }

  void drain(const Half& half, const ImageView& output) {
    isa::Vector mean = instruction_for(epilogue_);
    mean.use_accumulators = mean.uses_scale = true;
    mean.accumulator_bank = half.bank;
    mean.statistic_row = statistic_row(half);
    mean.window = {output.channels, output.width, output.height};
    plain_parameters_.give_to(mean);
    if (op_.counted_reach != 0 && !mean.wide_output) {
      // The exponentials fill the table, so it cannot do the clamping.
      isa::Vector count = mean;
      count.result = isa::ResultMode::None;
      count.low = -op_.counted_reach;
      count.high = op_.counted_reach - 1;
      machine_.queue.push(count);
      mean.counts_far = true;
    }
    write_pixels(mean, output);
    machine_.queue.push(mean);
  }

  const AttentionOp& op_;
  const TilingContext& context_;
  int64_t columns_;
  Epilogue epilogue_;
  Exponentials exponentials_;
  SharedParameters plain_parameters_;
  std::optional<ResidentBlock> kept_;
  Ring staged_weights_;
};

}  // namespace

std::unique_ptr<PartEmitter> attention_emitter(const Job& job, const AttentionOp& op) {
  return std::make_unique<AttentionEmitter>(job, op);
}

}  // namespace systile::kernels
