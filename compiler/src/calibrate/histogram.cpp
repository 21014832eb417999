#include "calibrate/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace systile {
namespace {

constexpr int kBins = 2048;
/// Each round settles one end with the other held still.
constexpr int kSearchRounds = 3;

/// For each bin edge, the squared distance to it, in bins, summed over the values below it.
std::vector<double> clipping_errors(const std::vector<int64_t>& counts) {
  std::vector<double> errors(counts.size() + 1);
  double below = 0;
  double distances = 0;
  for (size_t edge = 1; edge < errors.size(); ++edge) {
    const auto count = static_cast<double>(counts[edge - 1]);
    errors[edge] = errors[edge - 1] + 2 * distances + below + count / 3;
    distances += below + count / 2;
    below += count;
  }
  return errors;
}

}  // namespace

Histogram::Histogram(Bounds bounds) : bounds_(bounds), counts_(kBins) {}

void Histogram::add(std::span<const float> values) {
  const double bins_per_unit = kBins / (double{bounds_.high} - bounds_.low);
  for (const float value : values) {
    const bool counts = value != 0 && value >= bounds_.low && value <= bounds_.high;
    // No branch: after a Relu it would go either way at random.
    const double position = (double{counts ? value : 0.0F} - bounds_.low) * bins_per_unit;
    counts_[std::min(static_cast<int>(position), kBins - 1)] += counts ? 1 : 0;
  }
}

Bounds Histogram::best_bounds(int levels, double clipping_weight) const {
  const std::vector<double> below = clipping_errors(counts_);
  const std::vector<double> above = clipping_errors({counts_.rbegin(), counts_.rend()});
  const auto total = static_cast<double>(std::accumulate(counts_.begin(), counts_.end(), int64_t{0}));
  const auto error = [&](int low, int high) {
    const double step = static_cast<double>(high - low) / (levels - 1);
    return total * step * step / 12 + clipping_weight * (below[low] + above[kBins - high]);
  };
  const double width = (double{bounds_.high} - bounds_.low) / kBins;
  const double zero = -bounds_.low / width;
  int low = 0;
  int high = kBins;
  for (int round = 0; round < kSearchRounds; ++round) {
    for (int edge = kBins; edge > zero; --edge) high = error(low, edge) < error(low, high) ? edge : high;
    for (int edge = 0; edge < zero; ++edge) low = error(edge, high) < error(low, high) ? edge : low;
  }
  return {std::min(static_cast<float>(bounds_.low + low * width), 0.0F),
          std::max(static_cast<float>(bounds_.high - (kBins - high) * width), 0.0F)};
}

}  // namespace systile
