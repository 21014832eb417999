// Each element of an output is traced back, through the nodes that only move it, to a channel of the value
// that it came from. Channels of one kind and of like magnitude then make a part.

#include "quality/parts.h"

#include <systile/host/evaluate.h>

#include <algorithm>
#include <cmath>

#include "ir/uses.h"
#include "operators/operator.h"
#include "simplify/movement.h"

namespace systile::quality {
namespace {

/// The magnitudes within a part are at most 2^this apart.
constexpr int kOctaves = 4;
constexpr int kMostMagnitudes = 8;
/// With fewer values than this, or with mostly zeros, a channel's own magnitude is chance.
constexpr int64_t kLeastEvidence = 8;
/// A gap counts if chance would make it once in 2^this times, and one in so many values lie below it.
constexpr double kGapEvidence = 10;
constexpr int64_t kLeastShareBelow = 16;
/// What lies this far down is float's own rounding of a zero.
constexpr int kFloatOctaves = 16;

/// A value that an output's elements come from. Its channels have consecutive labels.
struct Origin {
  PartKind kind = PartKind::Real;
  int32_t first_label = 0;
  int32_t channels = 1;
  /// Its channels are one vector, of which training may have switched some off by their gains.
  bool is_normalised = false;
};

struct Moments {
  double count = 0;
  double nonzero = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) {
    ++count;
    nonzero += value != 0 ? 1 : 0;
    sum += value;
    squares += value * value;
  }
  double deviation() const { return std::sqrt(std::max(squares / count - std::pow(sum / count, 2), 0.0)); }
};

bool only_converts(const Node& node) { return node.op == "QuantizeLinear" || node.op == "DequantizeLinear"; }

/// The values that follow a normalisation with no product between.
std::unordered_set<std::string> find_normalised(const Graph& graph) {
  std::unordered_set<std::string> found;
  const auto is_found = [&](const std::string& name) { return found.contains(name); };
  for (const Node& node : graph.nodes) {
    if (ir::normalises(node) ||
        (!ir::has_role(node, ir::Role::Array) && std::ranges::any_of(node.inputs, is_found)))
      found.insert(node.outputs[0]);
  }
  return found;
}

class Tracer {
 public:
  Tracer(const Graph& graph, const Ranges& ranges)
      : graph_(graph), ranges_(ranges), uses_(graph), normalised_(find_normalised(graph)) {}

  /// Each element's label, for channels that lie on that axis; -1 is the last.
  Tensor trace(const std::string& output, int64_t axis) {
    origins.clear();
    labels_.clear();
    axis_ = axis;
    for (const size_t index : movers_before(output)) move_labels(graph_.nodes[index]);
    return labels_of(output);
  }

  std::vector<Origin> origins;

 private:
  /// How many leading inputs the node only moves or converts.
  size_t moved_inputs(const Node& node) const {
    if (only_converts(node)) return 1;
    if (node.op == "Cast") return is_float(graph_.values.at(node.outputs[0]).type) ? 1 : 0;
    if (node.op == "Pad" || node.op.ends_with("MaxPool") || node.op == "Resize") return 0;
    const size_t count = moved_input_count(node);
    const auto is_setting = [&](const std::string& name) {
      return name.empty() || graph_.values.at(name).constant;
    };
    return std::ranges::all_of(std::span(node.inputs).subspan(count), is_setting) ? count : 0;
  }

  /// In running order.
  std::vector<size_t> movers_before(const std::string& output) const {
    std::unordered_set<size_t> found;
    for (Names pending{output}; !pending.empty();) {
      const std::optional<size_t> producer = uses_.producer(pending.back());
      pending.pop_back();
      const size_t count = producer ? moved_inputs(graph_.nodes[*producer]) : 0;
      if (count == 0 || !found.insert(*producer).second) continue;
      std::copy_n(graph_.nodes[*producer].inputs.begin(), count, std::back_inserter(pending));
    }
    std::vector<size_t> movers(found.begin(), found.end());
    std::ranges::sort(movers);
    return movers;
  }

  void move_labels(const Node& node) {
    if (only_converts(node) || node.op == "Cast") {
      labels_[node.outputs[0]] = labels_of(node.inputs[0]);
      return;
    }
    std::vector<const Tensor*> inputs;
    for (const size_t count = moved_inputs(node); const std::string& name : node.inputs) {
      const bool moves = inputs.size() < count;
      inputs.push_back(moves ? &labels_of(name) : name.empty() ? nullptr : &*graph_.values.at(name).constant);
    }
    const std::vector<Tensor> moved = host::evaluate(node, inputs);
    for (size_t i = 0; i < moved.size(); ++i) labels_[node.outputs[i]] = moved[i];
  }

  PartKind kind_of(const std::string& name) const {
    const DType type = graph_.values.at(name).type;
    const std::optional<size_t> producer = uses_.producer(name);
    if (!producer) return PartKind::Real;
    const Node& node = graph_.nodes[*producer];
    if (node.op == "Sigmoid" || node.op == "Softmax") return PartKind::Probability;
    // Truncating a measurement leaves a measurement.
    const auto source = node.op == "Cast" ? ranges_.find(node.inputs[0]) : ranges_.end();
    if (source != ranges_.end() && !source->second.whole && type != DType::Bool) return PartKind::Real;
    return is_float(type) || node.op.ends_with("Integer") ? PartKind::Real : PartKind::Discrete;
  }

  const Tensor& labels_of(const std::string& name) {
    if (const auto found = labels_.find(name); found != labels_.end()) return found->second;
    const Shape& shape = graph_.values.at(name).shape;
    Origin origin{kind_of(name), origins.empty() ? 0 : origins.back().first_label + origins.back().channels};
    origin.is_normalised = normalised_.contains(name);
    int64_t run = 1;
    if (origin.kind == PartKind::Real && shape.size() >= 2) {
      const auto axis = (axis_ < 0 ? shape.end() : shape.begin()) + axis_;
      origin.channels = static_cast<int32_t>(*axis);
      run = element_count({axis + 1, shape.end()});
    }
    origins.push_back(origin);
    Tensor labels(DType::Int32, shape);
    for (int64_t i = 0; int32_t & label : labels.mutable_values<int32_t>())
      label = origin.first_label + static_cast<int32_t>(i++ / run % origin.channels);
    return labels_[name] = labels;
  }

  const Graph& graph_;
  const Ranges& ranges_;
  ir::Uses uses_;
  std::unordered_set<std::string> normalised_;
  int64_t axis_ = 0;
  std::unordered_map<std::string, Tensor> labels_;
};

/// For each label, how much its channel varies; or, where that is not known, its origin's magnitude.
std::vector<double> magnitudes_of(const std::vector<Origin>& origins, std::span<const int32_t> labels,
                                  std::span<const std::vector<Tensor>> expected, size_t output) {
  std::vector<Moments> channels(origins.back().first_label + origins.back().channels);
  for (const std::vector<Tensor>& outputs : expected) {
    const Tensor wide = outputs[output].cast(DType::Float64);
    for (size_t i = 0; const double value : wide.values<double>()) {
      if (std::isfinite(value)) channels[labels[i]].add(value);
      ++i;
    }
  }
  std::vector<double> magnitudes;
  for (const Origin& origin : origins) {
    const std::span own = std::span(channels).subspan(origin.first_label, origin.channels);
    double squares = 0;
    double count = 0;
    for (const Moments& channel : own) {
      squares += channel.squares;
      count += channel.count;
    }
    const double whole = std::sqrt(squares / std::max(count, 1.0));
    const double dead = origin.is_normalised ? std::ldexp(whole, -kFloatOctaves) : 0;
    for (const Moments& channel : own) {
      const bool is_known = channel.nonzero >= std::max<double>(kLeastEvidence, channel.count / 2) &&
                            channel.deviation() > dead;
      const double magnitude = is_known ? channel.deviation() : whole;
      magnitudes.push_back(origin.kind == PartKind::Real ? magnitude : 0);
    }
  }
  return magnitudes;
}

Partition partition(const std::vector<Origin>& origins, std::span<const int32_t> labels,
                    std::span<const std::vector<Tensor>> expected, size_t output) {
  const std::vector<double> magnitudes = magnitudes_of(origins, labels, expected, output);
  const double largest = magnitudes.empty() ? 0 : std::ranges::max(magnitudes);
  std::vector<std::pair<PartKind, int>> keys;
  for (const Origin& origin : origins) {
    for (const double magnitude : std::span(magnitudes).subspan(origin.first_label, origin.channels)) {
      const int octaves = magnitude > 0 ? std::ilogb(largest / magnitude) : 0;
      keys.emplace_back(origin.kind, std::min(octaves / kOctaves, kMostMagnitudes));
    }
  }
  Partition result{output, {}, {}};
  std::map<std::pair<PartKind, int>, uint8_t> parts;
  for (const int32_t label : labels) {
    const auto [part, is_new] = parts.try_emplace(keys[label], parts.size());
    if (is_new) result.kinds.push_back(keys[label].first);
    result.part_of.push_back(part->second);
  }
  if (result.kinds.size() < 2) result.part_of = {};
  return result;
}

}  // namespace

std::vector<Partition> partition_outputs(const Graph& graph, const Ranges& ranges,
                                         std::span<const std::vector<Tensor>> expected) {
  std::vector<Partition> all;
  Tracer tracer(graph, ranges);
  for (size_t output = 0; output < graph.returned_outputs().size(); ++output) {
    for (const int64_t axis : {0, 1, -1}) {
      const Tensor labels = tracer.trace(graph.outputs[output], axis);
      Partition found = partition(tracer.origins, labels.values<int32_t>(), expected, output);
      if (axis == 0 || found.part_of != all.back().part_of) all.push_back(std::move(found));
    }
  }
  return all;
}

double gap_in(std::span<const double> values, size_t samples) {
  std::map<int, int64_t, std::greater<>> octaves;
  int64_t below = 0;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    ++octaves[std::ilogb(value)];
    ++below;
  }
  for (auto upper = octaves.begin(); octaves.size() > 1 && std::next(upper) != octaves.end(); ++upper) {
    below -= upper->second;
    const int lower = std::next(upper)->first;
    if (lower < std::min(octaves.begin()->first, 0) - kFloatOctaves ||
        below * kLeastShareBelow < std::ssize(values))
      break;
    // By chance, each value would fall an octave short about every other time.
    const int empty = upper->first - lower - 1;
    if (empty >= kOctaves && static_cast<double>(empty * below) >= kGapEvidence + std::log2(samples))
      return std::ldexp(1.0, upper->first);
  }
  return 0;
}

}  // namespace systile::quality
