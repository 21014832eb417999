#include "simplify/statistics.h"

#include <cmath>

#include "simplify/movement.h"
#include "simplify/patterns.h"

namespace systile {
namespace {

/// How many nodes a statistic may take.
constexpr int kLongestStatistic = 12;
/// A floor under a norm, or a number added to it, is the same as an epsilon under the root except for norms
/// near it. Up to this, it is there only for lanes of zeros.
constexpr double kLargestFloor = 1e-9;

/// The value before any Reshapes and Expands.
std::string unspread(Editor& editor, std::string name) {
  for (int step = 0; step < kLongestStatistic; ++step) {
    const Node* node = exact_producer(editor, name);
    if (node == nullptr || (!only_reshapes(*node) && node->op != "Expand")) break;
    // An Expand that is reshaped no longer repeats along the axis that it seems to.
    if (node->op == "Expand" && step > 0) break;
    name = node->inputs[0];
  }
  return name;
}

/// Whether broadcasting gives each lane its own element of the statistic.
bool lines_up(Editor& editor, const std::string& statistic, const Lanes& lanes) {
  const Node* expand = exact_producer(editor, statistic);
  Shape shape = editor.shape(expand != nullptr && expand->op == "Expand" ? expand->inputs[0] : statistic);
  Shape kept = editor.shape(lanes.value);
  kept[lanes.axis] = 1;
  if (shape.size() < kept.size()) shape.insert(shape.begin(), kept.size() - shape.size(), 1);
  return shape == kept;
}

std::optional<Lanes> lanes_reduced(Editor& editor, const Node& node) {
  if (!input_at(node, 1).empty() && editor.constant(node.inputs[1]) == nullptr) return std::nullopt;
  const Integers axes = reduced_axes(editor.graph(), node);
  if (axes.size() != 1 || element_count(editor.shape(node.inputs[0])) == 0) return std::nullopt;
  return Lanes{node.inputs[0], axes[0]};
}

double length_of(Editor& editor, const Lanes& lanes) {
  return static_cast<double>(editor.shape(lanes.value)[lanes.axis]);
}

/// As mean_of, in any shape.
std::optional<Lanes> averaged(Editor& editor, const std::string& name) {
  const Node* node = exact_producer(editor, name);
  if (node == nullptr) return std::nullopt;
  if (node->op == "ReduceMean") return lanes_reduced(editor, *node);
  const std::optional<Scaled> scaled = scaling_of(editor, *node);
  const Node* sum = scaled ? exact_producer(editor, scaled->value) : nullptr;
  if (!scaled || sum == nullptr || sum->op != "ReduceSum") return std::nullopt;
  std::optional<Lanes> lanes = lanes_reduced(editor, *sum);
  constexpr double kRounding = 2e-7;
  return lanes && std::abs(scaled->factor * length_of(editor, *lanes) - 1) < kRounding ? lanes : std::nullopt;
}

/// The value of which this is the square, or "".
std::string base_of_square(Editor& editor, const std::string& name) {
  const Node* node = exact_producer(editor, name);
  if (node == nullptr || node->inputs.size() != 2 || editor.shape(node->inputs[0]) != editor.shape(name))
    return "";
  const bool squares = node->op == "Pow" ? uniform_value(editor, node->inputs[1]) == 2.0F
                                         : node->op == "Mul" && node->inputs[0] == node->inputs[1];
  if (!squares) return "";
  const Node* magnitude = exact_producer(editor, node->inputs[0]);
  return magnitude != nullptr && magnitude->op == "Abs" ? magnitude->inputs[0] : node->inputs[0];
}

std::optional<Spread> raised(std::optional<Spread> spread, double power) {
  if (!spread) return std::nullopt;
  spread->factor = std::pow(spread->factor, power);
  spread->power *= power;
  return spread;
}

std::optional<Spread> spread_reduced(Editor& editor, const Node& node) {
  const bool squares = node.op == "ReduceL2" || node.op == "ReduceSumSquare";
  if (!squares && node.op != "ReduceMean" && node.op != "ReduceSum") return std::nullopt;
  std::optional<Lanes> lanes = lanes_reduced(editor, node);
  if (lanes && !squares) lanes->value = base_of_square(editor, lanes->value);
  if (!lanes || lanes->value.empty()) return std::nullopt;
  Spread spread{*lanes, false, node.op == "ReduceMean" ? 1 : length_of(editor, *lanes)};
  if (const std::optional<Lanes> whole = centred_of(editor, lanes->value);
      whole && whole->axis == lanes->axis) {
    spread.lanes = *whole;
    spread.is_centred = true;
  }
  return raised(spread, node.op == "ReduceL2" ? 0.5 : 1);
}

/// After `number` is added to it, or is made its floor.
std::optional<Spread> kept_off_zero(std::optional<Spread> spread, double number, bool is_floor) {
  if (!spread || number < 0 || spread->power <= 0) return std::nullopt;
  const bool is_exact = spread->power == 1 && !is_floor;
  if (!is_exact && std::pow(number, 0.5 / spread->power) > kLargestFloor) return std::nullopt;
  spread->epsilon += std::pow(number / spread->factor, 1 / spread->power);
  return spread;
}

/// As spread_of, in any shape.
std::optional<Spread> spread_behind(Editor& editor, const std::string& name, int nodes_left) {
  const Node* node = exact_producer(editor, name);
  if (node == nullptr || nodes_left == 0) return std::nullopt;
  const auto input = [&](size_t index) -> std::optional<Spread> {
    if (element_count(editor.shape(node->inputs[index])) != element_count(editor.shape(name)))
      return std::nullopt;
    return spread_behind(editor, node->inputs[index], nodes_left - 1);
  };
  const auto number = [&](size_t index) { return uniform_value(editor, input_at(*node, index)); };
  const std::string& op = node->op;
  if (op.starts_with("Reduce")) return spread_reduced(editor, *node);
  if (only_reshapes(*node)) return input(0);
  if (op == "Sqrt") return raised(input(0), 0.5);
  if (op == "Reciprocal" || (op == "Div" && number(0) == 1.0F))
    return raised(input(node->inputs.size() - 1), -1);
  if (op == "Pow" && number(1)) return raised(input(0), number(1).value_or(1));
  if (op == "Clip" && input_at(*node, 2).empty())
    return kept_off_zero(input(0), number(1).value_or(-1), true);
  if (node->inputs.size() != 2) return std::nullopt;
  const size_t computed = number(0) ? 1 : 0;
  if (op == "Add" || op == "Max")
    return kept_off_zero(input(computed), number(1 - computed).value_or(-1), op == "Max");
  if (const std::optional<Scaled> scaled = scaling_of(editor, *node)) {
    std::optional<Spread> spread = input(computed);
    if (spread) spread->factor *= scaled->factor;
    return spread;
  }
  // The variance as the mean of the squares less the square of the mean.
  const std::string mean = op == "Sub" ? base_of_square(editor, node->inputs[1]) : "";
  if (mean.empty() || editor.shape(mean) != editor.shape(node->inputs[0])) return std::nullopt;
  const std::optional<Lanes> lanes = averaged(editor, mean);
  if (!lanes || input(0) != Spread{*lanes}) return std::nullopt;
  return Spread{*lanes, true};
}

}  // namespace

const Node* exact_producer(Editor& editor, const std::string& name) {
  const Value& value = editor.value(name);
  return value.type == DType::Float32 && !value.quantization ? editor.producer(name) : nullptr;
}

std::optional<Lanes> reduction_of(Editor& editor, const std::string& name, std::string_view op) {
  const Node* node = exact_producer(editor, unspread(editor, name));
  std::optional<Lanes> lanes =
      node != nullptr && node->op == op ? lanes_reduced(editor, *node) : std::nullopt;
  return lanes && lines_up(editor, name, *lanes) ? lanes : std::nullopt;
}

std::optional<Lanes> mean_of(Editor& editor, const std::string& name) {
  std::optional<Lanes> lanes = averaged(editor, unspread(editor, name));
  return lanes && lines_up(editor, name, *lanes) ? lanes : std::nullopt;
}

std::optional<Lanes> centred_of(Editor& editor, const std::string& name) {
  const Node* node = exact_producer(editor, name);
  if (node == nullptr || node->op != "Sub" || editor.shape(node->inputs[0]) != editor.shape(name))
    return std::nullopt;
  std::optional<Lanes> lanes = mean_of(editor, node->inputs[1]);
  return lanes && lanes->value == node->inputs[0] ? lanes : std::nullopt;
}

std::optional<Spread> spread_of(Editor& editor, const std::string& name) {
  std::optional<Spread> spread = spread_behind(editor, unspread(editor, name), kLongestStatistic);
  return spread && lines_up(editor, name, spread->lanes) ? spread : std::nullopt;
}

}  // namespace systile
