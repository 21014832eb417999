#include <systile/compiler/calibrate.h>
#include <systile/compiler/interpret.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "calibrate/headroom.h"

namespace systile {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

struct Extremes {
  float min = kInfinity;
  float max = -kInfinity;
};

Extremes both(const Extremes& a, const Extremes& b) {
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

struct Channel {
  Extremes extremes;
  double sum = 0;
  double squares = 0;
  int64_t count = 0;

  /// Returns the extremes of these values. Infinities and NaNs are left out.
  Extremes add(std::span<const float> values) {
    Channel run;  // A local one stays in registers.
    for (const float value : values) {
      if (!std::isfinite(value)) continue;
      run = {both(run.extremes, {value, value}), run.sum + value, run.squares + double{value} * value,
             run.count + 1};
    }
    *this = {both(extremes, run.extremes), sum + run.sum, squares + run.squares, count + run.count};
    return run.extremes;
  }

  ChannelStatistics statistics() const {
    if (count == 0) return {};
    const double mean = sum / static_cast<double>(count);
    return {extremes.min, extremes.max, static_cast<float>(mean),
            static_cast<float>(std::max(squares / static_cast<double>(count) - mean * mean, 0.0))};
  }
};

/// What the samples have shown of one value.
class Statistics {
 public:
  void add(const Tensor& tensor, int64_t sample) {
    const Shape& shape = tensor.shape();
    channels_.resize(shape.size() < 2 ? 1 : shape[1]);
    const std::span<const float> values = tensor.values<float>();
    const size_t run = shape.size() < 2 ? values.size() : element_count({shape.begin() + 2, shape.end()});
    Extremes own;
    for (size_t start = 0; start < values.size();) {
      for (Channel& channel : channels_) {
        own = both(own, channel.add(values.subspan(start, run)));
        start += run;
      }
    }
    elements_ += tensor.size();
    whole_ = whole_ && std::ranges::all_of(values, [](float value) { return value == std::trunc(value); });
    if (own.min <= own.max) add_extremes(own, sample);
  }

  Range range() const {
    Range range;
    if (samples_ > 0) range = {std::min(all_.min, 0.0F), std::max(all_.max, 0.0F), all_.min, all_.max};
    int64_t finite = 0;
    for (const Channel& channel : channels_) {
      range.channels.push_back(channel.statistics());
      finite += channel.count;
    }
    range.finite = finite == elements_;
    range.whole = whole_;
    return range;
  }

  UsualExtremes usual() const {
    return samples_ > 0 ? UsualExtremes{sum_of_mins_ / samples_, sum_of_maxes_ / samples_, samples_}
                        : UsualExtremes{};
  }

  void vote(std::map<int64_t, int64_t>& votes) const {
    if (samples_ == 0) return;
    ++votes[loudest_.second];
    ++votes[quietest_.second];
  }

 private:
  void add_extremes(const Extremes& own, int64_t sample) {
    all_ = both(all_, own);
    sum_of_mins_ += own.min;
    sum_of_maxes_ += own.max;
    ++samples_;
    const float peak = std::max(-own.min, own.max);
    if (peak > loudest_.first) loudest_ = {peak, sample};
    if (peak < quietest_.first) quietest_ = {peak, sample};
  }

  std::vector<Channel> channels_;
  int64_t elements_ = 0;
  bool whole_ = true;
  Extremes all_;
  double sum_of_mins_ = 0;
  double sum_of_maxes_ = 0;
  int64_t samples_ = 0;
  /// A peak, and its sample.
  std::pair<float, int64_t> loudest_{-kInfinity, 0};
  std::pair<float, int64_t> quietest_{kInfinity, 0};
};

bool is_finite(const Tensor& tensor) {
  if (!is_float(tensor.type())) return true;
  const Tensor wide = tensor.cast(DType::Float64);
  return std::ranges::all_of(wide.values<double>(), [](double value) { return std::isfinite(value); });
}

/// A mask may hold infinities, which go no further than its softmax. Others are damage.
void check_sample(const Graph& graph, const Sample& sample, int64_t index,
                  const std::vector<Tensor>& outputs) {
  if (std::ranges::all_of(outputs, is_finite)) return;
  for (size_t input = 0; input < sample.size(); ++input) {
    require(is_finite(sample[input]),
            "{}: '{}' has an infinity or a NaN in calibration sample {}; check the samples and their scaling",
            graph.source, graph.inputs[input], index);
  }
}

std::vector<int64_t> by_most_votes(const std::map<int64_t, int64_t>& votes) {
  std::vector<int64_t> samples;
  for (const auto& vote : votes) samples.push_back(vote.first);
  std::ranges::stable_sort(samples, std::greater(), [&](int64_t sample) { return votes.at(sample); });
  return samples;
}

}  // namespace

Calibration calibrate(const Graph& graph, const SampleStream& samples, const CalibrationOptions& options) {
  ensure(options.bits == 8 || options.bits == 16, "calibration is for 8 or 16 bits");
  require(samples.count > 0, "{}: calibration needs at least one sample", graph.source);
  std::unordered_map<std::string, Statistics> seen;
  Stream stream(graph);
  for (int64_t index = 0; index < samples.count; ++index) {
    InterpretOptions interpreting;
    interpreting.observe = [&](const std::string& name, const Tensor& value) {
      if (is_float(value.type())) seen[name].add(value.cast(DType::Float32), index);
    };
    const Sample sample = samples.read(index);
    const std::vector<Tensor> outputs = stream.step(sample, interpreting);
    check_sample(graph, sample, index, outputs);
    if (options.observe) options.observe(index, sample, outputs);
  }

  Calibration calibration;
  const Headroom headroom(graph, options);
  std::map<int64_t, int64_t> votes;
  for (const auto& [name, statistics] : seen) {
    calibration.ranges[name] = headroom.widen(name, statistics.range(), statistics.usual());
    statistics.vote(votes);
  }
  calibration.extreme_samples = by_most_votes(votes);
  return calibration;
}

}  // namespace systile
