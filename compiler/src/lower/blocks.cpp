#include "lower/blocks.h"

#include <systile/isa/arithmetic.h>

#include <algorithm>
#include <cmath>
#include <optional>

namespace systile::ir {
namespace {

constexpr int kLeastNibble = -8;
constexpr float kMostNibble = 7;
/// Float's own rounding, with room for a few multiplications.
constexpr float kTolerance = 1e-4F;

/// For magnitudes up to 8, without a library call.
int nearest(float real) { return static_cast<int>(real + 8.5F) - 8; }

std::optional<float> scale_of(std::span<const float> weights) {
  float extreme = 0;
  for (const float weight : weights) extreme = std::abs(weight) > std::abs(extreme) ? weight : extreme;
  if (!std::isnormal(extreme)) return extreme == 0 ? std::optional(0.0F) : std::nullopt;
  for (int nibble = kLeastNibble; nibble < 0; ++nibble) {
    const float inverse = static_cast<float>(nibble) / extreme;
    const auto fits = [&](float weight) {
      const float level = weight * inverse;
      return level < kMostNibble + 0.5F && std::abs(level - static_cast<float>(nearest(level))) <= kTolerance;
    };
    if (std::ranges::all_of(weights, fits)) return extreme / static_cast<float>(nibble);
  }
  return std::nullopt;
}

}  // namespace

std::vector<float> block_scales(std::span<const float> weights, int64_t size) {
  std::vector<float> scales;
  for (int64_t first = 0; first < std::ssize(weights); first += size) {
    const std::optional<float> scale = scale_of(weights.subspan(first, size));
    if (!scale) return {};
    scales.push_back(*scale);
  }
  return scales;
}

void round_block(std::span<const float> weights, float scale, float factor, int16_t* integers) {
  const int64_t level = std::clamp<int64_t>(std::lround(8 * scale * factor), -INT8_MAX, INT8_MAX);
  const float inverse = scale == 0 ? 0 : 1 / scale;
  for (const float weight : weights)
    *integers++ = int16_t{isa::unpacked_weight(nearest(weight * inverse), level)};
}

}  // namespace systile::ir
