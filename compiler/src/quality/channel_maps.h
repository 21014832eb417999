#pragma once

// What scaling and shifting a product's input channels does to the noise of rounding them and its weights.

#include <systile/compiler/calibrate.h>

namespace systile::quality {

/// value = scale * mapped + shift
struct ChannelMap {
  std::vector<double> scales;
  std::vector<double> shifts;
};

struct RatedMap {
  ChannelMap map;
  /// At the products' results, in arbitrary units.
  double noise = 0;
};

class MapChooser {
 public:
  /// Each of the weights is a matrix with a row for each channel. It borrows them.
  explicit MapChooser(std::vector<const Tensor*> weights);

  double noise_without_map(std::span<const ChannelStatistics> seen) const;
  /// The least noisy of a few ways to share the channels' imbalance with the weights. Channels that lie
  /// `period` apart within a run of `period * sharing` get one scale; their statistics must be equal.
  RatedMap best(std::span<const ChannelStatistics> seen, bool may_shift, int64_t period = 1,
                int64_t sharing = 1) const;
  /// One that moves the weights' own outliers into activations of 16 bits, if `other` leaves some result far
  /// noisier. That is so where a channel has outliers on both sides of the product.
  std::optional<ChannelMap> sparing_weights(std::span<const ChannelStatistics> channels,
                                            const ChannelMap& other) const;

 private:
  double noise(std::span<const ChannelStatistics> channels, const ChannelMap& map) const;
  /// What rounding the weights adds to each result.
  std::vector<double> weight_noises(std::span<const ChannelStatistics> channels, const ChannelMap& map) const;

  std::vector<const Tensor*> weights_;
  /// For each channel, the sum of its weights' squares.
  std::vector<double> squares_;
};

}  // namespace systile::quality
