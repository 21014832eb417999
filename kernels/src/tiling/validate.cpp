#include <systile/isa/arithmetic.h>

#include <cmath>

#include "tiling/plan.h"

namespace systile::kernels {
namespace {

constexpr int64_t kMostGeometry = int64_t{1} << 24;
constexpr double kScaleLimit = 1 << 16;
/// Their squares, each below 2^31, add up to less than 2^47.
constexpr int64_t kLongestRow = 1 << 16;

bool fits_bits(int64_t value, int64_t bits) { return isa::sign_extend(value, bits) == value; }

void check_view(std::string_view name, const ImageView& view) {
  require(std::min({view.images, view.height, view.width, view.channels}) >= 1 && view.offset >= 0 &&
              std::min({view.image_pitch, view.row_pitch, view.pixel_pitch}) >= 0,
          "the {} is {} x {} x {} at {}, with pitches {} and {}; no size may be 0, and nothing negative",
          name, view.height, view.width, view.channels, view.offset, view.row_pitch, view.pixel_pitch);
}

void check_size(std::string_view name, const ImageView& view, int64_t height, int64_t width,
                int64_t channels) {
  check_view(name, view);
  require(view.height == height && view.width == width && view.channels == channels,
          "the {} is {} x {} x {}, and should be {} x {} x {}", name, view.height, view.width, view.channels,
          height, width, channels);
}

void check_count(std::string_view name, size_t count, int64_t channels) {
  require(count == 1 || static_cast<int64_t>(count) == channels, "it has {} {} for {} channels", count, name,
          channels);
}

void check_geometry(const Geometry& g, const ImageView& input, const ImageView& output) {
  for (const int64_t value :
       {g.kernel_height, g.kernel_width, g.stride_y, g.stride_x, g.dilation_y, g.dilation_x}) {
    require(value >= 1 && value <= kMostGeometry,
            "a kernel size, stride or dilation is {}; it must be from 1 to {}", value, kMostGeometry);
  }
  require(std::max(g.kernel_height, g.kernel_width) <= isa::kMaxCount,
          "the kernel is {} x {}; the limit is {} a side", g.kernel_height, g.kernel_width, isa::kMaxCount);
  require(std::max(std::abs(g.pad_top), std::abs(g.pad_left)) <= INT32_MAX, "the padding is {} and {}",
          g.pad_top, g.pad_left);
  const Box reach = reach_of(Box::whole(output), g);
  require(input.width == 1 || input.pixel_pitch >= input.channels || clipped(reach, input).x == reach.x,
          "an input whose pixels overlap cannot be padded");
}

class Checker {
 public:
  Checker(const Architecture& architecture, bool is_wide)
      : architecture_(architecture),
        lane_(isa::lane_format(architecture.format)),
        slack_(is_wide ? 0.5 : 0) {}

  void operator()(const MatrixOp& op) const {
    check_view("input", op.input);
    check_view("output", op.output);
    check_geometry(op.geometry, op.input, op.output);
    check_element("the input's zero point", op.input_zero);
    const int64_t width = op.epilogue.raw ? 4 / architecture_.element_bytes() : 1;
    const int64_t outputs = op.output.channels / width;
    require(
        op.groups >= 1 && op.input.channels % op.groups == 0 && op.output.channels % (op.groups * width) == 0,
        "{} input and {} output channels do not divide into {} groups", op.input.channels, outputs,
        op.groups);
    check_epilogue(op.epilogue, outputs);
    double residual = 0;
    if (op.residual) {
      require(!op.epilogue.raw, "a raw output takes no residual");
      check_size("residual", op.residual->view, op.output.height, op.output.width, outputs);
      check_element("the residual's zero point", op.residual->zero);
      check_count("residual weights", op.residual->weight.size(), outputs);
      residual = largest_weight(op.residual->weight) * reach_from(op.residual->zero);
    }
    const int64_t depth = op.geometry.taps() * (op.input.channels / op.groups);
    if (const auto* computed = std::get_if<ComputedWeights>(&op.weights)) {
      require(op.geometry.taps() == 1 && op.groups == 1 && computed->offset % architecture_.columns == 0,
              "computed weights need a 1 x 1 kernel, one group and an aligned offset");
      check_element("the weights' zero point", computed->zero);
      return check_total(op.epilogue, residual + static_cast<double>(depth) * reach_from(computed->zero) *
                                                     reach_from(op.input_zero));
    }
    check_weights(op, outputs, depth, residual);
  }

  void operator()(const VectorOp& op) const {
    check_view("input", op.input);
    check_view("output", op.output);
    if (op.floor != FloatFloor::None) {
      check_size("output", op.output, op.input.height, op.input.width, op.input.channels);
      const int64_t bytes = op.floor == FloatFloor::Float32 ? 4 : 2;
      return require(op.input.channels * architecture_.element_bytes() % bytes == 0,
                     "{} channels do not hold whole floats of {} bytes", op.input.channels, bytes);
    }
    const int64_t channels = op.input.channels;
    check_size("output", op.output, op.output.height, op.output.width, channels);
    check_geometry(op.geometry, op.input, op.output);
    check_element("the input's zero point", op.input_zero);
    require(op.mode != isa::TapMode::None && op.mode != isa::TapMode::Square && !op.epilogue.raw,
            "the vector engine needs a tap mode, and a result that is not raw");
    require(op.mode != isa::TapMode::Product || op.second, "a product needs a second operand");
    check_epilogue(op.epilogue, channels);
    double total = taps_bound(op);
    if (op.second) {
      check_size("second operand", op.second->view, op.output.height, op.output.width, channels);
      check_element("the second operand's zero point", op.second->zero);
      total += largest_weight({op.second->weight}) * reach_from(op.second->zero);
    }
    check_total(op.epilogue, total);
  }

  void operator()(const TransposeOp& op) const {
    check_view("input", op.input);
    check_size("output", op.output, op.input.height, op.input.channels, op.input.width);
    require(op.input.planes() <= op.output.planes(), "a transpose cannot round");
  }

  void operator()(const RowOp& op) const {
    check_view("input", op.input);
    check_size("output", op.output, op.input.height, op.input.width, op.input.channels);
    check_element("the input's zero point", op.input_zero);
    require(op.output.plane != 0, "a function of rows needs a wide output");
    check_epilogue(op.epilogue, 1);
    const int64_t channels = op.input.channels;
    require(channels <= kLongestRow, "a row has {} elements; the limit is {}", channels, kLongestRow);
    if (const auto* softmax = std::get_if<Softmax>(&op.function))
      return require(is_positive(softmax->step) && is_positive(softmax->gain), "its scales must be positive");
    const auto& normalization = std::get<Normalization>(op.function);
    check_count("gains", normalization.gains.size(), channels);
    check_count("shifts", normalization.shifts.size(), channels);
    require(channels > 1, "a row needs two elements to be normalised");
    // Without a mean, the zero point decides how far an element can be from it.
    const double room =
        normalization.centres ? largest_epsilon(channels) : 65536 - std::pow(reach_from(op.input_zero), 2);
    require(normalization.epsilon >= 0 && normalization.epsilon <= room,
            "its epsilon is {} squared steps of the input; the limit is {}", normalization.epsilon, room);
    for (const double gain : normalization.gains) require(std::isfinite(gain), "a gain is {}", gain);
    for (const double shift : normalization.shifts)
      require(std::abs(shift + op.epilogue.zero) <= 129, "a shift of {} steps leaves the output's range",
              shift);
  }

  void operator()(const AttentionOp& op) const {
    require(architecture_.format == NumberFormat::Int8, "attention needs an int8 architecture");
    check_view("input", op.input);
    const int64_t keys = op.keys.channels;
    check_size("keys", op.keys, 1, op.input.channels, keys);
    check_size("values", op.values, 1, keys, op.output.channels);
    check_size("output", op.output, op.input.height, op.input.width, op.output.channels);
    const int64_t most = most_keys(architecture_.accumulator_rows, architecture_.columns);
    require(std::max({keys, op.input.channels, op.output.channels}) <= most && op.output.images == 1,
            "it has {} keys of {} channels, and values of {}; the limit of each is {}", keys,
            op.input.channels, op.output.channels, most);
    require(op.keys.plane == 0 && op.values.plane == 0, "keys and values cannot be wide");
    require(is_positive(op.step), "its scale must be positive");
    check_epilogue(op.epilogue, 1);
    if (!op.mask) return;
    check_size("mask", op.mask->view, op.input.height, op.input.width, keys);
    check_element("the mask's zero point", op.mask->zero);
  }

 private:
  static bool is_positive(double value) { return value > 0 && std::isfinite(value); }

  void check_element(std::string_view name, int64_t value) const {
    require(fits_bits(value, architecture_.element_bits()), "{} is {}, which does not fit {} bits", name,
            value, architecture_.element_bits());
  }

  /// The furthest that an element can be from the zero point.
  double reach_from(int64_t zero) const {
    return slack_ + static_cast<double>(
                        std::max(architecture_.element_max() - zero, zero - architecture_.element_min()));
  }

  double largest_weight(const std::vector<int32_t>& weights) const {
    double largest = 0;
    for (const int32_t weight : weights) {
      require(fits_bits(weight, lane_.weight_bits), "a weight is {}, which does not fit {} bits", weight,
              lane_.weight_bits);
      largest = std::max(largest, std::abs(static_cast<double>(weight)));
    }
    return largest;
  }

  double taps_bound(const VectorOp& op) const {
    const int64_t channels = op.input.channels;
    const int64_t taps = op.geometry.taps();
    const double reach =
        reach_from(op.input_zero) * static_cast<double>(op.mode == isa::TapMode::Max ? 1 : taps);
    if (op.mode == isa::TapMode::Product) return op.second ? reach * reach_from(op.second->zero) : 0;
    if (op.mode == isa::TapMode::Depthwise) {
      require(std::ssize(op.weights) == channels * taps, "it has {} weights for {} channels of {} taps",
              op.weights.size(), channels, taps);
      for (const int32_t weight : op.weights) check_element("a depthwise weight", weight);
    } else {
      check_count("weights", op.weights.size(), op.mode == isa::TapMode::Lane ? channels : 1);
    }
    return reach * largest_weight(op.weights);
  }

  void check_epilogue(const Epilogue& epilogue, int64_t channels) const {
    check_count("biases", epilogue.bias.size(), channels);
    if (epilogue.raw) return;
    check_count("scales", epilogue.scale.size(), channels);
    for (const double scale : epilogue.scale) {
      require(scale >= 0 && scale < kScaleLimit, "a sum's scale is {}; it must be from 0 to below {}", scale,
              kScaleLimit);
    }
    const int64_t bits = epilogue.table.empty() ? architecture_.element_bits() : lane_.level_bits;
    require(epilogue.low <= epilogue.high && fits_bits(epilogue.low, bits) &&
                fits_bits(epilogue.high, bits) && fits_bits(epilogue.zero, lane_.level_bits),
            "the levels run from {} to {} with zero at {}, and must fit {} bits", epilogue.low, epilogue.high,
            epilogue.zero, bits);
    require(epilogue.table.empty() || std::ssize(epilogue.table) == epilogue.high - epilogue.low + 1,
            "the table has {} entries for the levels from {} to {}", epilogue.table.size(), epilogue.low,
            epilogue.high);
  }

  double accumulator_limit() const {
    return std::ldexp(1, static_cast<int>(architecture_.accumulator_bits()) - 1) - 1;
  }

  void check_sum(double bound) const {
    require(
        bound <= accumulator_limit(),
        "a sum could reach {:.0f}, and a {}-bit accumulator holds {:.0f}; split the layer along its inputs{}",
        bound, architecture_.accumulator_bits(), accumulator_limit(),
        architecture_.format == NumberFormat::Int8 ? ", or use an int16 architecture" : "");
  }

  static double largest_bias(const Epilogue& epilogue) {
    double largest = 0;
    for (const int64_t bias : epilogue.bias) largest = std::max(largest, std::abs(static_cast<double>(bias)));
    return largest;
  }

  void check_total(const Epilogue& epilogue, double sum) const { check_sum(sum + largest_bias(epilogue)); }

  void check_weights(const MatrixOp& op, int64_t outputs, int64_t depth, double residual) const {
    const auto& weights = std::get<ConstantWeights>(op.weights);
    require(weights && std::ssize(weights.values()) == outputs * depth,
            "it needs {} weights for each of {} outputs", depth, outputs);
    require(fits_bits(weights.least(), architecture_.element_bits() + 1) &&
                fits_bits(weights.greatest(), architecture_.element_bits() + 1),
            "its weights run from {} to {}, and must fit {} bits", weights.least(), weights.greatest(),
            architecture_.element_bits() + 1);
    const double reach = reach_from(op.input_zero);
    const double largest = std::max<double>(-weights.least(), weights.greatest());
    if (largest * static_cast<double>(depth) * reach + residual + largest_bias(op.epilogue) <=
        accumulator_limit())
      return;

    for (int64_t output = 0; output < outputs; ++output) {
      int64_t magnitudes = 0;
      for (const int16_t weight : std::span(weights.values()).subspan(output * depth, depth))
        magnitudes += std::abs(weight);
      const auto bias = static_cast<double>(op.epilogue.bias[output % op.epilogue.bias.size()]);
      const double added = op.residual
                               ? largest_weight({op.residual->weight[output % op.residual->weight.size()]}) *
                                     reach_from(op.residual->zero)
                               : 0;
      check_sum(static_cast<double>(magnitudes) * reach + added + std::abs(bias));
    }
  }

  const Architecture& architecture_;
  isa::LaneFormat lane_;
  /// How far beyond the last step an element may lie.
  double slack_;
};

}  // namespace

Status validate(const Operation& operation, const Architecture& architecture) {
  try {
    bool is_wide = false;
    for_each_view(operation, [&](const ImageView& view) { is_wide |= view.plane != 0; });
    require(!is_wide || architecture.format == NumberFormat::Int8, "only int8 has wide elements");
    std::visit(Checker(architecture, is_wide), operation);
    for (const ImageView& input : inputs_of(operation)) {
      require(input.images == output_of(operation).images, "it reads {} images and writes {}", input.images,
              output_of(operation).images);
    }
  } catch (const Error& error) {
    return Status::failure("{}", error.what());
  }
  return {};
}

Status validate(const Operation& operation, const Tiling& tiling, const TilingContext& context) {
  Plan plan;
  return make_plan(problem_of(operation, context.architecture, context.placements), tiling, context, plan);
}

}  // namespace systile::kernels
