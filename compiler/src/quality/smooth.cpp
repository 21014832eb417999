#include "quality/smooth.h"

#include <algorithm>
#include <cmath>

#include "operators/operator.h"
#include "quality/channel_maps.h"
#include "simplify/movement.h"
#include "simplify/passes.h"

namespace systile::quality {
namespace {

/// A node of its own costs a pass over the tensor, and must divide the noise by this.
constexpr double kLeastGainOfNode = 1.4;
constexpr double kLeastGain = 1.05;

class Smoother {
 public:
  Smoother(const Graph& graph, const Ranges& ranges)
      : graph_(graph), ranges_(ranges), uses_(graph), names_(names_in(graph)) {}

  std::optional<Equalized> run() {
    for (Node& node : graph_.nodes) {
      if (node.op == "ScaledAttention") balance_queries_and_keys(node);
      smooth(node);
    }
    if (renaming_.empty() && added_after_.empty()) return std::nullopt;
    for (const auto& [old_name, new_name] : renaming_) graph_.values[new_name] = graph_.values.at(old_name);
    std::vector<Node> nodes;
    for (Node& node : graph_.nodes) {
      const auto added = added_after_.find(node.outputs[0]);
      nodes.push_back(std::move(node));
      if (added != added_after_.end()) nodes.push_back(added->second);
    }
    for (Node& node : nodes) {
      rename(node.inputs, renaming_);
      rename(node.outputs, renaming_);
    }
    graph_.nodes = std::move(nodes);
    remove_unused(graph_);
    return Equalized{std::move(graph_), std::move(remedies_)};
  }

 private:
  /// A product, and the values from its result to an attention's heads.
  struct Projection {
    Node* product = nullptr;
    Names values;
  };

  const Shape& shape(const std::string& name) const { return graph_.values.at(name).shape; }
  const Tensor& constant(const std::string& name) const { return graph_.values.at(name).constant.value(); }
  bool is_dense(const Node& node) const { return node.op == "Gemm" && is_plain_product(graph_, node); }
  Node* producer(const std::string& name) {
    const std::optional<size_t> index = uses_.producer(name);
    return index ? &graph_.nodes[*index] : nullptr;
  }
  bool is_calibrated(const std::string& name) const {
    return ranges_.contains(name) && ranges_.at(name).finite && !graph_.values.at(name).quantization;
  }

  /// Goes back over the reshapes that nothing else reads, and one exchange of tokens and heads.
  Node* before_heads(std::string name, Names& values) {
    for (bool has_exchanged = false;;) {
      Node* node = producer(name);
      if (node == nullptr || !is_calibrated(name)) return nullptr;
      values.push_back(name);
      const bool exchanges =
          node->op == "Transpose" && !has_exchanged && permutation_of(graph_, *node) == Integers{0, 2, 1, 3};
      if (!exchanges && node->op != "Reshape") return has_exchanged ? node : nullptr;
      has_exchanged |= exchanges;
      name = node->inputs[0];
      if (uses_.reads(name) != 1) return nullptr;
    }
  }

  std::optional<Projection> projection_of(const std::string& heads) {
    Projection projection;
    if (uses_.reads(heads) != 1) return std::nullopt;
    projection.product = before_heads(heads, projection.values);
    if (projection.product == nullptr || !is_dense(*projection.product)) return std::nullopt;
    const Node& exchange = *producer(heads);
    const bool splits_channels =
        exchange.op == "Transpose" && shape(projection.values.back())[1] == shape(heads)[1] * shape(heads)[3];
    return splits_channels ? std::optional(projection) : std::nullopt;
  }

  void rename_all(const Names& values) {
    for (const std::string& name : values) renaming_.try_emplace(name, names_.fresh(name + "/equalised"));
  }

  std::string add_constant(const std::string& wanted, Tensor tensor) {
    std::string name = names_.fresh(wanted);
    graph_.values[name] = {DType::Float32, tensor.shape(), std::move(tensor), {}};
    return name;
  }
  std::string add_vector(const std::string& wanted, const std::vector<double>& reals) {
    return add_constant(wanted, Tensor::of(DType::Float64, {std::ssize(reals)}, reals).cast(DType::Float32));
  }
  std::vector<double> vector_of(const std::string& name, size_t size) const {
    std::vector<double> reals(size);
    if (name.empty()) return reals;
    const std::span<const float> given = constant(name).values<float>();
    for (size_t index = 0; index < size; ++index) reals[index] = given[index % given.size()];
    return reals;
  }

  /// Has a product or a normalisation write the mapped value.
  void apply(Node& node, const ChannelMap& map) {
    const size_t channels = map.scales.size();
    Tensor weights = node.op == "Gemm" ? constant(node.inputs[1])
                                       : Tensor::of(DType::Float64, {std::ssize(map.scales)},
                                                    vector_of(node.inputs[1], channels))
                                             .cast(DType::Float32);
    const std::span<float> values = weights.mutable_values<float>();
    for (size_t row = 0; row < values.size(); row += channels) {
      for (size_t c = 0; c < channels; ++c)
        values[row + c] = static_cast<float>(values[row + c] / map.scales[c]);
    }
    std::vector<double> biases = vector_of(input_at(node, 2), channels);
    for (size_t c = 0; c < channels; ++c) biases[c] = (biases[c] - map.shifts[c]) / map.scales[c];
    node.inputs = {node.inputs[0], add_constant(node.name + "/weights", std::move(weights))};
    if (node.op != "RMSNormalization") node.inputs.push_back(add_vector(node.name + "/bias", biases));
  }

  void undo(Node& product, const ChannelMap& map) {
    Tensor weights = constant(product.inputs[1]);
    std::vector<double> biases = vector_of(input_at(product, 2), weights.shape()[1]);
    float* weight = weights.mutable_values<float>().data();
    for (size_t c = 0; c < map.scales.size(); ++c) {
      for (double& bias : biases) {
        bias += *weight * map.shifts[c];
        *weight = static_cast<float>(*weight * map.scales[c]);
        ++weight;
      }
    }
    product.inputs = {product.inputs[0], add_constant(product.name + "/weights", std::move(weights)),
                      add_vector(product.name + "/bias", biases)};
  }

  /// A softmax ignores what is added to all keys, and a scale can pass between a key's channel and a query's.
  void balance_queries_and_keys(const Node& attention) {
    const std::optional<Projection> queries = projection_of(attention.inputs[0]);
    const std::optional<Projection> keys = projection_of(attention.inputs[1]);
    if (!queries || !keys) return;
    const std::vector<ChannelStatistics>& q = ranges_.at(queries->values.back()).channels;
    const std::vector<ChannelStatistics>& k = ranges_.at(keys->values.back()).channels;
    const auto depth = static_cast<size_t>(shape(attention.inputs[0])[3]);
    const auto key_of = [&](size_t c) { return c / depth / (q.size() / k.size()) * depth + c % depth; };
    std::vector<double> reaches(k.size());
    for (size_t c = 0; c < q.size(); ++c)
      reaches[key_of(c)] = std::max<double>({reaches[key_of(c)], -q[c].min, q[c].max});
    const Range& all = ranges_.at(keys->values.back());
    const double least_reach = std::ranges::max(reaches) / 256 + 1e-20;
    const double least_spread = (double{all.max} - all.min) / 256 + 1e-20;
    ChannelMap of_keys;
    for (size_t c = 0; c < k.size(); ++c) {
      of_keys.shifts.push_back((double{k[c].min} + k[c].max) / 2);
      of_keys.scales.push_back(
          std::sqrt(std::max(double{k[c].max} - k[c].min, least_spread) / std::max(reaches[c], least_reach)));
    }
    ChannelMap of_queries{{}, std::vector(q.size(), 0.0)};
    for (size_t c = 0; c < q.size(); ++c) of_queries.scales.push_back(1 / of_keys.scales[key_of(c)]);
    apply(*queries->product, of_queries);
    apply(*keys->product, of_keys);
    rename_all(queries->values);
    rename_all(keys->values);
  }

  /// Attention is linear in its values, so their product can map its result.
  bool smooth_values(const std::string& name, const MapChooser& chooser, std::span<Node* const> readers) {
    Names between;
    const Node* attention = before_heads(name, between);
    if (attention == nullptr || attention->op != "ScaledAttention") return false;
    const std::optional<Projection> values = projection_of(attention->inputs[2]);
    const Shape& heads = shape(attention->outputs[0]);
    if (!values || shape(name)[1] != heads[1] * heads[3] || uses_.readers(between.end()[-1]).size() != 1 ||
        graph_.nodes[uses_.readers(between.back())[0]].op != "Transpose") {
      return false;
    }
    const int64_t depth = heads[3];
    const int64_t sharing = heads[1] / shape(attention->inputs[2])[1];
    std::vector<ChannelStatistics> channels;
    for (int64_t c = 0; c < shape(name)[1]; ++c)
      channels.push_back(ranges_.at(values->values.back()).channels[c / depth / sharing * depth + c % depth]);
    // A query that sees no key gives 0, whatever is added to the values.
    const ChannelMap map = chooser.best(channels, input_at(*attention, 3).empty(), depth, sharing).map;
    ChannelMap own;
    for (int64_t c = 0; c < std::ssize(channels); ++c) {
      if (c / depth % sharing != 0) continue;
      own.scales.push_back(map.scales[c]);
      own.shifts.push_back(map.shifts[c]);
    }
    apply(*values->product, own);
    for (Node* reader : readers) undo(*reader, map);
    rename_all(values->values);
    rename_all(between);
    return true;
  }

  /// Nothing unless the node is a normalisation that only these products read.
  std::optional<RatedMap> map_within(const Node& node, const MapChooser& chooser) const {
    if (!ir::normalises(node) || ir::computed_inputs(graph_, node).size() != 1 ||
        !ir::find_rule(node.op)->unsupported(graph_, node).empty()) {
      return std::nullopt;
    }
    // Its bias must stay within the range.
    std::vector<ChannelStatistics> channels = ranges_.at(node.outputs[0]).channels;
    const std::vector<double> biases = vector_of(input_at(node, 2), channels.size());
    for (size_t c = 0; c < channels.size(); ++c) {
      channels[c].min = std::min(channels[c].min, static_cast<float>(biases[c]));
      channels[c].max = std::max(channels[c].max, static_cast<float>(biases[c]));
    }
    return chooser.best(channels, node.op == "LayerNormalization");
  }

  void add_map_node(const std::string& name, const ChannelMap& map, std::span<Node* const> readers) {
    const std::string mapped = names_.fresh(name + "/equalised");
    std::vector<double> factors;
    for (const double scale : map.scales) factors.push_back(1 / scale);
    const std::string op = "BatchNormalization";
    added_after_[name] = {mapped,
                          op,
                          "Equalise",
                          {name, add_vector(mapped + "/factors", factors),
                           add_vector(mapped + "/zeros", std::vector(factors.size(), 0.0)),
                           add_vector(mapped + "/shifts", map.shifts),
                           add_vector(mapped + "/ones", std::vector(factors.size(), 1.0))},
                          {mapped},
                          {{"epsilon", 0.0F}}};
    graph_.values[mapped] = {DType::Float32, shape(name), {}, {}};
    remedies_.wide_inputs.insert(mapped);
    for (Node* reader : readers) {
      undo(*reader, map);
      reader->inputs[0] = mapped;
    }
  }

  void smooth(Node& node) {
    const std::string name = node.outputs[0];
    if (name.empty() || !is_calibrated(name) || shape(name).size() != 2) return;
    std::vector<Node*> readers;
    std::vector<const Tensor*> weights;
    for (const size_t index : uses_.readers(name)) {
      if (!is_dense(graph_.nodes[index])) continue;
      weights.push_back(&constant(readers.emplace_back(&graph_.nodes[index])->inputs[1]));
    }
    if (readers.empty()) return;
    const MapChooser chooser(weights);
    const bool is_private = uses_.reads(name) == readers.size();
    if (is_private && smooth_values(name, chooser, readers)) return;

    const std::vector<ChannelStatistics>& channels = ranges_.at(name).channels;
    const double plain = chooser.noise_without_map(channels);
    const std::optional<RatedMap> within = is_private ? map_within(node, chooser) : std::nullopt;
    const RatedMap apart = chooser.best(channels, true);
    if (const std::optional<ChannelMap> sparing = chooser.sparing_weights(channels, apart.map)) {
      add_map_node(name, *sparing, readers);
      for (const Node* reader : readers) remedies_.wide_inputs.insert(reader->name);
    } else if (apart.noise * kLeastGainOfNode < std::min(plain, within ? within->noise : plain)) {
      add_map_node(name, apart.map, readers);
    } else if (within && within->noise * kLeastGain < plain) {
      apply(node, within->map);
      for (Node* reader : readers) undo(*reader, within->map);
      rename_all({name});
    }
  }

  Graph graph_;
  const Ranges& ranges_;
  ir::Uses uses_;
  NamePool names_;
  Renaming renaming_;
  /// By the value that they map.
  std::unordered_map<std::string, Node> added_after_;
  Remedies remedies_;
};

}  // namespace

std::optional<Equalized> smooth_channels(const Graph& graph, const Ranges& ranges) {
  return Smoother(graph, ranges).run();
}

}  // namespace systile::quality
