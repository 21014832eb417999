#pragma once

#include <cstdint>
#include <vector>

namespace systile {

enum class ImageFit : uint8_t {
  /// Resize to the input's height and width.
  Stretch,
  /// Resize with the aspect ratio kept, then cut out the centre.
  Crop,
};

/// Resizing is bilinear with antialiasing. A float input then gets (pixel * scale - mean) / deviation, with
/// pixels from 0 to 255; a uint8 input gets the pixels, and an int8 one the pixels less 128.
struct ImageOptions {
  ImageFit fit = ImageFit::Stretch;
  /// For Crop: the shorter side after resizing, such as 256 for a crop of 224. With 0, the least that covers
  /// the input.
  int64_t shorter_side = 0;
  float scale = 1.0F / 255;
  /// Each is empty, or has one value, or one for each channel.
  std::vector<float> mean;
  std::vector<float> deviation;
  /// The input has blue first. The mean and the deviation are still red, green and blue.
  bool bgr = false;

  bool operator==(const ImageOptions&) const = default;
};

}  // namespace systile
