#include <stb_image.h>
#include <systile/host/image.h>
#include <systile/isa/file.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <memory>

#include "arithmetic.h"
#include "io/source.h"
#include "layout.h"

namespace systile::host {
namespace {

constexpr int64_t kMaxImageFileBytes = int64_t{1} << 29;
constexpr std::string_view kPngSignature = "\x89PNG";
constexpr std::string_view kJpegSignature = "\xff\xd8\xff";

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

/// Height x width x channels.
Tensor decode(std::string_view bytes, int64_t channels) {
  // stb has decoders for rarer formats too, which are kept out of reach.
  require(bytes.starts_with(kPngSignature) || bytes.starts_with(kJpegSignature),
          "is not a PNG or JPEG image");
  require(std::ssize(bytes) <= kMaxImageFileBytes, "is too large: the limit is {} bytes", kMaxImageFileBytes);
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const auto length = static_cast<int>(bytes.size());
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  const auto check = [](bool is_decoded) { require(is_decoded, "the image is damaged or cut short"); };
  check(stbi_info_from_memory(data, length, &width, &height, &stored_channels) != 0);
  require(int64_t{width} * height <= kMaxImagePixels, "the image is {} x {}; the limit is {} pixels", width,
          height, kMaxImagePixels);
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(data, length, &width, &height, &stored_channels, static_cast<int>(channels)),
      stbi_image_free);
  check(pixels != nullptr);
  const Shape shape{height, width, channels};
  return {DType::UInt8, shape, std::as_bytes(std::span(pixels.get(), element_count(shape)))};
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
  if (type == DType::UInt8) {
    require(options.mean.empty() && options.deviation.empty(),
            "a uint8 input takes the pixels as they are; leave out the mean and the deviation");
    return add(pixels, scalar(0.5)).cast(type);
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

bool is_image_path(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

Tensor parse_image(std::string_view bytes, std::string_view source, DType type, const Shape& shape,
                   const ImageOptions& options) {
  return naming_source(source, [&] {
    const ImageLayout layout = layout_of(shape);
    const Tensor decoded = decode(bytes, layout.channels).cast(DType::Float32);
    const Tensor resized = resize(decoded, resized_extents(decoded.shape(), layout, options));
    const Tensor values = normalize(crop_centre(resized, layout), type, options);
    Shape single = shape;
    if (single.size() == 4) single[0] = 1;
    return (layout.channels_first ? transpose(values, {2, 0, 1}) : values).reshaped(single);
  });
}

Tensor read_image(const std::filesystem::path& path, DType type, const Shape& shape,
                  const ImageOptions& options) {
  return parse_image(read_file(path, kMaxImageFileBytes), path.string(), type, shape, options);
}

}  // namespace systile::host
