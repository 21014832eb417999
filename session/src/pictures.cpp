#include "pictures.h"

#include <systile/host/image.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <cmath>

namespace systile::session {
namespace {

constexpr float kWhite = 255;
constexpr std::string_view kSayHow =
    "say how pixels become its values, with --scale, --mean and --deviation (preprocessing= in Python)";

struct Span {
  float low = 0;
  float high = 0;

  float width() const { return high - low; }
};

Span integers_of(DType type) {
  const float levels = std::exp2(8.0F * static_cast<float>(size_of(type)));
  const float low = type == DType::UInt8 || type == DType::UInt16 ? 0 : -levels / 2;
  return {low, low + levels - 1};
}

Span span_of(const Quantization& quantization) {
  const Span integers = integers_of(quantization.type);
  const auto zero = static_cast<float>(quantization.zero_point());
  return {quantization.scale() * (integers.low - zero), quantization.scale() * (integers.high - zero)};
}

float channel_of(const std::vector<float>& values, size_t channel, float fallback) {
  return values.empty() ? fallback : values[channel % values.size()];
}

size_t channels_of(const ImageOptions& options) {
  return std::max({options.mean.size(), options.deviation.size(), size_t{1}});
}

/// From black to white, over all channels.
Span span_of(const ImageOptions& options) {
  Span span{HUGE_VALF, -HUGE_VALF};
  for (size_t channel = 0; channel < channels_of(options); ++channel) {
    for (const float pixel : {0.0F, kWhite}) {
      const float value = (pixel * options.scale - channel_of(options.mean, channel, 0)) /
                          channel_of(options.deviation, channel, 1);
      span = {std::min(span.low, value), std::max(span.high, value)};
    }
  }
  return span;
}

ImageOptions scaling(float scale, std::vector<float> mean = {}, std::vector<float> deviation = {}) {
  return {ImageFit::Stretch, 0, scale, std::move(mean), std::move(deviation)};
}

ImageOptions overridden(ImageOptions options, const Preprocessing& given) {
  if (given.fit || given.shorter_side) {
    options.fit = given.fit.value_or(ImageFit::Crop);
    if (options.fit == ImageFit::Stretch) options.shorter_side = 0;
    options.shorter_side = given.shorter_side.value_or(options.shorter_side);
  }
  options.scale = given.scale.value_or(options.scale);
  if (!given.mean.empty()) options.mean = given.mean;
  if (!given.deviation.empty()) options.deviation = given.deviation;
  return options;
}

/// The usual scaling whose black and white are the ends of the span. The data that set the span may have
/// lacked the brightest pixels.
std::optional<ImageOptions> usual_scaling(const Span& span) {
  for (const ImageOptions& usual :
       {ImageOptions(), scaling(1), scaling(1 / kWhite, {0.5F}, {0.5F}), scaling(1, {128})}) {
    const Span ends = span_of(usual);
    const float slack = ends.width() / 25;
    const float dark = ends.low == 0 ? ends.width() / 4 : slack;
    if (std::abs(span.low - ends.low) <= slack && span.high <= ends.high + slack &&
        span.high >= ends.high - dark)
      return usual;
  }
  return std::nullopt;
}

/// Pictures would mostly saturate, or span a few steps.
void require_suits(const ImageOptions& options, const TensorSpec& input, const Quantization& quantization) {
  const Span given = span_of(options);
  const Span taken = span_of(quantization);
  const float shared = std::min(given.high, taken.high) - std::max(given.low, taken.low);
  // Sixteen bits have room to spare.
  const float fewest = taken.width() / (size_of(quantization.type) == 1 ? 8.0F : 2048.0F);
  require(
      shared >= 0.6F * given.width() && shared >= fewest,
      "the input '{}' is quantised for values from {:.4g} to {:.4g}, and this preprocessing gives {:.4g} to "
      "{:.4g}; correct the scale, the mean and the deviation",
      input.name, taken.low, taken.high, given.low, given.high);
}

/// The options that give the quantisation's integers where these give its real values.
ImageOptions onto_integers(const ImageOptions& real, const Quantization& quantization) {
  ImageOptions options = real;
  options.mean.clear();
  options.deviation.clear();
  for (size_t channel = 0; channel < channels_of(real); ++channel) {
    const float deviation = channel_of(real.deviation, channel, 1) * quantization.scale();
    options.mean.push_back(channel_of(real.mean, channel, 0) -
                           static_cast<float>(quantization.zero_point()) * deviation);
    options.deviation.push_back(deviation);
  }
  return options;
}

void require_picture_type(const TensorSpec& input) {
  require(is_float(input.type) || input.type == DType::UInt8 || input.type == DType::Int8,
          "a picture cannot be the input '{}', which is {}; give an array", input.name, name_of(input.type));
}

/// What the input held in calibration or, failing that, what its eight bits can hold.
std::optional<Span> expected_span(const Program& program, const TensorSpec& input) {
  for (const RangeCheck& check : program.range_checks) {
    if (check.tensor == input.name) return Span{check.seen_min, check.seen_max};
  }
  for (const Segment& segment : program.segments) {
    const auto* accelerated = std::get_if<AcceleratorSegment>(&segment);
    if (accelerated == nullptr) continue;
    for (const Binding& binding : accelerated->inputs) {
      if (binding.value.name == input.name && size_of(binding.stored_type) == 1)
        return span_of(Quantization{{binding.scale}, {binding.zero_point}, binding.stored_type});
    }
  }
  return std::nullopt;
}

}  // namespace

void check(const Preprocessing& given) {
  require(given.shorter_side.value_or(1) > 0, "the shorter side is a number of pixels, not {}",
          given.shorter_side.value_or(1));
  require(!given.shorter_side || given.fit != ImageFit::Stretch,
          "a shorter side is for a crop, and pictures are to be stretched; give one or the other");
  require(std::isnormal(given.scale.value_or(1)), "pixels cannot be scaled by {}", given.scale.value_or(1));
  for (const float mean : given.mean) require(std::isfinite(mean), "a mean cannot be {}", mean);
  for (const float deviation : given.deviation)
    require(std::isnormal(deviation), "a deviation cannot be {}", deviation);
  for (const size_t count : {given.mean.size(), given.deviation.size()})
    require(count <= 1 || count == 3, "a mean or a deviation is one number or three, not {}", count);
}

void require_pictures(const Preprocessing& given, bool has_pictures) {
  const bool only_scales_frames = given.frames && !given.fit && !given.shorter_side;
  require(given.empty() || only_scales_frames || has_pictures,
          "there are no pictures, so the options for them (resize, shorter side, scale, mean, deviation) "
          "would be "
          "ignored; arrays are used as they are, so scale them yourself and leave the options out");
}

bool takes_pictures(const TensorSpec& input) {
  const Shape& shape = input.shape;
  if (shape.size() != 3 && shape.size() != 4) return false;
  const auto is_channels = [](int64_t extent) { return extent == 1 || extent == 3; };
  return (is_float(input.type) || input.type == DType::UInt8 || input.type == DType::Int8) &&
         (is_channels(shape[shape.size() - 3]) || is_channels(shape.back()));
}

std::optional<ImageOptions> options_for_model(const Preprocessing& given, const TensorSpec& input,
                                              const std::optional<Quantization>& quantization) {
  require_picture_type(input);
  if (given.sets_values()) {
    const ImageOptions options = overridden({}, given);
    require(
        quantization || input.type != DType::UInt8,
        "the uint8 input '{}' takes the pixels as they are; leave out the scale, the mean and the deviation",
        input.name);
    if (quantization) require_suits(options, input, *quantization);
    return quantization && !is_float(input.type) ? onto_integers(options, *quantization) : options;
  }
  if (input.type == DType::UInt8) return overridden(scaling(1), given);
  if (!quantization) return is_float(input.type) ? std::optional(overridden({}, given)) : std::nullopt;
  const std::optional<ImageOptions> usual = usual_scaling(span_of(*quantization));
  if (!usual) return std::nullopt;
  return overridden(is_float(input.type) ? *usual : onto_integers(*usual, *quantization), given);
}

ImageOptions options_for_frames(const Preprocessing& given) {
  ImageOptions options = overridden(scaling(1), {given.fit, given.shorter_side});
  options.bgr = given.frames == ChannelOrder::Bgr;
  return options;
}

void refuse_pictures(const TensorSpec& input, const std::optional<Quantization>& quantization) {
  if (!quantization)
    fail("nothing says what the {} input '{}' takes; {}", name_of(input.type), input.name, kSayHow);
  fail("the input '{}' is quantised for values from {:.4g} to {:.4g}; {}", input.name,
       span_of(*quantization).low, span_of(*quantization).high, kSayHow);
}

ImageOptions options_for_program(const Preprocessing& given, const TensorSpec& input,
                                 const Program& program) {
  require_picture_type(input);
  if (is_float(input.type)) {
    if (!given.sets_values()) require_default_suits(program, input);
    return overridden(program.preprocessing.value_or(ImageOptions()), given);
  }
  require(
      !given.sets_values() && (program.preprocessing || input.type == DType::UInt8),
      "a program does not keep the scale of its {} input '{}', so how pixels become its values is settled "
      "when compiling; give --scale, --mean and --deviation to compile, and not to run",
      name_of(input.type), input.name);
  return overridden(program.preprocessing.value_or(scaling(1)), given);
}

void require_default_suits(const Program& program, const TensorSpec& input) {
  const ImageOptions stored = program.preprocessing.value_or(ImageOptions());
  if (!is_float(input.type) || scaling(stored.scale, stored.mean, stored.deviation) != ImageOptions()) return;
  const std::optional<Span> span = expected_span(program, input);
  if (!span || (span->low >= -0.25F && span->high <= 2)) return;
  fail("the input '{}' has ranges for values from {:.4g} to {:.4g}, and pictures give 0 to 1 by default; {}",
       input.name, span->low, span->high, kSayHow);
}

Tensor read_picture(const std::filesystem::path& file, const TensorSpec& input, const ImageOptions& options) {
  if (is_float(input.type)) return host::read_image(file, input.type, input.shape, options);
  Tensor values = host::read_image(file, DType::Float32, input.shape, options);
  for (float& value : values.mutable_values<float>()) value = std::floor(value + 0.5F);
  return values.cast(input.type);
}

}  // namespace systile::session
