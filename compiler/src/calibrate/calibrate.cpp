// One run over the samples finds each value's extremes, and for 8 bits a second fills histograms between
// them.

#include <systile/compiler/calibrate.h>
#include <systile/compiler/interpret.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "calibrate/histogram.h"
#include "passes/movement.h"

namespace systile {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// One bit of sixteen, for inputs that go further than the samples did.
constexpr float kHeadroom = 2;
/// With fewer elements than this, over all the samples, no extreme can be called rare.
constexpr int64_t kMinElementsToClip = 4096;
/// Rounding errors average out in the next layer, whereas clipping pulls one way on the strongest responses.
constexpr double kClippingWeight = 4;

struct Tally {
  float min = kInfinity;
  float max = -kInfinity;
  double sum = 0;
  int64_t count = 0;

  void add(std::span<const float> values) {
    Tally run = *this;  // A local copy stays in registers.
    for (const float value : values) {
      if (!std::isfinite(value)) continue;
      run.min = std::min(run.min, value);
      run.max = std::max(run.max, value);
      run.sum += value;
      ++run.count;
    }
    *this = run;
  }
};

struct Observations {
  std::vector<Tally> channels;
  int64_t elements = 0;

  void add(const Tensor& tensor) {
    const Shape& shape = tensor.shape();
    channels.resize(shape.size() < 2 ? 1 : shape[1]);
    const std::span<const float> values = tensor.values<float>();
    const size_t run = shape.size() < 2 ? values.size() : element_count({shape.begin() + 2, shape.end()});
    for (size_t start = 0; start < values.size(); start += run) {
      channels[start / run % channels.size()].add(values.subspan(start, run));
    }
    elements += tensor.size();
  }

  bool all_finite() const {
    int64_t finite = 0;
    for (const Tally& channel : channels) finite += channel.count;
    return finite == elements;
  }

  Range extremes() const {
    Range range{0, 0, kInfinity, -kInfinity, {}, all_finite()};
    for (const Tally& channel : channels) {
      range.channels.emplace_back();
      if (channel.count == 0) continue;
      range.channels.back() = {channel.min, channel.max, static_cast<float>(channel.sum / channel.count)};
      range.min = std::min(range.min, channel.min);
      range.max = std::max(range.max, channel.max);
    }
    if (range.min > range.max) range.min = range.max = 0;
    range.low = std::min(range.min, 0.0F);
    range.high = std::max(range.max, 0.0F);
    return range;
  }
};

/// The values whose extremes are the answer: the outputs, logits, and what is only moved or scaled into
/// those.
std::set<std::string> find_unclippable(const Graph& graph) {
  static const std::set<std::string_view> kPicksExtremes{"ArgMax",     "ArgMin",  "Exp",
                                                         "LogSoftmax", "Softmax", "TopK"};
  static const std::set<std::string_view> kPassesOn{"Add", "Cast", "Div", "Mul", "Relu", "Sigmoid", "Sub"};
  std::set<std::string> found(graph.outputs.begin(), graph.outputs.end());
  const auto is_found = [&](const std::string& name) { return found.contains(name); };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool passes_on = moved_input_count(*node) > 0 || kPassesOn.contains(node->op);
    if (kPicksExtremes.contains(node->op) ||
        (passes_on && std::any_of(node->outputs.begin(), node->outputs.end(), is_found))) {
      found.insert(node->inputs.begin(), node->inputs.end());
    }
  }
  return found;
}

class Calibrator {
 public:
  Calibrator(const Graph& graph, std::span<const Sample> samples, const CalibrationOptions& options)
      : graph_(graph), samples_(samples), options_(options) {}

  std::map<std::string, Range> run() {
    std::map<std::string, Range> ranges = find_extremes();
    if (options_.bits == 8) {
      clip_rare_extremes(ranges);
      return ranges;
    }
    constexpr float kLargest = std::numeric_limits<float>::max();
    for (auto& [name, range] : ranges) {
      range.low = std::max(range.low * kHeadroom, -kLargest);
      range.high = std::min(range.high * kHeadroom, kLargest);
    }
    return ranges;
  }

 private:
  void report(int64_t steps) {
    done_ += steps;
    if (options_.progress) options_.progress(done_, std::ssize(samples_) * (options_.bits == 8 ? 2 : 1));
  }

  void observe_samples(const std::function<void(const std::string&, const Tensor&)>& observe) {
    InterpretOptions interpreting;
    interpreting.observe = [&](const std::string& name, const Tensor& value) {
      if (is_float(value.type())) observe(name, value.cast(DType::Float32));
    };
    for (const Sample& sample : samples_) {
      interpret(graph_, sample, interpreting);
      report(1);
    }
  }

  std::map<std::string, Range> find_extremes() {
    std::map<std::string, Observations> seen;
    observe_samples([&](const std::string& name, const Tensor& value) {
      seen[name].add(value);
      if (options_.allow_non_finite || seen[name].all_finite()) return;
      fail("{}: '{}' has an infinity or a NaN on calibration sample {}; check the samples and their scaling",
           graph_.source, name, done_);
    });
    std::map<std::string, Range> ranges;
    for (const auto& [name, observations] : seen) ranges[name] = observations.extremes();
    return ranges;
  }

  void clip_rare_extremes(std::map<std::string, Range>& ranges) {
    const std::set<std::string> unclippable = find_unclippable(graph_);
    std::map<std::string, Histogram> histograms;
    for (const auto& [name, range] : ranges) {
      const Value& value = graph_.values.at(name);
      const bool is_plentiful = element_count(value.shape) * std::ssize(samples_) >= kMinElementsToClip;
      if (is_plentiful && range.low < range.high && !value.quantization && !unclippable.contains(name)) {
        histograms.emplace(name, Bounds{range.low, range.high});
      }
    }
    if (histograms.empty()) return report(std::ssize(samples_));
    observe_samples([&](const std::string& name, const Tensor& value) {
      if (const auto found = histograms.find(name); found != histograms.end())
        found->second.add(value.values<float>());
    });
    for (const auto& [name, histogram] : histograms) {
      const Bounds best = histogram.best_bounds(256, kClippingWeight);
      ranges[name].low = best.low;
      ranges[name].high = best.high;
    }
  }

  const Graph& graph_;
  std::span<const Sample> samples_;
  const CalibrationOptions& options_;
  int64_t done_ = 0;
};

}  // namespace

std::map<std::string, Range> calibrate(const Graph& graph, std::span<const Sample> samples,
                                       const CalibrationOptions& options) {
  ensure(options.bits == 8 || options.bits == 16, "calibration is for 8 or 16 bits");
  require(!samples.empty(), "{}: calibration needs at least one sample", graph.source);
  return Calibrator(graph, samples, options).run();
}

}  // namespace systile
