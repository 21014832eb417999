// Divides the nodes between the accelerator and the host. Convolutions and matrix products anchor the
// accelerator's share; other work goes wherever it needs the fewest crossings and roundings.

#include <systile/isa/error.h>

#include <algorithm>
#include <cmath>

#include "operators/operator.h"
#include "place/passes.h"

namespace systile::ir {
namespace {

/// Where a value is made.
enum class Origin : uint8_t {
  Input,  ///< The host has it without having computed it.
  Host,
  Accelerator,
};

/// What becomes of a node's results, as far as the accelerator could carry them.
struct Downstream {
  /// Why the node itself is on the host, whatever its neighbours do; or "".
  std::string host_reason;
  bool feeds_array = false;
  bool feeds_host = false;
  /// With only changes of address on the way.
  bool feeds_softmax = false;
  /// It only converts or lays out values, and so does all that follows it.
  bool finishes_output = false;
};

/// BERT's mask is -10,000, and others go further.
constexpr float kLeastMask = 9999;

bool adds(const Node& node) { return node.op == "Add" || node.op == "Sub" || node.op == "Sum"; }
bool attends(const Node& node) { return node.op == "ScaledAttention"; }
bool masks(const Node& node, const std::string& name) { return attends(node) && input_at(node, 3) == name; }
bool is_integer_product(const Node& node) { return node.op == "ConvInteger" || node.op == "MatMulInteger"; }

class Placer {
 public:
  Placer(Module& module, const Uses& uses, const Remedies& remedies)
      : module_(module),
        graph_(module.graph),
        uses_(uses),
        architecture_(module.architecture),
        remedies_(remedies) {}

  void run() {
    for (const GraphState& state : graph_.states) module_.states.push_back(plan_for(state));
    // A state lives where its next value is computed. One that goes to the host may take others with it.
    do {
      place_nodes();
    } while (follow_writers());
  }

 private:
  struct Made {
    Origin origin = Origin::Input;
    /// The first that can read it.
    Turn turn{};
  };

  struct Sources {
    bool host = false;
    bool accelerator = false;
    Turn turn{};
  };

  StatePlan plan_for(const GraphState& state) const {
    const std::vector<size_t>& readers = uses_.readers(state.input);
    const std::optional<size_t> writer = uses_.producer(state.output);
    if (readers.size() != 1 || uses_.reads(state.input) != 1 || !writer) return {"no layer reads it"};
    StatePlan plan{"", &graph_.nodes[readers[0]], &graph_.nodes[*writer]};
    for (const Node* node : {plan.recall, plan.keep}) {
      if (node->source_op != "State") return {"the graph is not simplified"};
      if (std::string reason = unsupported(*node); !reason.empty()) return {reason};
      if (remedies_.on_host.contains(node->name)) return {remedies_.on_host.at(node->name)};
    }
    return plan;
  }

  void place_nodes() {
    state_of_.clear();
    for (size_t index = 0; index < module_.states.size(); ++index) {
      const StatePlan& state = module_.states[index];
      if (!state.on_host()) state_of_[state.recall] = state_of_[state.keep] = index;
    }
    downstream_.assign(graph_.nodes.size(), {});
    module_.layers.clear();
    for (size_t index = graph_.nodes.size(); index-- > 0;) look_ahead(index);
    for (const std::string& name : graph_.inputs) made_[name] = {};
    for (size_t index = 0; index < graph_.nodes.size(); ++index) module_.layers.push_back(place(index));
  }

  /// Whether any state had to move.
  bool follow_writers() {
    bool has_moved = false;
    for (StatePlan& state : module_.states) {
      if (state.on_host() || made_.at(state.keep->inputs[0]).origin != Origin::Host) continue;
      state = {"the host computes its next value"};
      has_moved = true;
    }
    return has_moved;
  }

  static Role role_of(const Node& node) { return find_rule(node.op)->role; }
  bool is_given(const std::string& name) const { return graph_.values.at(name).quantization.has_value(); }

  bool only_lays_out(const Node& node) const {
    if (node.op == "Cast" || node.op == "QuantizeLinear" || node.op == "DequantizeLinear") return true;
    const Rule* rule = find_rule(node.op);
    if (rule == nullptr || (rule->role != Role::Copy && rule->role != Role::Address)) return false;
    return rule->unsupported == nullptr || computed_inputs(graph_, node).empty() ||
           rule->unsupported(graph_, node).empty();
  }

  std::string unsupported(const Value& value, const Node& node) const {
    if (element_count(value.shape) == 0) return "one of its tensors is empty";
    if (value.type != DType::Float32 && !is_integer_product(node)) {
      return fmt::format("it works on {}", name_of(value.type));
    }
    if (!value.quantization || can_hold(architecture_, *value.quantization)) return "";
    if (value.quantization->scales.size() > 1) return "an activation has a scale for each channel";
    return fmt::format("its {} activations need a wider architecture", name_of(value.quantization->type));
  }

  /// Whether it is a product that the model rounds more finely than the accelerator can. The host then rounds
  /// its sums.
  bool outgrows_elements(const Node& node) const {
    if ((node.op != "Gemm" && node.op != "MatMul") || architecture_.format != NumberFormat::Int8)
      return false;
    const Value& result = graph_.values.at(node.outputs[0]);
    return result.quantization && size_of(result.quantization->type) > 1 && element_count(result.shape) > 0;
  }

  std::string unsupported(const Node& node) const {
    const Rule* rule = find_rule(node.op);
    if (rule == nullptr) return "the accelerator has no such operator";
    if (rule->role == Role::Row && architecture_.format != NumberFormat::Int8)
      return "only an int8 core has it";
    Names values = computed_inputs(graph_, node);
    if (values.empty()) return "its inputs are constant";
    if (!outgrows_elements(node)) values.insert(values.end(), node.outputs.begin(), node.outputs.end());
    for (const std::string& name : values) {
      if (name.empty()) continue;
      if (std::string reason = unsupported(graph_.values.at(name), node); !reason.empty()) return reason;
    }
    if (attends(node)) return cannot_attend(graph_, node, architecture_);
    return rule->unsupported != nullptr ? rule->unsupported(graph_, node) : "";
  }

  void look_ahead(size_t index) {
    const Node& node = graph_.nodes[index];
    Downstream& downstream = downstream_[index];
    if (state_of_.contains(&node)) {
      downstream.feeds_array = true;
      return;
    }
    downstream.finishes_output = only_lays_out(node);
    for (const std::string& name : node.outputs) {
      downstream.feeds_host |= graph_.tail && std::ranges::count(graph_.outputs, name) > 0;
      for (const size_t reader : uses_.readers(name)) {
        const Downstream& next = downstream_[reader];
        downstream.finishes_output &= next.finishes_output;
        downstream.feeds_softmax |= graph_.nodes[reader].op.ends_with("Softmax") ||
                                    (next.feeds_softmax && has_role(graph_.nodes[reader], Role::Address));
        if (!next.host_reason.empty()) {
          downstream.feeds_host |= !next.finishes_output;
        } else if (masks(graph_.nodes[reader], name)) {
          downstream.feeds_host = downstream.feeds_softmax = true;
        } else if (next.feeds_softmax && adds(graph_.nodes[reader])) {
          // It may be a mask, which only the host can hold.
          downstream.feeds_host = true;
        } else if (role_of(graph_.nodes[reader]) == Role::Array) {
          downstream.feeds_array = true;
        } else {
          downstream.feeds_array |= next.feeds_array;
          downstream.feeds_host |= next.feeds_host;
        }
      }
    }
    downstream.host_reason = unsupported(node);
    const Rule* rule = find_rule(node.op);
    if (rule == nullptr) return;
    if (rule->role == Role::Array && !attends(node) && !downstream.host_reason.empty()) {
      fail("{}: {}: the accelerator cannot run it, because {}, and such work never falls back to the host",
           graph_.source, host::describe(node), downstream.host_reason);
    }
    if (const auto remedy = remedies_.on_host.find(node.name);
        downstream.host_reason.empty() && remedy != remedies_.on_host.end()) {
      downstream.host_reason = remedy->second;
    }
    if (downstream.host_reason.empty() && !remedies_.pins_the_rest && !downstream.feeds_array &&
        !is_given(node.outputs[0])) {
      downstream.host_reason = discouraged(*rule, node);
    }
  }

  std::string discouraged(const Rule& rule, const Node& node) const {
    const bool is_exact = node.op == "Abs" || node.op == "Neg" || node.op == "Relu" || node.op == "Floor";
    if (rule.role == Role::Elementwise && !is_exact && before_poles_.contains(node.outputs[0]))
      return "a logarithm, a root or a division needs its smallest results, which rounding would lose";
    return rule.discouraged != nullptr ? rule.discouraged(graph_, node) : "";
  }

  /// An input that is only ever added is taken for a mask whatever the samples held: they may have masked
  /// nothing.
  bool is_mask(const std::string& name) const {
    if (const Tensor* constant = module_.contents(name))
      return std::ranges::any_of(constant->values<float>(),
                                 [](float real) { return std::abs(real) >= kLeastMask; });
    if (made_.at(name).origin == Origin::Host) return true;
    return made_.at(name).origin == Origin::Input &&
           std::ranges::all_of(uses_.readers(name),
                               [&](size_t reader) { return adds(graph_.nodes[reader]); });
  }

  bool adds_mask(const Node& node, const Downstream& downstream) const {
    return downstream.feeds_softmax && adds(node) && !is_given(node.outputs[0]) &&
           std::ranges::any_of(node.inputs, [&](const std::string& name) { return is_mask(name); });
  }

  /// Why a node that the accelerator could run is better left on the host, or "".
  std::string preference(const Node& node, const Downstream& downstream, const Sources& sources) const {
    static const std::string kFollows = "it follows work on the host";
    static const std::string kPrecedes = "only the host reads its result";
    const Role role = role_of(node);
    if (role == Role::Array || node.op == "Floor" || state_of_.contains(&node)) return "";
    if (role == Role::Address) return sources.accelerator ? "" : kFollows;
    if (remedies_.pins_the_rest) return "";
    if (adds_mask(node, downstream)) return "it adds a mask, which would leave the scores no precision";
    if (role == Role::Row) {
      // Scores from the host may have been masked.
      if (sources.host && node.op == "Softmax") return kFollows;
      if (downstream.feeds_array) return "";
      // A model that rounds its probabilities has given the smallest up itself.
      if (node.op == "Softmax" && !is_given(node.outputs[0]))
        return "only the host reads its result, and keeps the smallest probabilities apart";
      return sources.accelerator ? "" : kPrecedes;
    }
    if (sources.host) {
      return downstream.feeds_array && (sources.accelerator || role == Role::Window) ? "" : kFollows;
    }
    if (downstream.feeds_array) return "";
    if (role == Role::Copy && !sources.accelerator) return kFollows;
    if (!downstream.feeds_host || is_given(node.outputs[0])) return "";
    if (role == Role::Window) return is_row_statistic(graph_, node) ? kPrecedes : "";
    return role == Role::Copy || !sources.accelerator ? kPrecedes : "";
  }

  Sources sources_of(const Node& node) const {
    Sources sources;
    for (const std::string& name : computed_inputs(graph_, node)) {
      const Made& made = made_.at(name);
      sources.host |= made.origin == Origin::Host;
      sources.accelerator |= made.origin == Origin::Accelerator;
      sources.turn = std::max(sources.turn, masks(node, name) ? made.turn.on(Processor::Host) : made.turn);
    }
    return sources;
  }

  void select_operator(Layer& layer) const {
    const Node& node = *layer.head;
    if (const auto found = state_of_.find(&node); found != state_of_.end()) {
      const bool recalls = module_.states[found->second].recall == &node;
      layer.op = recalls ? recall_state(module_, uses_, found->second) : keep_state(module_, found->second);
      return;
    }
    if (const Rule& rule = *find_rule(node.op); rule.select != nullptr) {
      in_layer(module_, layer, [&] { layer.op = rule.select(graph_, node); });
      return;
    }
    layer.source = computed_inputs(graph_, node).at(0);
    layer.op = activation_of(layer.source);
    layer.activation = {std::exchange(layer.head, nullptr)};
  }

  Layer place(size_t index) {
    const Node& node = graph_.nodes[index];
    const Downstream& downstream = downstream_[index];
    const Sources sources = sources_of(node);
    Layer layer{.keeps_zero = before_poles_.contains(node.outputs[0]),
                .head = &node,
                .output = node.outputs[0],
                .source = node.outputs[0]};
    layer.reason =
        downstream.host_reason.empty() ? preference(node, downstream, sources) : downstream.host_reason;
    layer.turn = sources.turn.on(layer.reason.empty() ? Processor::Accelerator : Processor::Host);

    Made made{Origin::Accelerator, layer.turn};
    if (layer.on_host()) {
      const bool prepares_input = !sources.host && !sources.accelerator && only_lays_out(node);
      if (prepares_input || downstream.finishes_output) layer.reason.clear();
      made.origin = prepares_input ? Origin::Input : Origin::Host;
    } else if (is_integer_product(node) || (node.op == "Floor" && !sources.accelerator)) {
      layer.returns = Returns::Bits;
      made = {sources.host ? Origin::Host : Origin::Input, layer.turn.on(Processor::Host)};
    }
    if (!layer.on_host()) select_operator(layer);
    if (!layer.on_host() && outgrows_elements(node)) {
      in_layer(module_, layer,
               [&] { require(layer.op->can_return_sums, "its results need a wider architecture"); });
      layer.returns = Returns::Sums;
      made = {Origin::Host, layer.turn.on(Processor::Host)};
    }
    for (const std::string& name : node.outputs) made_[name] = made;
    return layer;
  }

  Module& module_;
  const Graph& graph_;
  const Uses& uses_;
  const Architecture& architecture_;
  const Remedies& remedies_;
  std::unordered_set<std::string> before_poles_ = values_before_poles(graph_);
  std::vector<Downstream> downstream_;
  std::unordered_map<std::string, Made> made_;
  /// The index of the state that a node recalls or keeps on the accelerator.
  std::unordered_map<const Node*, size_t> state_of_;
};

}  // namespace

void place(Module& module, const Remedies& remedies) {
  const Uses uses(module.graph);
  Placer(module, uses, remedies).run();
  return_whole_sums(module, uses, remedies.whole_sums);
}

}  // namespace systile::ir
