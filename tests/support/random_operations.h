#pragma once

// Seeded operations of every kind, and their results in plain loops that use none of the product's code.

#include <systile/isa/architecture.h>
#include <systile/kernels/operations.h>

#include <cmath>
#include <random>

namespace systile::test {

/// The elements of each buffer.
using Buffers = std::vector<std::vector<int16_t>>;

class RandomOperations {
 public:
  RandomOperations(const Architecture& architecture, uint64_t seed)
      : architecture_(architecture), random_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool chance(int percent = 50) { return between(0, 99) < percent; }

  /// A view of a new buffer of random elements, sometimes with gaps around its pixels and rows.
  kernels::ImageView image(int64_t height, int64_t width, int64_t channels, bool may_repeat = false) {
    kernels::ImageView view{static_cast<int32_t>(buffers.size()), chance(70) ? 0 : between(1, 9), height,
                            width, channels};
    view.pixel_pitch = channels + (chance(75) ? 0 : between(1, 9));
    view.row_pitch = width * view.pixel_pitch + (chance(80) ? 0 : between(1, 9));
    if (may_repeat && chance(15)) view.pixel_pitch = 0;
    if (may_repeat && chance(15)) view.row_pitch = 0;
    buffers.push_back(elements(view.end(), architecture_.element_max()));
    return view;
  }

  kernels::ImageView image() {
    return image(between(1, 9), chance() ? 4 * between(1, 3) : between(1, 11), channel_count());
  }

  /// Reads `input`, and `side` too if that has the right size.
  kernels::Operation operation(const kernels::ImageView& input,
                               const std::optional<kernels::ImageView>& side = {}) {
    if (chance(10)) return kernels::TransposeOp{input, image(input.height, input.channels, input.width)};
    if (chance(55)) return matrix(input, side);
    return vector(input, side);
  }

  Buffers buffers;

 private:
  int64_t channel_count() { return chance(30) ? between(1, 4) : between(1, 5 * architecture_.columns / 2); }
  int32_t element() {
    return static_cast<int32_t>(between(architecture_.element_min(), architecture_.element_max()));
  }

  std::vector<int16_t> elements(int64_t count, int64_t most) {
    std::vector<int16_t> values(count);
    for (int16_t& value : values) value = static_cast<int16_t>(between(-most - 1, most));
    return values;
  }

  /// Returns the output's size along the axis.
  int64_t axis(int64_t input, int64_t& kernel, int64_t& stride, int64_t& dilation, int64_t& pad) {
    kernel = between(1, 3);
    stride = chance(65) ? 1 : between(2, 3);
    dilation = chance(75) ? 1 : between(2, 3);
    pad = chance(60) ? kernel / 2 * dilation : between(-1, 4);
    return std::max<int64_t>((input + 2 * pad - (kernel - 1) * dilation - 1) / stride + 1, 1);
  }

  std::pair<int64_t, int64_t> geometry(const kernels::ImageView& input, kernels::Geometry& g) {
    if (chance(35)) return {input.height, input.width};
    const int64_t height = axis(input.height, g.kernel_height, g.stride_y, g.dilation_y, g.pad_top);
    return {height, axis(input.width, g.kernel_width, g.stride_x, g.dilation_x, g.pad_left)};
  }

  kernels::ImageView side_for(const kernels::ImageView& output,
                              const std::optional<kernels::ImageView>& offered) {
    const bool fits = offered && offered->height == output.height && offered->width == output.width &&
                      offered->channels == output.channels;
    return fits ? *offered : image(output.height, output.width, output.channels, true);
  }

  /// Its scales are powers of two, so that the oracle is exact.
  kernels::Epilogue epilogue(int64_t channels, double typical_sum) {
    kernels::Epilogue result;
    const int shift =
        std::max(std::ilogb(typical_sum) + 3 - static_cast<int>(architecture_.element_bits()), 0);
    result.bias.resize(chance(80) ? channels : 1);
    result.scale.resize(chance(80) ? channels : 1);
    for (int64_t& bias : result.bias) bias = between(-1000, 1000) * static_cast<int64_t>(typical_sum) / 1000;
    for (double& scale : result.scale) scale = std::ldexp(1, -shift - static_cast<int>(between(0, 1)));
    result.zero = element() / 4;
    result.low = static_cast<int32_t>(chance(70) ? architecture_.element_min() : result.zero);
    result.high = static_cast<int32_t>(architecture_.element_max());
    if (chance(25)) add_table(result);
    return result;
  }

  /// In int16 it is straight between multiples of 128, as the hardware's is.
  void add_table(kernels::Epilogue& epilogue) {
    if (architecture_.format == NumberFormat::Int8) {
      epilogue.low = static_cast<int32_t>(between(-512, -100));
      epilogue.high = static_cast<int32_t>(between(100, 511));
      epilogue.table = elements(epilogue.high - epilogue.low + 1, architecture_.element_max());
      return;
    }
    epilogue.low = static_cast<int32_t>(between(-9000, -1));
    epilogue.high = static_cast<int32_t>(between(1, 9000));
    for (int32_t level = epilogue.low; level <= epilogue.high; ++level)
      epilogue.table.push_back(static_cast<int16_t>(level < 0 ? -level : 3 * level));
  }

  kernels::MatrixOp matrix(const kernels::ImageView& input, const std::optional<kernels::ImageView>& side) {
    kernels::MatrixOp op;
    op.input = input;
    op.input_zero = chance() ? element() : 0;
    const auto [height, width] = geometry(input, op.geometry);
    const int64_t groups = between(1, 6);
    if (input.channels % groups == 0 && chance()) op.groups = groups;
    const int64_t outputs = side && op.groups == 1 && chance()
                                ? side->channels
                                : op.groups * ((channel_count() - 1) / op.groups + 1);
    op.output = image(height, width, outputs);
    const int64_t depth = op.geometry.taps() * input.channels / op.groups;
    const int64_t most = chance(80) ? 127 : 255;
    op.weights = kernels::ConstantWeights(elements(outputs * depth, most));
    const auto reach = static_cast<double>(architecture_.element_max() * most);
    op.epilogue = epilogue(outputs, reach * std::sqrt(depth) / 2);
    if (chance()) {
      op.residual = {side_for(op.output, side), element(), std::vector<int32_t>(chance() ? outputs : 1)};
      for (int32_t& weight : op.residual->weight) weight = static_cast<int32_t>(between(-300, 300));
    }
    return op;
  }

  kernels::VectorOp vector(const kernels::ImageView& input, const std::optional<kernels::ImageView>& side) {
    using isa::TapMode;
    kernels::VectorOp op;
    op.input = input;
    op.input_zero = element();
    op.mode = std::array{TapMode::Scalar, TapMode::Lane, TapMode::Depthwise, TapMode::Max,
                         TapMode::Product}[between(0, 4)];
    const auto [height, width] = geometry(input, op.geometry);
    op.output = image(height, width, input.channels);
    const int64_t taps = op.geometry.taps();
    op.weights.resize(op.mode == TapMode::Depthwise ? input.channels * taps
                      : op.mode == TapMode::Lane    ? input.channels
                                                    : 1);
    for (int32_t& weight : op.weights)
      weight = static_cast<int32_t>(between(op.mode == TapMode::Max ? 32 : -128, 127));
    if (op.mode == TapMode::Product || chance(40)) {
      op.second = {side_for(op.output, side), element(), static_cast<int32_t>(between(-128, 127))};
    }
    const int64_t factor = op.mode == TapMode::Product ? architecture_.element_max() : 100;
    op.epilogue =
        epilogue(input.channels, static_cast<double>(architecture_.element_max() * factor) * std::sqrt(taps));
    return op;
  }

  const Architecture& architecture_;
  std::mt19937_64 random_;
};

class PlainLoops {
 public:
  PlainLoops(Buffers& buffers, int64_t element_bits) : buffers_(buffers), element_bits_(element_bits) {}

  void run(const kernels::Operation& operation) {
    const auto fill = [&](const auto& op) {
      for (y_ = 0; y_ < op.output.height; ++y_) {
        for (x_ = 0; x_ < op.output.width; ++x_) {
          for (c_ = 0; c_ < op.output.channels; ++c_) at(op.output, y_, x_, c_) = result(op);
        }
      }
    };
    if (const auto* matrix = std::get_if<kernels::MatrixOp>(&operation)) return fill(*matrix);
    if (const auto* vector = std::get_if<kernels::VectorOp>(&operation)) return fill(*vector);
    fill(std::get<kernels::TransposeOp>(operation));
  }

 private:
  int16_t& at(const kernels::ImageView& view, int64_t y, int64_t x, int64_t c) const {
    return buffers_.at(view.buffer).at(view.offset + y * view.row_pitch + x * view.pixel_pitch + c);
  }

  template <typename T>
  T own(const std::vector<T>& values) const {
    return values.at(values.size() == 1 ? 0 : c_);
  }

  template <typename Op>
  std::optional<int64_t> tap(const Op& op, int64_t index, int64_t channel) const {
    const kernels::Geometry& g = op.geometry;
    const int64_t y = y_ * g.stride_y - g.pad_top + index / g.kernel_width * g.dilation_y;
    const int64_t x = x_ * g.stride_x - g.pad_left + index % g.kernel_width * g.dilation_x;
    if (y < 0 || y >= op.input.height || x < 0 || x >= op.input.width) return std::nullopt;
    return at(op.input, y, x, channel) - op.input_zero;
  }

  int16_t finish(const kernels::Epilogue& epilogue, int64_t sum) const {
    const double real = static_cast<double>(sum + own(epilogue.bias)) * own(epilogue.scale);
    const int64_t level = std::clamp<int64_t>(std::llround(std::floor(real + 0.5)) + epilogue.zero,
                                              epilogue.low, epilogue.high);
    return epilogue.table.empty() ? static_cast<int16_t>(level) : epilogue.table.at(level - epilogue.low);
  }

  int16_t result(const kernels::TransposeOp& op) const { return at(op.input, y_, c_, x_); }

  int16_t result(const kernels::MatrixOp& op) const {
    const int64_t inputs = op.input.channels / op.groups;
    const int64_t taps = op.geometry.kernel_height * op.geometry.kernel_width;
    const int64_t first = c_ / (op.output.channels / op.groups) * inputs;
    const std::vector<int16_t>& weights = std::get<kernels::ConstantWeights>(op.weights).values();
    int64_t sum = op.residual ? int64_t{at(op.residual->view, y_, x_, c_) - op.residual->zero} *
                                    own(op.residual->weight)
                              : 0;
    for (int64_t k = 0; k < taps * inputs; ++k)
      sum += tap(op, k / inputs, first + k % inputs).value_or(0) * weights.at(c_ * taps * inputs + k);
    return finish(op.epilogue, sum);
  }

  int16_t result(const kernels::VectorOp& op) const {
    const int64_t taps = op.geometry.kernel_height * op.geometry.kernel_width;
    const int64_t second = op.second ? at(op.second->view, y_, x_, c_) - op.second->zero : 0;
    int64_t sum = op.second && op.mode != isa::TapMode::Product ? second * op.second->weight : 0;
    int64_t largest = -(int64_t{1} << element_bits_);
    for (int64_t index = 0; index < taps; ++index) {
      const std::optional<int64_t> value = tap(op, index, c_);
      if (!value) continue;
      largest = std::max(largest, *value);
      if (op.mode == isa::TapMode::Product) sum += *value * second;
      if (op.mode == isa::TapMode::Depthwise) sum += *value * op.weights.at(c_ * taps + index);
      if (op.mode == isa::TapMode::Scalar || op.mode == isa::TapMode::Lane) sum += *value * own(op.weights);
    }
    return finish(op.epilogue, op.mode == isa::TapMode::Max ? sum + largest * op.weights[0] : sum);
  }

  Buffers& buffers_;
  int64_t element_bits_;
  int64_t y_ = 0;
  int64_t x_ = 0;
  int64_t c_ = 0;
};

}  // namespace systile::test
