#include "quality/channel_maps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace systile::quality {
namespace {

/// The powers of a channel's spread, and of its weights' size, that make its scale. With all of the spread,
/// every channel's extreme would lie at the end of the range, and other data beyond it.
constexpr std::array<std::pair<double, double>, 6> kPowers{
    {{0, 0}, {0.25, 0}, {0.25, 0.25}, {0.5, 0}, {0.5, 0.5}, {0.75, 0.25}}};

/// Channels whose peaks are usually this many deviations out fire rarely, as those after a GELU do.
constexpr double kRareDeviations = 6;
/// Of those, only the few above this quantile are outliers. Other data may take any of the rest as far.
constexpr double kOrdinaryShare = 0.99;
/// A product that reads 16 bits takes twice as long, and must divide its worst result's noise by this.
constexpr double kLeastGainOfWide = 32;

double quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + static_cast<int64_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// None counts as far below the usual.
std::vector<double> raised(std::vector<double> values) {
  const double least = std::max({quantile(values, 0.5) / 2, std::ranges::max(values) / 4096, 1e-20});
  for (double& value : values) value = std::max(value, least);
  return values;
}

/// With the extremes that other data may reach, since a channel that the samples hardly woke may wake there.
std::vector<ChannelStatistics> foreseen(std::span<const ChannelStatistics> seen) {
  std::vector<ChannelStatistics> channels(seen.begin(), seen.end());
  std::vector<double> above;
  std::vector<double> below;
  std::vector<double> peaks;
  for (const ChannelStatistics& channel : channels) {
    const double peak = std::max(above.emplace_back(channel.max - channel.mean),
                                 below.emplace_back(channel.mean - channel.min));
    peaks.push_back(peak / (std::sqrt(channel.variance) + 1e-20));
  }
  if (quantile(peaks, 0.5) < kRareDeviations) return channels;
  const auto up = static_cast<float>(quantile(above, kOrdinaryShare));
  const auto down = static_cast<float>(quantile(below, kOrdinaryShare));
  for (ChannelStatistics& channel : channels) {
    channel.max = std::max(channel.max, channel.mean + up);
    channel.min = std::min(channel.min, channel.mean - down);
  }
  return channels;
}

}  // namespace

MapChooser::MapChooser(std::vector<const Tensor*> weights)
    : weights_(std::move(weights)), squares_(weights_.front()->shape()[0]) {
  for (const Tensor* matrix : weights_) {
    const int64_t width = matrix->shape()[1];
    for (size_t channel = 0; channel < squares_.size(); ++channel) {
      for (const float weight : matrix->values<float>().subspan(channel * width, width))
        squares_[channel] += weight * weight;
    }
  }
}

std::vector<double> MapChooser::weight_noises(std::span<const ChannelStatistics> channels,
                                              const ChannelMap& map) const {
  double variance = 0;
  for (size_t c = 0; c < channels.size(); ++c)
    variance += channels[c].variance / (map.scales[c] * map.scales[c]);
  std::vector<double> noises;
  for (const Tensor* matrix : weights_) {
    std::vector<float> largest(matrix->shape()[1]);
    const float* weight = matrix->values<float>().data();
    for (const double scale : map.scales) {
      const auto factor = static_cast<float>(scale);
      for (float& most : largest) most = std::max(most, std::abs(*weight++) * factor);
    }
    for (const double most : largest) noises.push_back(most * most * variance);
  }
  return noises;
}

double MapChooser::noise(std::span<const ChannelStatistics> channels, const ChannelMap& map) const {
  double low = 0;
  double high = 0;
  double weight_squares = 0;
  for (size_t c = 0; c < channels.size(); ++c) {
    const double scale = map.scales[c];
    low = std::min(low, (channels[c].min - map.shifts[c]) / scale);
    high = std::max(high, (channels[c].max - map.shifts[c]) / scale);
    weight_squares += squares_[c] * scale * scale;
  }
  const std::vector<double> noises = weight_noises(channels, map);
  return std::accumulate(noises.begin(), noises.end(), std::pow((high - low) / 2, 2) * weight_squares);
}

double MapChooser::noise_without_map(std::span<const ChannelStatistics> seen) const {
  const std::vector<ChannelStatistics> channels = foreseen(seen);
  return noise(channels, {std::vector(channels.size(), 1.0), std::vector(channels.size(), 0.0)});
}

RatedMap MapChooser::best(std::span<const ChannelStatistics> seen, bool may_shift, int64_t period,
                          int64_t sharing) const {
  const std::vector<ChannelStatistics> channels = foreseen(seen);
  ChannelMap map{std::vector<double>(channels.size()), {}};
  std::vector<double> spreads;
  std::vector<double> sizes(channels.size());
  for (int64_t c = 0; const ChannelStatistics& channel : channels) {
    const double shift = map.shifts.emplace_back(may_shift ? (double{channel.min} + channel.max) / 2 : 0);
    spreads.push_back(std::max(channel.max - shift, shift - channel.min));
    const int64_t first = c / (period * sharing) * period * sharing + c % period;
    for (int64_t sharer = 0; sharer < sharing; ++sharer) sizes[c] += squares_[first + sharer * period];
    sizes[c] = std::sqrt(sizes[c]);
    ++c;
  }
  spreads = raised(std::move(spreads));
  sizes = raised(std::move(sizes));
  std::optional<RatedMap> best;
  for (const auto& [of_spread, of_size] : kPowers) {
    for (size_t c = 0; c < spreads.size(); ++c)
      map.scales[c] = std::pow(spreads[c], of_spread) / std::pow(sizes[c], of_size);
    if (const double found = noise(channels, map); !best || found < best->noise) best = {map, found};
  }
  return best.value();
}

std::optional<ChannelMap> MapChooser::sparing_weights(std::span<const ChannelStatistics> channels,
                                                      const ChannelMap& other) const {
  std::vector<double> largest(channels.size());
  for (const Tensor* matrix : weights_) {
    const int64_t width = matrix->shape()[1];
    for (size_t c = 0; c < largest.size(); ++c) {
      for (const float weight : matrix->values<float>().subspan(c * width, width))
        largest[c] = std::max<double>(largest[c], std::abs(weight));
    }
  }
  const double ordinary = quantile(largest, kOrdinaryShare) + 1e-20;
  ChannelMap map{{}, std::vector(channels.size(), 0.0)};
  for (const double weight : largest) map.scales.push_back(ordinary / std::max(weight, ordinary));
  const auto worst = [&](const ChannelMap& each) { return std::ranges::max(weight_noises(channels, each)); };
  return kLeastGainOfWide * worst(map) < worst(other) ? std::optional(std::move(map)) : std::nullopt;
}

}  // namespace systile::quality
