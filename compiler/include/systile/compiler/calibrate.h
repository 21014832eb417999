#pragma once

#include <systile/compiler/graph.h>
#include <systile/isa/samples.h>

#include <span>

namespace systile {

/// In a smaller tensor no extreme can be called rare, and one saturated element matters.
inline constexpr int64_t kLargeTensor = 4096;

struct ChannelStatistics {
  float min = 0;
  float max = 0;
  float mean = 0;
  float variance = 0;
};

struct Range {
  /// What the integer quantisation should cover. It contains zero, and is empty only if the value was always
  /// zero.
  float low = 0;
  float high = 0;
  /// The extremes that were seen.
  float min = 0;
  float max = 0;
  /// One for each index of axis 1, or just one if the rank is below 2.
  std::vector<ChannelStatistics> channels{};
  /// If not, the figures describe the finite elements, and the value cannot be quantised.
  bool finite = true;
  /// Whether every element was a whole number, as pixels and class numbers are.
  bool whole = false;
  /// Whether one element can decide an output: the value is a score, or leads to a global maximum.
  bool keeps_peaks = false;
  bool may_clip = false;
};

/// For each float input and computed float value.
using Ranges = std::map<std::string, Range>;

struct CalibrationOptions {
  /// 8 or 16. Wider elements can spare more headroom.
  int bits = 8;
  /// Widens every range by this factor, on top of the usual headroom.
  double headroom = 1;
  /// Sees each sample in turn, with the outputs that float gives for it.
  std::function<void(int64_t index, const Sample& sample, const std::vector<Tensor>& outputs)> observe{};
};

struct Calibration {
  Ranges ranges;
  /// The samples that hold a value's largest or smallest peak, with those that hold the most first.
  std::vector<int64_t> extreme_samples;
};

/// Runs the samples in float, once. Ranges cover the extremes, with headroom where other data is likely to go
/// further. Throws Error if a sample does not fit the graph, or if an input's infinity or NaN spoils an
/// output.
Calibration calibrate(const Graph& graph, const SampleStream& samples,
                      const CalibrationOptions& options = {});

/// Narrows each range that may clip to the 8-bit one with the least squared error over the samples. Nothing
/// if none may.
std::optional<Ranges> clip_rare_extremes(const Graph& graph, std::span<const Sample> samples, Ranges ranges);

}  // namespace systile
