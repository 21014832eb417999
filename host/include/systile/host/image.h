#pragma once

#include <systile/isa/tensor.h>

#include <filesystem>
#include <string_view>

namespace systile::host {

inline constexpr int64_t kMaxImagePixels = int64_t{1} << 26;

enum class ImageFit : uint8_t {
  /// Resize to the input's height and width.
  Stretch,
  /// Resize with the aspect ratio kept, then cut out the centre.
  Crop,
};

/// Resizing is bilinear with antialiasing. A float input then gets (pixel * scale - mean) / deviation, with
/// pixels from 0 to 255; a uint8 input gets the pixels.
struct ImageOptions {
  ImageFit fit = ImageFit::Stretch;
  /// For Crop: the shorter side after resizing, such as 256 for a crop of 224. With 0, the least that covers
  /// the input.
  int64_t shorter_side = 0;
  float scale = 1.0F / 255;
  /// Each is empty, or has one value, or one for each channel.
  std::vector<float> mean;
  std::vector<float> deviation;
};

/// Whether the name ends in .png, .jpg or .jpeg, in any case.
bool is_image_path(const std::filesystem::path& path);

/// Reads a PNG or JPEG file as a model's input. `shape` is NCHW, NHWC, CHW or HWC with 1 (grey) or 3 (RGB)
/// channels; if both readings fit, channels come first. The result has that shape with a batch of 1. `type`
/// is uint8 or a float type. Transparency and EXIF rotation are ignored. Throws Error, naming the file.
Tensor read_image(const std::filesystem::path& path, DType type, const Shape& shape,
                  const ImageOptions& options = {});

/// The same, in memory. `source` is what errors call the bytes.
Tensor parse_image(std::string_view bytes, std::string_view source, DType type, const Shape& shape,
                   const ImageOptions& options = {});

}  // namespace systile::host
