#include <systile/host/image.h>
#include <systile/isa/file.h>

#include <algorithm>
#include <cmath>

#include "arithmetic.h"
#include "io/image_decoders.h"
#include "io/source.h"
#include "layout.h"

namespace systile::host {
namespace {

struct ImageLayout {
  int64_t height;
  int64_t width;
  int64_t channels;
  bool channels_first;
};

ImageLayout layout_of(const Shape& shape) {
  if ((shape.size() == 3 || shape.size() == 4) && element_count(shape) > 0) {
    const auto last = shape.end() - 3;
    if (last[0] == 1 || last[0] == 3) return {last[1], last[2], last[0], true};
    if (last[2] == 1 || last[2] == 3) return {last[0], last[1], last[2], false};
  }
  fail(
      "an image does not suit an input of shape {}, which is not NCHW or NHWC with 1 or 3 channels; give a "
      ".npy file",
      to_string(shape));
}

/// The weights and the rounding are those of Pillow's convert("L").
template <typename Sample>
Tensor to_grey(const Tensor& colour) {
  Tensor grey(colour.type(), {colour.shape()[0], colour.shape()[1], 1});
  const Sample* rgb = colour.values<Sample>().data();
  for (Sample& value : grey.mutable_values<Sample>()) {
    value = static_cast<Sample>((19595U * rgb[0] + 38470U * rgb[1] + 7471U * rgb[2] + 0x8000U) >> 16);
    rgb += 3;
  }
  return grey;
}

/// Height x width x channels, from 0 to 255.
Tensor decode(std::string_view bytes, int64_t channels) {
  Tensor pixels = decode_image(bytes);
  const bool is_deep = pixels.type() == DType::UInt16;
  if (channels == 1) pixels = is_deep ? to_grey<uint16_t>(pixels) : to_grey<uint8_t>(pixels);
  pixels = pixels.cast(DType::Float32);
  if (is_deep) {
    for (float& value : pixels.mutable_values<float>()) value /= 257;
  }
  return pixels;
}

/// The height and width to resize the image to, before any crop.
Integers resized_extents(const Shape& image, const ImageLayout& layout, const ImageOptions& options) {
  const int64_t height = image[0];
  const int64_t width = image[1];
  const int64_t side = options.shorter_side;
  if (options.fit == ImageFit::Stretch) {
    require(side == 0, "a shorter side is given, but the image is not to be cropped");
    return {layout.height, layout.width};
  }
  if (side == 0) {
    return {std::max(layout.height, height * layout.width / width),
            std::max(layout.width, width * layout.height / height)};
  }
  require(side > 0 && side <= kMaxImagePixels, "a shorter side of {} is out of range", side);
  Integers extents{height * side / std::min(height, width), width * side / std::min(height, width)};
  require(extents[0] >= layout.height && extents[1] >= layout.width,
          "a shorter side of {} is too small for a crop of {} x {}", side, layout.height, layout.width);
  return extents;
}

Tensor resize(const Tensor& image, const Integers& extents) {
  require(element_count(extents) <= kMaxImagePixels,
          "resized, the image would be {} x {}; the limit is {} pixels", extents[0], extents[1],
          kMaxImagePixels);
  Node node{"image", "Resize", "", {"pixels", "", "", "sizes"}, {"resized"}, {}};
  node.attributes = {{"mode", "linear"},
                     {"antialias", int64_t{1}},
                     {"exclude_outside", int64_t{1}},
                     {"axes", Integers{0, 1}}};
  const Tensor sizes = Tensor::of(DType::Int64, {2}, extents);
  const Tensor* inputs[] = {&image, nullptr, nullptr, &sizes};
  return evaluate(node, inputs)[0];
}

Tensor crop_centre(const Tensor& image, const ImageLayout& layout) {
  // Half a pixel goes to the even side, as in torchvision.
  const auto margin = [](int64_t spare) { return std::lrint(static_cast<double>(spare) / 2); };
  const Integers strides = strides_of(image.shape());
  const int64_t offset = margin(image.shape()[0] - layout.height) * strides[0] +
                         margin(image.shape()[1] - layout.width) * strides[1];
  const Shape shape{layout.height, layout.width, layout.channels};
  return copy_strided(image, shape, strides, offset).reshaped(shape);
}

Tensor per_channel(const std::vector<float>& values, std::string_view role, int64_t channels) {
  require(values.size() == 1 || std::ssize(values) == channels,
          "the {} has {} values, but the input has {} channel{}", role, values.size(), channels,
          channels == 1 ? "" : "s");
  for (const float value : values)
    require(std::isfinite(value), "the {} must be finite, not {}", role, value);
  return Tensor::of(DType::Float32, {std::ssize(values)}, values);
}

Tensor normalize(const Tensor& pixels, DType type, const ImageOptions& options) {
  if (type == DType::UInt8 || type == DType::Int8) {
    require(options.mean.empty() && options.deviation.empty(), "{}; leave out the mean and the deviation",
            type == DType::UInt8 ? "a uint8 input takes the pixels as they are"
                                 : "an int8 input takes the pixels less 128");
    const Tensor whole = add(pixels, scalar(0.5)).cast(DType::UInt8);
    return type == DType::UInt8 ? whole : subtract(whole.cast(DType::Float32), scalar(128)).cast(type);
  }
  require(is_float(type), "an image cannot be an input of type {}; give a .npy file", name_of(type));
  require(std::count(options.deviation.begin(), options.deviation.end(), 0.0F) == 0, "a deviation is 0");
  const int64_t channels = pixels.shape()[2];
  Tensor values = multiply(pixels, per_channel({options.scale}, "scale", channels));
  if (!options.mean.empty()) values = subtract(values, per_channel(options.mean, "mean", channels));
  if (!options.deviation.empty())
    values = divide(values, per_channel(options.deviation, "deviation", channels));
  return values.cast(type);
}

}  // namespace

Tensor parse_image(std::string_view bytes, std::string_view source, DType type, const Shape& shape,
                   const ImageOptions& options) {
  return naming_source(source, [&] {
    const ImageLayout layout = layout_of(shape);
    const Tensor decoded = decode(bytes, layout.channels);
    const Tensor resized = resize(decoded, resized_extents(decoded.shape(), layout, options));
    Tensor values = normalize(crop_centre(resized, layout), type, options);
    if (options.bgr && layout.channels == 3) values = take(values, 2, Integers{2, 1, 0});
    Shape single = shape;
    if (single.size() == 4) single[0] = 1;
    return (layout.channels_first ? transpose(values, {2, 0, 1}) : values).reshaped(single);
  });
}

Tensor read_mask(const std::filesystem::path& path, int64_t height, int64_t width) {
  const std::string bytes = read_file(path, kMaxImageFileBytes);
  return naming_source(path.string(), [&] {
    const Tensor decoded = decode_image(bytes).cast(DType::Int32);
    const std::span<const int32_t> pixels = decoded.values<int32_t>();
    const auto nearest = [](int64_t index, int64_t to, int64_t from) {
      return (2 * index + 1) * from / (2 * to);
    };
    Tensor mask(DType::Int64, {height, width});
    const std::span<int64_t> classes = mask.mutable_values<int64_t>();
    for (int64_t index = 0; index < height * width; ++index) {
      const int64_t row = nearest(index / width, height, decoded.shape()[0]);
      const auto rgb =
          pixels.subspan(3 * (row * decoded.shape()[1] + nearest(index % width, width, decoded.shape()[1])));
      require(rgb[0] == rgb[1] && rgb[1] == rgb[2],
              "has colours or a palette; save the masks with each class's number as its grey level, or as "
              "one .npy");
      classes[index] = rgb[0];
    }
    return mask;
  });
}

Tensor read_image(const std::filesystem::path& path, DType type, const Shape& shape,
                  const ImageOptions& options) {
  return parse_image(read_file(path, kMaxImageFileBytes), path.string(), type, shape, options);
}

}  // namespace systile::host
