#include <systile/driver/selftest_programs.h>

#include <systile/isa/arithmetic.h>
#include <systile/isa/queue.h>

#include <bit>
#include <random>

namespace systile::driver {
namespace {

using isa::ChipMemory;
using isa::Reduction;
using isa::ResultMode;
using isa::Statistic;
using isa::TapMode;

/// Inputs fill the first half of the smallest activation memory, and results the second.
constexpr int64_t kHalf = 512;
constexpr int64_t kPositions = 8;
constexpr int64_t kPlaneStep = 203;

/// Eight positions of four taps, at steps that nothing is aligned to.
isa::Window window_of(int64_t channels) {
  return {.channels = channels,
          .columns = 4,
          .rows = 2,
          .address = 3,
          .column_step = 7,
          .row_step = 61,
          .taps_x = 2,
          .taps_y = 2,
          .tap_x_step = 5,
          .tap_y_step = 129};
}

class Builder {
 public:
  explicit Builder(const Architecture& architecture)
      : a_(architecture), lane_(isa::lane_format(a_.format)), queue_(a_) {}

  const Architecture& architecture() const { return a_; }
  const isa::LaneFormat& lane() const { return lane_; }
  void push(const isa::Action& action) { queue_.push(action); }

  /// Fills `length` elements of a memory with random ones.
  void load_random(ChipMemory memory, int64_t address, int64_t length) {
    const int64_t offset = next_offset();
    for (int64_t i = 0; i < length; ++i) append(random());
    push(isa::Load{isa::DramBuffer::Constants, memory, {offset, address, length}});
  }

  /// Adds part of the activation memory to the results, at an odd offset.
  void keep(int64_t address, int64_t length) {
    const int64_t offset = kept_ | 1;
    push(isa::Store{{offset, address, length}});
    kept_ = offset + length;
  }

  /// An instruction over one group of lanes, whose levels span the element's range.
  isa::Vector vector(TapMode taps, ResultMode result = ResultMode::Level) const {
    return {.taps = taps,
            .result = result,
            .count_low = true,
            .count_high = true,
            .low = a_.element_min(),
            .high = a_.element_max(),
            .input_zero = -3,
            .weight = 3,
            .output = {kHalf, a_.columns, 4 * a_.columns},
            .window = window_of(a_.columns),
            .second = {11, 9, 100}};
  }

  /// The same with wide operands, over half the positions so that both planes fit.
  isa::Vector wide_vector(TapMode taps, ResultMode result = ResultMode::Level) const {
    isa::Vector v = vector(taps, result);
    v.low = INT16_MIN;
    v.high = INT16_MAX;
    v.weight = 99;
    v.window.rows = 1;
    v.wide_input = taps != TapMode::None;
    v.wide_output = true;
    v.output_plane_step = v.window.positions() * a_.columns;
    v.input_plane_step = v.second_plane_step = kPlaneStep;
    return v;
  }

  /// Gives each lane a bias of its own, and a scale a little under 2^-`shift`; then keeps the results.
  void run_scaled(const isa::Vector& vector, int64_t shift) {
    const int64_t offset = next_offset();
    if (vector.taps == TapMode::Lane) append_lanes(lane_.weight_rows, [&] { return random() % 15 - 7; });
    append_lanes(lane_.bias_rows, [&] { return random() % 64 - 32; });
    append_lanes(lane_.scale_rows, [&] { return isa::Scale{65536 - random() % 16384, 16 + shift}.word(); });
    if (vector.taps == TapMode::Depthwise) {
      for (int64_t tap = 0; tap < vector.window.taps(); ++tap) append_lanes(1, [&] { return random(); });
    }
    load_parameters_from(offset);
    push(vector);
    keep(kHalf, kPositions * a_.columns);
  }

  /// With no bias and a scale of one, so that elements pass as they are.
  void run_unscaled(isa::Vector vector, int64_t results) {
    const int64_t offset = next_offset();
    append_lanes(lane_.bias_rows, [] { return 0; });
    append_lanes(lane_.scale_rows, [] { return isa::Scale{}.word(); });
    load_parameters_from(offset);
    vector.input_zero = 0;
    vector.weight = 1;
    push(vector);
    keep(kHalf, results);
  }

  BuiltInProgram finish(std::string name) {
    return {std::move(name), isa::encode(queue_.take()), std::move(constants_), kept_ * a_.element_bytes()};
  }

 private:
  int64_t random() { return static_cast<int64_t>(random_()); }
  int64_t elements() const { return std::ssize(constants_) / a_.element_bytes(); }

  void append(int64_t element) {
    for (int64_t i = 0; i < a_.element_bytes(); ++i)
      constants_.push_back(static_cast<std::byte>(element >> 8 * i));
  }

  int64_t next_offset() {
    constants_.resize(round_up(elements(), a_.columns) * a_.element_bytes());
    return elements();
  }

  template <typename Value>
  void append_lanes(int64_t rows, const Value& value) {
    std::vector<int64_t> lanes(a_.columns);
    std::generate(lanes.begin(), lanes.end(), value);
    for (int64_t row = 0; row < rows; ++row) {
      for (const int64_t lane : lanes) append(lane >> row * a_.element_bits());
    }
  }

  void load_parameters_from(int64_t offset) {
    push(isa::Load{isa::DramBuffer::Constants, ChipMemory::Parameters, {offset, 0, elements() - offset}});
  }

  const Architecture& a_;
  isa::LaneFormat lane_;
  isa::InstructionQueue queue_;
  std::mt19937 random_;
  std::vector<std::byte> constants_;
  int64_t kept_ = 0;
};

void activation_memory(Builder& b) {
  const int64_t elements = b.architecture().activation_elements();
  b.load_random(ChipMemory::Activations, 0, elements);
  b.keep(0, elements);
}

void strided_transfers(Builder& b) {
  b.load_random(ChipMemory::Activations, 0, 2 * kHalf);
  b.keep(0, 2 * kHalf);
  b.push(isa::Load{.transfer = {.dram_offset = 6,
                                .chip_address = 9,
                                .length = 13,
                                .rows = 7,
                                .dram_row_step = 31,
                                .chip_row_step = 17,
                                .planes = 3,
                                .dram_plane_step = 301,
                                .chip_plane_step = 150}});
  b.keep(0, kHalf);
}

/// One sum over every row of the weight memory, in each bank of accumulators.
void matrix_products(Builder& b) {
  const Architecture& a = b.architecture();
  b.load_random(ChipMemory::Activations, 0, kHalf);
  b.load_random(ChipMemory::Weights, 0, a.weight_rows * a.columns);
  for (const int64_t bank : {0, 1}) {
    isa::Matrix matrix{.accumulator_bank = bank,
                       .accumulator_row = bank * (a.accumulator_rows - kPositions),
                       .window = window_of(a.rows)};
    for (; matrix.weight_row < a.weight_rows; matrix.weight_row += matrix.window.taps() * a.rows) {
      matrix.window.address = (matrix.window.address + 37) % 200;
      b.push(matrix);
      matrix.accumulate = true;
    }
    isa::Vector drain = b.vector(TapMode::None);
    drain.use_accumulators = true;
    drain.accumulator_bank = bank;
    drain.accumulator_row = matrix.accumulator_row;
    b.run_scaled(drain, a.element_bits() + std::bit_width(static_cast<uint64_t>(a.weight_rows)) / 2);
    drain.result = ResultMode::Raw;
    for (; drain.raw_part < 32 / a.element_bits(); ++drain.raw_part) b.run_scaled(drain, 0);
  }
}

void windows(Builder& b) {
  const int64_t bits = b.architecture().element_bits();
  b.load_random(ChipMemory::Activations, 0, kHalf);
  b.run_scaled(b.vector(TapMode::Max), 2);
  b.run_scaled(b.vector(TapMode::Lane), 4);
  b.run_scaled(b.vector(TapMode::Depthwise), bits);

  isa::Vector sum = b.vector(TapMode::Scalar);
  sum.use_second = true;
  sum.second_weight = -5;
  sum.window.padded = true;
  sum.window.x = sum.window.y = -1;
  sum.window.width = b.architecture().columns + 12;
  sum.window.height = 2;
  sum.window.stride_y = sum.window.dilation_y = 1;
  b.run_scaled(sum, 3);

  isa::Vector product = b.vector(TapMode::Product);
  product.use_second = true;
  b.run_scaled(product, bits);
}

void lookup_table(Builder& b) {
  const int64_t entries = b.lane().table_entries;
  b.load_random(ChipMemory::Activations, 0, kHalf);
  b.load_random(ChipMemory::Parameters, 0,
                entries * b.lane().table_entry_bytes / b.architecture().element_bytes());
  b.push(isa::Table{.entries = entries});
  b.run_scaled(b.vector(TapMode::Scalar, ResultMode::Table), 3);
}

void floors_and_transposes(Builder& b) {
  const Architecture& a = b.architecture();
  b.load_random(ChipMemory::Activations, 0, kHalf);
  for (const ResultMode mode : {ResultMode::FloorFloat, ResultMode::FloorHalf}) {
    isa::Vector floor = b.vector(TapMode::Scalar, mode);
    const int64_t lanes = a.floor_lanes();
    floor.window = {.channels = lanes, .columns = kHalf / lanes, .column_step = lanes};
    floor.output = {kHalf, lanes};
    b.run_unscaled(floor, kHalf);
  }
  isa::Vector transpose = b.vector(TapMode::Scalar, ResultMode::Transpose);
  const int64_t side = a.transpose_lanes();
  transpose.window = {.channels = side, .taps_x = side, .tap_x_step = side + 1};
  transpose.transpose_step = side;
  b.run_unscaled(transpose, side * side);
}

/// Runs a product into the first accumulators, and keeps its sums as wide elements.
void run_product(Builder& b, isa::Matrix matrix) {
  matrix.window.rows = 1;
  b.push(matrix);
  isa::Vector drain = b.wide_vector(TapMode::None);
  drain.use_accumulators = true;
  b.run_scaled(drain, 2);
}

void wide_elements(Builder& b) {
  const Architecture& a = b.architecture();
  b.load_random(ChipMemory::Activations, 0, kHalf);
  const isa::Matrix matrix{.window = window_of(a.rows), .wide = true, .plane_step = kPlaneStep};
  b.load_random(ChipMemory::Weights, 0, matrix.window.taps() * a.rows * a.columns);
  run_product(b, matrix);

  isa::Vector sum = b.wide_vector(TapMode::Scalar);
  sum.use_second = sum.wide_second = true;
  sum.second_weight = -77;
  b.run_scaled(sum, 0);

  b.load_random(ChipMemory::Parameters, 0, b.lane().table_entries);
  b.push(isa::Table{.entries = b.lane().table_entries});
  isa::Vector look_up = b.wide_vector(TapMode::Max, ResultMode::Table);
  look_up.table_shift = 6;
  b.run_scaled(look_up, 0);
}

/// The passes of a normalisation and then of a softmax. Each shows what the one before it kept.
void row_statistics(Builder& b) {
  b.load_random(ChipMemory::Activations, 0, kHalf);
  isa::Vector pass = b.wide_vector(TapMode::Scalar);
  pass.window.taps_x = pass.window.taps_y = 1;
  pass.statistic_row = isa::kStatisticRows - pass.window.positions();
  pass.gain = 100'000;
  const auto run = [&](TapMode taps, Reduction reduces, Statistic keeps, int64_t shift) {
    pass.taps = taps;
    pass.reduces = reduces;
    pass.keeps = keeps;
    b.run_scaled(pass, shift);
  };
  pass.weight = (256 << isa::kMeanShift) / b.architecture().columns;
  run(TapMode::Scalar, Reduction::Totals, Statistic::Mean, 12);
  pass.uses_offset = isa::OffsetUse::Input;
  run(TapMode::Square, Reduction::Totals, Statistic::ReciprocalRoot, 10);
  pass.uses_scale = true;
  run(TapMode::Lane, Reduction::None, Statistic::Offset, 0);

  pass.weight = 99;
  pass.uses_scale = false;
  pass.uses_offset = isa::OffsetUse::None;
  run(TapMode::Scalar, Reduction::Largest, Statistic::Offset, 0);
  pass.uses_offset = isa::OffsetUse::Output;
  pass.low = 500;  // So that the sum is positive.
  run(TapMode::Square, Reduction::Elements, Statistic::Reciprocal, 9);
  pass.low = INT16_MIN;
  pass.uses_scale = true;
  run(TapMode::Scalar, Reduction::None, Statistic::Offset, 0);
}

void packed_and_written_weights(Builder& b) {
  const Architecture& a = b.architecture();
  b.load_random(ChipMemory::Activations, 0, kHalf);
  const isa::Matrix packed{.window = window_of(a.rows), .packed = true};
  b.load_random(ChipMemory::Weights, 0, isa::weight_rows_read(packed, a.rows).size() * a.columns);
  run_product(b, packed);

  const int64_t first_row = a.weight_rows - kPositions;
  isa::Vector weights = b.vector(TapMode::Scalar, ResultMode::Weights);
  weights.output.address = first_row * a.columns;
  b.run_scaled(weights, 3);
  run_product(b, {.weight_row = first_row, .window = window_of(2)});
}

}  // namespace

std::vector<BuiltInProgram> selftest_programs(const Architecture& architecture) {
  std::vector<BuiltInProgram> programs;
  const auto add = [&](const char* name, void (*write)(Builder&)) {
    Builder builder(architecture);
    write(builder);
    programs.push_back(builder.finish(name));
  };
  add("activation memory", activation_memory);
  add("strided transfers", strided_transfers);
  add("matrix products", matrix_products);
  add("windows", windows);
  add("lookup table", lookup_table);
  add("floor and transpose", floors_and_transposes);
  if (architecture.format == NumberFormat::Int8) {
    add("wide elements", wide_elements);
    add("row statistics", row_statistics);
    add("packed and written weights", packed_and_written_weights);
  }
  return programs;
}

}  // namespace systile::driver
