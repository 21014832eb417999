#include "quality/equalize.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "operators/operator.h"
#include "quality/channel_maps.h"
#include "simplify/passes.h"

namespace systile::quality {
namespace {

/// A channel that the samples hardly woke may wake on other data, so none grows by more than its spread would
/// allow with this share of the widest channel's added. Its weights say how much that would matter.
constexpr double kQuietShare = 1.0 / 16;
/// New nodes are worth adding where channels differ by this factor.
constexpr double kLeastImbalance = 8;

/// Whether scaling a channel of its input by a positive number scales that channel of its output.
bool commutes_with_scale(const Graph& graph, const Node& node) {
  static const std::set<std::string_view> kOperators{
      "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "LeakyRelu", "MaxPool", "PRelu", "Relu"};
  return kOperators.contains(node.op) && node.outputs.size() == 1 &&
         ir::computed_inputs(graph, node) == Names{node.inputs[0]};
}

bool pads(const Node& node) {
  return node.text("auto_pad", "NOTSET").starts_with("SAME") ||
         std::ranges::any_of(node.integers("pads"), [](int64_t pad) { return pad != 0; });
}

/// Calls `visit(weight, output channel, input channel)` for each of a product's weights.
template <typename Weight, typename Visit>
void for_each_weight(const Node& node, const Shape& shape, std::span<Weight> weights, Visit visit) {
  const int64_t taps = std::ssize(weights) / (shape[0] * shape[1]);
  const int64_t outputs_per_group = shape[0] / node.integer("group", 1);
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t column = 0; column < shape[1]; ++column) {
      const int64_t output = node.op == "Gemm" ? column : row;
      const int64_t input = node.op == "Gemm" ? row : row / outputs_per_group * shape[1] + column;
      for (Weight& weight : weights.subspan((row * shape[1] + column) * taps, taps))
        visit(weight, output, input);
    }
  }
}

/// From one product to those that read it, through nodes that commute with a scale.
struct Link {
  Names values;
  std::vector<size_t> readers;
};

class Equalizer {
 public:
  Equalizer(const Graph& graph, const Ranges& ranges) : graph_(graph), ranges_(ranges), uses_(graph) {
    for (const auto& value : graph.values) names_.reserve(value.first);
    for (const Node& node : graph.nodes) names_.reserve(node.name);
  }

  std::optional<Equalized> run() {
    for (const std::string& input : graph_.inputs) standardize(input);
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      Node& node = graph_.nodes[index];
      if (node.op == "Concat") scale_parts(index);
      const std::optional<Link> link =
          is_plain_product(graph_, node) ? link_from(node.outputs[0]) : std::nullopt;
      if (!link) continue;
      const ChannelMap map = choose_map(*link);
      apply(node, map);
      undo(*link, map);
    }
    if (renaming_.empty()) return std::nullopt;
    for (const auto& [old_name, new_name] : renaming_) graph_.values[new_name] = graph_.values.at(old_name);
    std::vector<Node> nodes;
    for (size_t index = 0; Node & node : graph_.nodes) {
      rename(node.inputs, renaming_);
      rename(node.outputs, renaming_);
      for (Node& added : added_before_[index++]) {
        nodes.push_back(std::move(added));
      }
      nodes.push_back(std::move(node));
    }
    graph_.nodes = std::move(nodes);
    remove_unused(graph_);
    return Equalized{std::move(graph_), std::move(remedies_)};
  }

 private:
  /// Adds `input op operand` before the node at `index`, and returns it. The operand has one entry, or one
  /// for each channel.
  Node& add_node(size_t index, const std::string& op, const std::string& input,
                 const std::vector<double>& operand) {
    const Shape shape = graph_.values.at(input).shape;
    Shape own(operand.size() > 1 ? shape.size() - 1 : 0, 1);
    if (!own.empty()) own[0] = shape[1];
    const std::string name = names_.fresh(input + "/" + op);
    const std::string constant = names_.fresh(name + "/operand");
    graph_.values[constant] = {
        DType::Float32, own, Tensor::of(DType::Float64, own, operand).cast(DType::Float32), {}};
    graph_.values[name] = {DType::Float32, shape, {}, {}};
    return added_before_[index].emplace_back(Node{name, op, op, {input, constant}, {name}, {}});
  }

  /// The host, which converts the input anyway, does it before the rounding.
  void standardize(const std::string& input) {
    const std::optional<Link> link =
        graph_.values.at(input).type == DType::Float32 ? link_from(input) : std::nullopt;
    if (!link || link->readers.empty() || link->values.size() > 1) return;
    const Range& range = ranges_.at(input);
    const double width = double{std::max(range.max, 0.0F)} - std::min(range.min, 0.0F);
    ChannelMap map;
    bool is_imbalanced = false;
    for (const ChannelStatistics& channel : range.channels) {
      const double spread = double{channel.max} - channel.min;
      is_imbalanced |= spread > 0 && spread * kLeastImbalance < width;
      map.shifts.push_back(may_shift(*link) ? (double{channel.min} + channel.max) / 2 : 0);
      const double reach = std::max(channel.max - map.shifts.back(), map.shifts.back() - channel.min);
      map.scales.push_back(reach > 0 ? reach : width);
    }
    if (!is_imbalanced) return;
    std::string name = input;
    for (const auto& [op, operand] : {std::pair("Sub", map.shifts), std::pair("Div", map.scales)}) {
      name = add_node(link->readers.front(), op, name, operand).name;
      remedies_.on_host[name] = "it standardises an input, which is better rounded afterwards";
    }
    undo(*link, map);
    renaming_[input] = name;
  }

  /// One factor for each part, which fuses into the layer that writes it.
  void scale_parts(size_t index) {
    Node& concat = graph_.nodes[index];
    const std::string& whole = concat.outputs[0];
    if (graph_.values.at(whole).type != DType::Float32 || ir::axis_of(graph_, concat) != 1 ||
        ir::computed_inputs(graph_, concat) != concat.inputs)
      return;
    const std::optional<Link> link = link_from(whole);
    if (!link) return;
    const auto peak = [&](const std::string& name) {
      return std::max<double>(-ranges_.at(name).min, ranges_.at(name).max);
    };
    ChannelMap map;
    for (std::string& part : concat.inputs) {
      const double share = peak(part) / peak(whole);
      const double scale = share > 0 && share * kLeastImbalance < 1 ? share : 1;
      map.scales.insert(map.scales.end(), graph_.values.at(part).shape[1], scale);
      if (scale != 1) part = add_node(index, "Mul", part, {1 / scale}).name;
    }
    map.shifts.resize(map.scales.size());
    if (!added_before_[index].empty()) undo(*link, map);
  }

  bool may_shift(const Link& link) const {
    return link.values.size() == 1 &&
           std::ranges::none_of(link.readers, [&](size_t reader) { return pads(graph_.nodes[reader]); });
  }

  std::optional<Link> link_from(const std::string& first) const {
    Link link{{first}, {}};
    while (true) {
      const std::string& name = link.values.back();
      link.readers = uses_.readers(name);
      if (graph_.values.at(name).quantization || !ranges_.at(name).finite ||
          uses_.reads(name) != link.readers.size()) {
        return std::nullopt;
      }
      if (link.readers.size() != 1 || !commutes_with_scale(graph_, graph_.nodes[link.readers[0]])) break;
      link.values.push_back(graph_.nodes[link.readers[0]].outputs[0]);
    }
    const auto absorbs = [&](size_t reader) { return is_plain_product(graph_, graph_.nodes[reader]); };
    return std::ranges::all_of(link.readers, absorbs) ? std::optional(link) : std::nullopt;
  }

  const Tensor& weights_of(const Node& node) const {
    return graph_.values.at(node.inputs[1]).constant.value();
  }

  /// For each input channel of the readers, its largest weight, as a share of its output channel's largest.
  std::vector<double> weight_shares(const Link& link, size_t channels) const {
    std::vector<double> shares(channels);
    for (const size_t reader : link.readers) {
      const Node& node = graph_.nodes[reader];
      const Tensor& weights = weights_of(node);
      std::vector<double> largest(graph_.values.at(node.outputs[0]).shape[1], 1e-30);
      for_each_weight(node, weights.shape(), weights.values<float>(),
                      [&](float weight, int64_t output, int64_t) {
                        largest[output] = std::max<double>(largest[output], std::abs(weight));
                      });
      for_each_weight(node, weights.shape(), weights.values<float>(),
                      [&](float weight, int64_t output, int64_t input) {
                        shares[input] = std::max(shares[input], std::abs(weight) / largest[output]);
                      });
    }
    return shares;
  }

  ChannelMap choose_map(const Link& link) const {
    // The first value that is rounded: an activation is fused into its product.
    const bool is_fused =
        link.values.size() > 1 && graph_.nodes[*uses_.producer(link.values[1])].op.ends_with("elu");
    const std::vector<ChannelStatistics>& channels = ranges_.at(link.values[is_fused ? 1 : 0]).channels;
    const bool shifts = may_shift(link);
    // A depthwise reader has a scale for each input channel, so equal ranges cost its weights nothing.
    const bool is_free = std::ranges::all_of(link.readers, [&](size_t reader) {
      return graph_.nodes[reader].op == "Conv" && weights_of(graph_.nodes[reader]).shape()[1] == 1;
    });
    ChannelMap map;
    std::vector<double> spreads;
    for (const ChannelStatistics& channel : channels) {
      map.shifts.push_back(shifts ? (double{channel.min} + channel.max) / 2 : 0);
      spreads.push_back(std::max(channel.max - map.shifts.back(), map.shifts.back() - channel.min));
    }
    // Channels are compared by their effect on the reader, which may undo a difference of any size.
    const std::vector<double> shares = weight_shares(link, channels.size());
    double effect = 1e-30;
    for (size_t c = 0; c < spreads.size(); ++c) effect = std::max(effect, spreads[c] * shares[c]);
    for (size_t c = 0; c < spreads.size(); ++c) {
      const double share = std::max(shares[c], 1e-12);
      const double spread = std::max(spreads[c], kQuietShare * effect / share);
      // Otherwise the channels and the weights share the imbalance, as in SmoothQuant.
      map.scales.push_back(shares[c] == 0 ? std::max(spreads[c], effect) / std::sqrt(effect)
                           : is_free      ? spread
                                          : std::sqrt(spread / share));
    }
    return map;
  }

  /// Gives the node weights and a bias of its own, changed by `edit(weight, bias, output, input)`.
  template <typename Edit>
  std::span<float> edit_weights(Node& node, Edit edit) {
    Tensor weights = weights_of(node);
    const Shape bias_shape{graph_.values.at(node.outputs[0]).shape[1]};
    const std::string old_bias = input_at(node, 2);
    node.inputs = {node.inputs[0], names_.fresh(node.name + "/weights"), names_.fresh(node.name + "/bias")};
    const Tensor bias =
        old_bias.empty() ? Tensor(DType::Float32, bias_shape) : *graph_.values.at(old_bias).constant;
    Value& own_bias = graph_.values[node.inputs[2]] = {DType::Float32, bias_shape, bias, {}};
    const std::span<float> biases = own_bias.constant->mutable_values<float>();
    for_each_weight(
        node, weights.shape(), weights.mutable_values<float>(),
        [&](float& weight, int64_t output, int64_t input) { edit(weight, biases[output], output, input); });
    graph_.values[node.inputs[1]] = {DType::Float32, weights.shape(), weights, {}};
    return biases;
  }

  void apply(Node& producer, const ChannelMap& map) {
    const std::span<float> biases =
        edit_weights(producer, [&](float& weight, float&, int64_t output, int64_t) {
          weight = static_cast<float>(weight / map.scales[output]);
        });
    for (size_t c = 0; c < biases.size(); ++c)
      biases[c] = static_cast<float>((biases[c] - map.shifts[c]) / map.scales[c]);
  }

  void undo(const Link& link, const ChannelMap& map) {
    for (const size_t reader : link.readers) {
      edit_weights(graph_.nodes[reader], [&](float& weight, float& bias, int64_t, int64_t input) {
        bias += static_cast<float>(weight * map.shifts[input]);
        weight = static_cast<float>(weight * map.scales[input]);
      });
    }
    for (const std::string& name : link.values) renaming_[name] = names_.fresh(name + "/equalised");
  }

  Graph graph_;
  const Ranges& ranges_;
  ir::Uses uses_;
  NamePool names_;
  Renaming renaming_;
  /// By the index of the node that they precede.
  std::map<size_t, std::vector<Node>> added_before_;
  Remedies remedies_;
};

}  // namespace

bool is_plain_product(const Graph& graph, const Node& node) {
  if ((node.op != "Conv" && node.op != "Gemm") || node.integer("transA", 0) != 0) return false;
  if (ir::computed_inputs(graph, node) != Names{node.inputs[0]}) return false;
  const std::string& bias = input_at(node, 2);
  const Value& output = graph.values.at(node.outputs[0]);
  return output.type == DType::Float32 && element_count(output.shape) > 0 &&
         !graph.values.at(node.inputs[1]).quantization &&
         (bias.empty() || graph.values.at(bias).shape == Shape{output.shape[1]});
}

std::optional<Equalized> equalize_channels(const Graph& graph, const Ranges& ranges) {
  return Equalizer(graph, ranges).run();
}

}  // namespace systile::quality
