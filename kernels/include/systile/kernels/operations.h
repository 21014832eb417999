#pragma once

// The things that the accelerator does, at any size and in integers. Kernels and the compiler describe
// their work in these terms, and emitter.h turns each into tiled instructions.

#include <systile/isa/instructions.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

namespace systile::kernels {

/// Images in a buffer, in the one form that the engines walk: element (i, y, x, c) is at
/// offset + i * image_pitch + y * row_pitch + x * pixel_pitch + c. All are counted in the architecture's
/// elements. Pitches are not negative; one of 0 repeats an input along that axis.
struct ImageView {
  int32_t buffer = 0;
  int64_t offset = 0;
  int64_t height = 1;
  int64_t width = 1;
  int64_t channels = 1;
  int64_t row_pitch = 0;
  int64_t pixel_pitch = 0;
  /// The same in all of an operation's views.
  int64_t images = 1;
  int64_t image_pitch = 0;
  /// If not 0, the elements are wide: each has a second byte this far after it, which counts 256ths of a
  /// step. Only in int8. Without it, the same view is the elements rounded to 8 bits.
  int64_t plane = 0;

  static ImageView dense(int32_t buffer, int64_t height, int64_t width, int64_t channels) {
    return {buffer, 0, height, width, channels, width * channels, channels};
  }
  int64_t size() const { return images * height * width * channels; }
  int64_t planes() const { return plane == 0 ? 1 : 2; }
  /// One past the last element's place in the buffer, leaving out the second plane.
  int64_t end() const {
    return offset + (images - 1) * image_pitch + (height - 1) * row_pitch + (width - 1) * pixel_pitch +
           channels;
  }
  bool operator==(const ImageView&) const = default;
};

/// Output (y, x) reads input (y * stride_y - pad_top + ty * dilation_y, likewise x) for each tap. Whatever
/// falls outside the input, on any side, is padding, and counts as the input's zero point. A pad may be
/// negative.
struct Geometry {
  int64_t kernel_height = 1;
  int64_t kernel_width = 1;
  int64_t stride_y = 1;
  int64_t stride_x = 1;
  int64_t dilation_y = 1;
  int64_t dilation_x = 1;
  int64_t pad_top = 0;
  int64_t pad_left = 0;

  int64_t taps() const { return kernel_height * kernel_width; }
  bool operator==(const Geometry&) const = default;
};

/// Values for each output channel. One entry serves all channels.
template <typename T>
using PerChannel = std::vector<T>;

/// What an epilogue does otherwise if its output is wide. All count 256ths of a step.
struct WideLevels {
  static constexpr int32_t kLowest = INT16_MIN - 128;
  static constexpr int32_t kHighest = INT16_MAX - 128;

  int32_t low = kLowest;
  int32_t high = kHighest;
  /// Whether only what lies 256 steps or more from the zero point counts as saturated.
  bool counts_far = false;
  /// Empty, or 512 amounts to add to the level. The first is for -256 * 2^table_shift or less from the zero
  /// point, before the clamp, and they are 2^table_shift apart.
  std::vector<int16_t> table{};
  int32_t table_shift = 0;
};

/// From a sum to an output element:  level = clamp(round((sum + bias) * scale) + zero, low, high).
/// Ties round upwards, and the scale is kept to 17 significant bits.
struct Epilogue {
  PerChannel<int64_t> bias{0};
  /// Not negative, and below 2^16.
  PerChannel<double> scale{1.0};
  int32_t zero = 0;
  /// Within the element's range; with a table in int8, these and `zero` may span -512 to 511.
  int32_t low = 0;
  int32_t high = 0;
  /// Whether clamping at that end loses information, as opposed to being a Relu or a Clip.
  bool count_low = false;
  bool count_high = false;
  /// Empty, or the output for each level from `low` to `high`. int8 holds it exactly; int16 holds the levels
  /// that are multiples of 128, and interpolates between them.
  std::vector<int16_t> table;
  /// Write sum + bias as int32, saturated, and ignore the rest. The output view still counts elements, so it
  /// has 4 (int8) or 2 (int16) times as many channels. Only for a MatrixOp with no residual.
  bool raw = false;
  /// If it is not set, a wide output keeps the bounds above. With `table`, it has only whole steps.
  std::optional<WideLevels> wide{};
};

/// Constant weights, less their zero points, in the order [output channel][ty][tx][channel within the group].
/// Values outside the element's range, up to twice it, are exact but take more passes over the array.
class ConstantWeights {
 public:
  ConstantWeights() = default;
  explicit ConstantWeights(std::vector<int16_t> values);

  explicit operator bool() const { return values_ != nullptr; }
  /// Copies share them.
  const std::vector<int16_t>& values() const { return *values_; }
  int16_t least() const { return least_; }
  int16_t greatest() const { return greatest_; }

 private:
  std::shared_ptr<const std::vector<int16_t>> values_;
  int16_t least_ = 0;
  int16_t greatest_ = 0;
};

/// Weights that an earlier operation wrote, in the order [output / columns][input channel][output % columns],
/// from an offset that is a multiple of `columns`. Only for a 1 x 1 kernel and one group. The buffer stays in
/// DRAM. A zero point other than 0, here or on the input, takes more passes over the array.
struct ComputedWeights {
  int32_t buffer = 0;
  int64_t offset = 0;
  int32_t zero = 0;
};

/// Adds (element - zero) * weight to each sum. The view has the output's size.
struct Residual {
  ImageView view;
  int32_t zero = 0;
  /// Signed, of lane_format().weight_bits.
  PerChannel<int32_t> weight{1};
};

/// A convolution on the array: the sum over taps and channels of (input - input_zero) * weight. A matrix
/// product is a 1 x 1 convolution whose pixels are its rows.
struct MatrixOp {
  ImageView input;
  ImageView output;
  int32_t input_zero = 0;
  Geometry geometry;
  int64_t groups = 1;
  std::variant<ConstantWeights, ComputedWeights> weights;
  std::optional<Residual> residual;
  Epilogue epilogue;
};

/// Adds (element - zero) * weight to each sum, or is the other factor of TapMode::Product. The view has the
/// output's size.
struct SecondOperand {
  ImageView view;
  int32_t zero = 0;
  int32_t weight = 1;
};

enum class FloatFloor : uint8_t { None, Float32, Float16 };

/// Each channel on its own, in the vector engine: depthwise convolution, pooling, arithmetic and copies.
/// The output may be the very view of an operand that is read through a 1 x 1 window.
struct VectorOp {
  ImageView input;
  ImageView output;
  int32_t input_zero = 0;
  Geometry geometry;
  /// Any mode but None. Max ignores padding.
  isa::TapMode mode = isa::TapMode::Scalar;
  /// Scalar and Max: one weight. Lane: one a channel. These are signed, of lane_format().weight_bits.
  /// Depthwise: [channel][ty][tx], within the element's range. Product: none.
  std::vector<int32_t> weights{1};
  std::optional<SecondOperand> second;
  Epilogue epilogue;
  /// Read the elements as floats and floor them. Every other field but the two views is then ignored.
  FloatFloor floor = FloatFloor::None;
};

/// output(y, x, c) = input(y, c, x).
struct TransposeOp {
  ImageView input;
  ImageView output;
};

/// The functions of a whole row, which is all the channels of a pixel. Only in int8, with a wide output.
struct Softmax {
  /// What a step of the input adds to an exponent, and the steps of the output in 1.
  double step = 1;
  double gain = 255;
};
/// gain * (x - mean) / sqrt(variance + epsilon) + shift, where x and epsilon count the input's steps, and
/// the gains and shifts the output's. Each shift lies within the output's range.
struct Normalization {
  /// If not, the mean is taken to be the zero point.
  bool centres = true;
  double epsilon = 0;
  PerChannel<double> gains{1};
  PerChannel<double> shifts{0};
};

struct RowOp {
  ImageView input;
  ImageView output;
  int32_t input_zero = 0;
  std::variant<Softmax, Normalization> function;
  /// Only its zero point and bounds are used.
  Epilogue epilogue;
};

/// One value for each query and key, which is added to the exponent.
struct AttentionMask {
  ImageView view;
  int32_t zero = 0;
  /// What a step adds. If 0, the lowest element hides its key whatever the score, and the zero point is the
  /// only other that may occur.
  double step = 0;
};

/// One head of attention, whose scores never leave the accumulators. Each pixel of the input is a query, and
/// its output is the mean of the values, weighted by exp(step * query . key + mask). With every key hidden,
/// that is 0. Only in int8. The queries' and the values' zero points are 0, and the keys' changes nothing.
struct AttentionOp {
  ImageView input;
  ImageView output;
  /// A pixel for each of a query's channels, with a channel for each key.
  ImageView keys;
  /// A pixel for each key.
  ImageView values;
  std::optional<AttentionMask> mask;
  double step = 1;
  /// Whether the exponentials have 15 bits, and not 7, which takes the array twice as long over the values.
  bool has_wide_weights = false;
  /// It has one scale, no bias and no table.
  Epilogue epilogue;
  /// If not 0, a narrow output counts as saturated only this far from level 0. That takes one more pass.
  int32_t counted_reach = 0;
};

using Operation = std::variant<MatrixOp, VectorOp, TransposeOp, RowOp, AttentionOp>;

/// The most keys that an AttentionOp may have.
int64_t most_keys(int64_t accumulator_rows, int64_t columns);
/// The most that a Normalization of so many channels may have as its epsilon.
double largest_epsilon(int64_t channels);

/// Calls `visit` with each view that the operation reads, and then with its output.
template <typename Op, typename Visit>
void for_each_view(Op& operation, Visit visit) {
  std::visit([&](auto& op) { visit(op.input); }, operation);
  if (auto* matrix = std::get_if<MatrixOp>(&operation); matrix != nullptr && matrix->residual)
    visit(matrix->residual->view);
  if (auto* vector = std::get_if<VectorOp>(&operation); vector != nullptr && vector->second)
    visit(vector->second->view);
  if (auto* attention = std::get_if<AttentionOp>(&operation)) {
    visit(attention->keys);
    visit(attention->values);
    if (attention->mask) visit(attention->mask->view);
  }
  std::visit([&](auto& op) { visit(op.output); }, operation);
}

const ImageView& output_of(const Operation& operation);
/// The views that it reads. Computed weights are not among them.
std::vector<ImageView> inputs_of(const Operation& operation);

}  // namespace systile::kernels
