#include "formats/mask.h"

#include <systile/host/evaluate.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ir/uses.h"
#include "simplify/movement.h"

namespace systile::ir {
namespace {

/// How far back to look for what made a mask.
constexpr int kMostSteps = 12;

class MaskTracer {
 public:
  explicit MaskTracer(const Graph& graph) : graph_(graph) {}

  /// Whether each element is 0, or far enough below to hide a key.
  bool only_hides(const std::string& name, int steps = kMostSteps) const {
    if (const std::optional<Tensor>& constant = graph_.values.at(name).constant)
      return std::ranges::all_of(reals_of(*constant),
                                 [](float real) { return real == 0 || real <= kLeastMask; });
    const Node* node = steps > 0 ? producer(name) : nullptr;
    if (node == nullptr) return false;
    const auto hides = [&](const std::string& input) { return only_hides(input, steps - 1); };
    if (node->op == "Where") return hides(node->inputs[1]) && hides(node->inputs[2]);
    if (node->op == "Add") return hides(node->inputs[0]) && hides(node->inputs[1]);
    if (node->op == "Mul") {
      const size_t constant = graph_.values.at(node->inputs[0]).constant ? 0 : 1;
      return hides(node->inputs[constant]) && is_whole(node->inputs[1 - constant], steps - 1);
    }
    return (node->op == "Cast" || moved_input_count(*node) == 1) && hides(node->inputs[0]);
  }

 private:
  const Node* producer(const std::string& name) const {
    const auto found =
        std::ranges::find(graph_.nodes, name, [](const Node& node) { return node.outputs[0]; });
    return found == graph_.nodes.end() ? nullptr : &*found;
  }

  bool is_whole(const std::string& name, int steps) const {
    const Value& value = graph_.values.at(name);
    if (!is_float(value.type)) return true;
    if (value.constant)
      return std::ranges::all_of(reals_of(*value.constant),
                                 [](float real) { return real == std::trunc(real); });
    const Node* node = steps > 0 ? producer(name) : nullptr;
    if (node == nullptr) return false;
    if (node->op == "Sub")
      return is_whole(node->inputs[0], steps - 1) && is_whole(node->inputs[1], steps - 1);
    return (node->op == "Cast" || moved_input_count(*node) == 1) && is_whole(node->inputs[0], steps - 1);
  }

  const Graph& graph_;
};

}  // namespace

MaskNodes mask_nodes(const std::string& name, const std::function<std::string(const std::string&)>& fresh) {
  MaskNodes made;
  const auto constant = [&](Tensor tensor) {
    return made.constants.emplace(fresh(name + "/constant"), std::move(tensor)).first->first;
  };
  const auto real = [&](float value) { return constant(Tensor::of(DType::Float32, {}, std::vector{value})); };
  const auto add = [&](const std::string& op, Names inputs) {
    const std::string output = fresh(name + "/" + op);
    made.nodes.push_back({output, op, op, std::move(inputs), {output}, {}});
    return output;
  };
  const std::string largest = add("ReduceMax", {name, constant(Tensor::of(DType::Int64, {1}, Integers{-1}))});
  // A row of -inf stays hidden.
  const std::string finite = add("Max", {largest, real(std::numeric_limits<float>::lowest())});
  const std::string levelled = add("Sub", {name, finite});
  add("Max", {levelled, real(kLeastMask)});
  return made;
}

Tensor levelled_mask(const Tensor& mask) {
  NamePool names;
  auto [nodes, values] =
      mask_nodes(names.fresh("mask"), [&](const std::string& name) { return names.fresh(name); });
  values["mask"] = mask;
  for (const Node& node : nodes) {
    const std::array<const Tensor*, 2> inputs{&values.at(node.inputs[0]), &values.at(node.inputs[1])};
    values[node.outputs[0]] = host::evaluate(node, inputs)[0];
  }
  return values.at(nodes.back().outputs[0]);
}

bool only_hides(const Graph& graph, const std::string& name) { return MaskTracer(graph).only_hides(name); }

}  // namespace systile::ir
