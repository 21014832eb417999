#include "simplify/workload.h"

#include <systile/isa/error.h>

#include <algorithm>

#include "simplify/movement.h"

namespace systile {
namespace {

constexpr int64_t kMaxComputedElements = int64_t{1} << 34;
constexpr int64_t kMaxWeightsRead = int64_t{1} << 30;
constexpr int64_t kMaxMultiplyAdds = int64_t{1} << 42;
/// Lowering these operators lists every index of each axis.
constexpr int64_t kMaxIndexedExtent = int64_t{1} << 22;
constexpr int64_t kMaxResizedExtent = int64_t{1} << 20;
/// Only matrix products are vectorised and shared between cores.
constexpr double kPlainLoopCost = 32;

bool is_product(const host::Node& node) {
  return (node.op.starts_with("Conv") && node.inputs.size() > 1) || node.op.starts_with("MatMul") ||
         node.op == "Gemm" || node.op == "ScaledAttention";
}

int64_t elements_of(const Graph& graph, const std::vector<std::string>& names) {
  int64_t count = 0;
  for (const std::string& name : names)
    count += name.empty() ? 0 : element_count(graph.values.at(name).shape);
  return count;
}

/// Roughly how many input elements go into each output element.
double reads_per_output(const Graph& graph, const host::Node& node) {
  double reads = 1;
  if (is_product(node) && node.op.starts_with("Conv")) {
    const Shape& weights = graph.values.at(node.inputs[1]).shape;
    for (size_t axis = node.op == "ConvTranspose" ? 0 : 1; axis < weights.size(); ++axis)
      reads *= weights[axis];
  } else if (node.op == "ScaledAttention") {
    const Shape& keys = graph.values.at(node.inputs[1]).shape;
    const auto width = static_cast<double>(graph.values.at(node.inputs[2]).shape[3]);
    reads = static_cast<double>(keys[2]) * (static_cast<double>(keys[3]) + width) / width;
  } else if (is_product(node)) {
    const Shape& left = graph.values.at(node.inputs[0]).shape;
    reads = node.integer("transA", 0) != 0 ? left.front() : left.back();
  } else if (node.attributes.contains("kernel_shape")) {
    for (const int64_t extent : node.integers("kernel_shape")) reads *= extent;
  } else if (node.op == "Sum" || node.op == "Mean" || node.op == "Max" || node.op == "Min") {
    reads = node.inputs.size();
  }
  return reads;
}

double multiply_adds(const Graph& graph, const host::Node& node) {
  return static_cast<double>(elements_of(graph, node.outputs)) * reads_per_output(graph, node);
}

int64_t weights_read(const Graph& graph, const host::Node& node) {
  std::vector<std::string> constants = node.inputs;
  std::erase_if(constants,
                [&](const std::string& name) { return name.empty() || !graph.values.at(name).constant; });
  return elements_of(graph, constants);
}

void check_extents(const Graph& graph, const host::Node& node) {
  const std::string& op = node.op;
  if (op != "AveragePool" && op != "MaxPool" && op != "Pad" && op != "Resize" && op != "Slice") return;
  const int64_t limit = op == "Resize" ? kMaxResizedExtent : kMaxIndexedExtent;
  for (const std::string& name : {node.inputs[0], node.outputs[0]}) {
    if (name.empty()) continue;
    for (const int64_t extent : graph.values.at(name).shape) {
      require(extent <= limit, "'{}' has an axis of {}, and the limit for this operator is {}", name, extent,
              limit);
    }
  }
}

}  // namespace

double host_work(const Graph& graph, const host::Node& node) {
  const double arithmetic = multiply_adds(graph, node);
  const bool only_picks = node.op.starts_with("Gather") || node.op == "Slice";
  const auto reading = static_cast<double>(only_picks ? 0 : elements_of(graph, node.inputs));
  return is_product(node) ? arithmetic + reading : kPlainLoopCost * std::max(arithmetic, reading);
}

void check_workload(const Graph& graph) {
  int64_t elements = 0;
  int64_t weights = 0;
  double arithmetic = 0;
  for (const host::Node& node : graph.nodes) {
    if (only_reshapes(node)) continue;
    elements += elements_of(graph, node.outputs);
    weights += weights_read(graph, node);
    arithmetic += multiply_adds(graph, node);
    try {
      check_extents(graph, node);
      require(elements <= kMaxComputedElements, "by here the model computes more than the limit of {} values",
              kMaxComputedElements);
      require(weights <= kMaxWeightsRead, "by here the model's nodes read more than the limit of {} weights",
              kMaxWeightsRead);
      require(arithmetic <= kMaxMultiplyAdds,
              "by here the model needs more than the limit of {} multiply-adds", kMaxMultiplyAdds);
    } catch (const Error& error) {
      fail("{}: {}; use a smaller batch or input, or split the model", host::describe(node), error.what());
    }
  }
}

}  // namespace systile
