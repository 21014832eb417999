// What the ranges alone show to be beyond the architecture's integers. The check would find these too, but
// only by search, and might blame a product instead.

#include <algorithm>
#include <cmath>

#include "formats/passes.h"
#include "operators/operator.h"
#include "place/passes.h"

namespace systile::ir {
namespace {

/// Two bits.
constexpr double kMostMagnification = 4;

struct Limits {
  /// A Concat's narrowest part may be this many times narrower than the whole.
  double part_ratio;
  /// As for coarse_tables.
  double table_error;
};
constexpr Limits kInt8Limits{16, 0.05};
constexpr Limits kInt16Limits{256, 0.01};

double width_of(const Range& range) { return double{range.max} - range.min; }
double width_with_zero(const Range& range) {
  return double{std::max(range.max, 0.0F)} - std::min(range.min, 0.0F);
}

/// The most by which a node that only scales and shifts one value magnifies it. Nothing for other nodes.
std::optional<double> gain_of(const Graph& graph, const Node& node) {
  if (computed_inputs(graph, node).size() != 1) return std::nullopt;
  if (node.op == "Add" || node.op == "Sub") return 1;
  const auto reals = [&](size_t index) {
    return reals_of(graph.values.at(node.inputs[index]).constant.value());
  };
  const bool is_first = !graph.values.at(node.inputs[0]).constant;
  std::vector<float> factors;
  if (node.op == "Mul") {
    factors = reals(is_first ? 1 : 0);
  } else if (node.op == "Div" && is_first) {
    for (const float divisor : reals(1)) factors.push_back(1 / divisor);
  } else if (node.op == "BatchNormalization" && is_first) {
    factors = reals(1);
    for (size_t c = 0; const float variance : reals(4))
      factors[c++] /= std::sqrt(variance + node.real("epsilon", 1e-5F));
  } else {
    return std::nullopt;
  }
  double gain = 0;
  for (const float factor : factors) gain = std::max<double>(gain, std::abs(factor));
  return gain;
}

class FloatKeeper {
 public:
  FloatKeeper(const Graph& graph, const Ranges& ranges, const Architecture& architecture, Remedies remedies)
      : graph_(graph),
        ranges_(ranges),
        architecture_(architecture),
        uses_(graph),
        remedies_(std::move(remedies)),
        limits_(architecture.format == NumberFormat::Int8 ? kInt8Limits : kInt16Limits) {}

  Remedies run() {
    for (const Layer& layer : placed().layers) {
      if (layer.on_host()) continue;
      keep_infinities(layer);
      keep_unlike_parts(layer.first_node());
    }
    for (const std::string& input : graph_.inputs) keep_standardisation(input);
    keep_curved_functions();
    return std::move(remedies_);
  }

 private:
  Module placed() const {
    Module module{graph_, architecture_};
    place(module, remedies_);
    return module;
  }

  /// Null unless calibration decides how the value is rounded.
  const Range* calibrated(const std::string& name) const {
    const auto found = ranges_.find(name);
    return found == ranges_.end() || graph_.values.at(name).quantization ? nullptr : &found->second;
  }

  void keep_infinities(const Layer& layer) {
    const auto is_infinite = [&](const std::string& name) {
      return ranges_.contains(name) && !ranges_.at(name).finite;
    };
    const Node& node = layer.first_node();
    if (layer.returns == Returns::Bits && node.op == "Floor") return;
    Names inputs = node.inputs;
    if (!layer.op->mask.empty()) std::erase(inputs, layer.op->mask);
    if (std::ranges::any_of(inputs, is_infinite) || std::ranges::any_of(node.outputs, is_infinite))
      remedies_.on_host[node.name] = "it meets an infinity or a NaN, which no integer holds";
  }

  /// Whether nothing but moves leads from the value to the outputs.
  bool is_only_moved(const std::string& name) {
    if (const auto known = is_only_moved_.find(name); known != is_only_moved_.end()) return known->second;
    const bool answer = std::ranges::all_of(uses_.readers(name), [&](size_t reader) {
      const Node& node = graph_.nodes[reader];
      return (has_role(node, Role::Address) || node.op == "Concat") &&
             std::ranges::all_of(node.outputs, [&](const std::string& next) { return is_only_moved(next); });
    });
    return is_only_moved_[name] = answer;
  }

  /// The host joins such parts at no cost, and each then leaves the accelerator with its own scale.
  void keep_unlike_parts(const Node& node) {
    const Range* whole = calibrated(node.outputs[0]);
    if (node.op != "Concat" || whole == nullptr || !is_only_moved(node.outputs[0])) return;
    for (const std::string& name : node.inputs) {
      const Range* part = calibrated(name);
      if (part != nullptr && width_of(*part) > 0 &&
          width_with_zero(*part) * limits_.part_ratio < width_with_zero(*whole))
        remedies_.on_host.try_emplace(node.name, "its parts are too unlike to share a scale");
    }
  }

  /// Raw features are far from zero, or of unlike sizes. Rounded as they are, little is left of them.
  void keep_standardisation(const std::string& input) {
    const Range* range = calibrated(input);
    if (range == nullptr) return;
    double rounded_width = width_with_zero(*range);
    std::vector<const Node*> chain;
    for (std::string name = input; uses_.readers(name).size() == 1;) {
      const Node& node = graph_.nodes[uses_.readers(name)[0]];
      const std::optional<double> gain = gain_of(graph_, node);
      range = calibrated(name = node.outputs[0]);
      if (!gain || range == nullptr) return;
      chain.push_back(&node);
      rounded_width *= *gain;
      if (rounded_width <= kMostMagnification * width_with_zero(*range)) continue;
      for (const Node* link : std::exchange(chain, {}))
        remedies_.on_host.try_emplace(link->name,
                                      "it standardises an input, which is better rounded afterwards");
      rounded_width = width_with_zero(*range);
    }
  }

  void keep_curved_functions() {
    Module module = placed();
    fuse(module);
    share_formats(module);
    choose_widths(module, remedies_);
    choose_formats(module, ranges_, false);
    for (const Layer* layer : coarse_tables(module, ranges_, limits_.table_error)) {
      for (const Node* node : layer->activation)
        remedies_.on_host.try_emplace(node->name, "a table cannot follow it over so wide a range");
    }
  }

  const Graph& graph_;
  const Ranges& ranges_;
  const Architecture& architecture_;
  Uses uses_;
  Remedies remedies_;
  Limits limits_;
  std::unordered_map<std::string, bool> is_only_moved_;
};

}  // namespace

Remedies keep_in_float(const Graph& graph, const Ranges& ranges, const Architecture& architecture,
                       Remedies remedies) {
  return FloatKeeper(graph, ranges, architecture, std::move(remedies)).run();
}

}  // namespace systile::ir
