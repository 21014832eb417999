#include "formats/activation.h"

#include <systile/host/evaluate.h>
#include <systile/isa/arithmetic.h>
#include <systile/isa/integers.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "simplify/quantization.h"

namespace systile::ir {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// int16 tables hold every level that is a multiple of this, and interpolate between them.
constexpr int32_t kKnot = 1 << isa::lane_format(NumberFormat::Int16).table_fraction_bits;
/// How far beyond the calibrated extremes a table reaches, where the output's range can still follow.
constexpr double kHeadroom = 1.25;
constexpr int64_t kProbes = 1024;
/// Where near misses are spared: how far a table goes on, and the loss at an end that needs no count at all.
constexpr double kNearMissReach = 1.5;
constexpr double kNegligibleSteps = 8;

/// The node as a ramp of its one computed input.
std::optional<Ramp> ramp_of(const Graph& graph, const Node& node) {
  const auto scalar = [&](size_t index, double fallback) {
    const std::string& name = input_at(node, index);
    return name.empty() ? fallback : reals_of(graph.values.at(name).constant.value())[0];
  };
  if (node.op == "Relu") return Ramp{.low = 0};
  if (node.op == "Clip")
    return Ramp{.low = std::min(scalar(1, -kInfinity), scalar(2, kInfinity)), .high = scalar(2, kInfinity)};
  if (node.op == "HardSigmoid") return Ramp{node.real("alpha", 0.2F), node.real("beta", 0.5F), 0, 1};
  if (node.inputs.size() != 2) return std::nullopt;
  const bool constant_first = graph.values.at(node.inputs[0]).constant.has_value();
  const double constant = scalar(constant_first ? 0 : 1, 0);
  if (node.op == "Max") return Ramp{.low = constant};
  if (node.op == "Min") return Ramp{.high = constant};
  if (node.op == "Add" || node.op == "Sum") return Ramp{.shift = constant};
  if (node.op == "Mul") return Ramp{.gain = constant};
  if (node.op == "Sub" && !constant_first) return Ramp{.shift = -constant};
  if (node.op == "Div" && !constant_first) return Ramp{.gain = 1 / constant};
  return std::nullopt;
}

/// The activation's result for each input, with the roundings that the model has inside it.
Tensor apply(const Graph& graph, const Layer& layer, const std::vector<float>& inputs) {
  std::map<std::string, Tensor> values{
      {layer.source, Tensor::of(DType::Float32, {std::ssize(inputs)}, inputs)}};
  for (const Node* node : layer.activation) {
    std::vector<const Tensor*> operands;
    for (const std::string& name : node->inputs) {
      if (!name.empty() && !values.contains(name))
        values[name] = graph.values.at(name).constant->reshaped({});
      operands.push_back(name.empty() ? nullptr : &values.at(name));
    }
    Tensor& result = values[node->outputs[0]] = host::evaluate(*node, operands)[0];
    if (const auto& given = graph.values.at(node->outputs[0]).quantization) round_onto(*given, result);
  }
  return values.at(layer.output);
}

std::vector<int16_t> levels_for(const Graph& graph, const Layer& layer, const Quantization& output,
                                const std::vector<float>& inputs) {
  const Tensor reals = apply(graph, layer, inputs);
  std::vector<int16_t> levels;
  levels.reserve(inputs.size());
  for (const float real : reals.values<float>())
    levels.push_back(static_cast<int16_t>(output.quantize(real)));
  return levels;
}

TableInputs all_levels(const Quantization& quantization) {
  return {quantization, quantization.low(), quantization.high()};
}

TableInputs given_levels(const Value& value) {
  return all_levels(given_format(value.quantization.value()).quantization);
}

std::pair<double, double> ends_of(const TableInputs& inputs) {
  return {inputs.quantization.dequantize(inputs.low), inputs.quantization.dequantize(inputs.high)};
}

std::pair<double, double> span_of(const Range& range) {
  return {std::min<double>(range.low, kHeadroom * range.min),
          std::max<double>(range.high, kHeadroom * range.max)};
}

/// The part of the source's span over which the output's level changes at all.
std::pair<double, double> useful_span(const Graph& graph, const Layer& layer, const Quantization& output,
                                      std::pair<double, double> span) {
  const auto [low, high] = span;
  std::vector<float> probes;
  for (int64_t i = 0; i <= kProbes; ++i) {
    probes.push_back(static_cast<float>(low + (high - low) * static_cast<double>(i) / kProbes));
  }
  const std::vector<int16_t> levels = levels_for(graph, layer, output, probes);
  size_t first = 0;
  size_t last = kProbes;
  while (first < last && levels[first + 1] == levels.front()) ++first;
  while (last > first && levels[last - 1] == levels.back()) --last;
  return first == last ? std::pair(low, high) : std::pair<double, double>(probes[first], probes[last]);
}

/// Puts zero, and other whole numbers if it can, on knots: that is where activations have their kinks.
TableInputs knots_over(double low, double high) {
  constexpr int32_t kLast = INT16_MAX / kKnot;
  constexpr int32_t kFirst = INT16_MIN / kKnot;
  double knot = spread_over(low, high, kFirst, kLast - 1).scale();
  if (knot < 0.25) knot = 1 / std::floor(1 / knot);
  const auto zero = kFirst + static_cast<int32_t>(std::ceil(std::max(-low, 0.0) / knot));
  return {{{static_cast<float>(knot / kKnot)}, {zero * kKnot}, DType::Int16}, kFirst * kKnot, kLast * kKnot};
}

/// An entry takes a cycle to load, so only a layer that is long enough to hide that gets more than 256.
int64_t table_size(const Module& module, const Layer& layer) {
  constexpr int64_t kCyclesForEachEntry = 4;
  const int64_t cycles = element_count(module.shape(layer.output)) / module.architecture.columns;
  int64_t entries = isa::lane_format(NumberFormat::Int8).table_entries;
  while (entries > 256 && entries * kCyclesForEachEntry > cycles) entries /= 2;
  return entries;
}

std::vector<float> reals_on(const TableInputs& inputs) {
  std::vector<float> reals;
  for (int32_t level = inputs.low; level <= inputs.high; ++level)
    reals.push_back(inputs.quantization.dequantize(level));
  return reals;
}

/// Without the levels at either end over which the output no longer changes.
TableInputs trimmed(const Graph& graph, const Layer& layer, TableInputs inputs, const Quantization& output) {
  const std::vector<int16_t> levels = levels_for(graph, layer, output, reals_on(inputs));
  const int32_t first = inputs.low;
  while (inputs.low < inputs.high && levels[inputs.low + 1 - first] == levels.front()) ++inputs.low;
  while (inputs.high > inputs.low && levels[inputs.high - 1 - first] == levels.back()) --inputs.high;
  return inputs;
}

/// For a source that the model rounds to 16 bits. Each of its levels is one of the table's, so that nothing
/// is rounded twice. The table ends where the output saturates, and zero is on a knot if there is room.
TableInputs magnified_inputs(const Graph& graph, const Layer& layer, const Quantization& output) {
  TableInputs useful = trimmed(graph, layer, given_levels(graph.values.at(layer.source)), output);
  const int32_t low = useful.low - useful.quantization.zero_point();
  const int32_t high = useful.high - useful.quantization.zero_point();
  for (int32_t factor = kKnot; factor >= 1; --factor) {
    const auto zero = static_cast<int32_t>(INT16_MIN + round_up(int64_t{factor} * std::max(-low, 0), kKnot));
    if (zero + factor * std::max(high, 0) > INT16_MAX) continue;
    const Quantization fine{{useful.quantization.scale() / static_cast<float>(factor)}, {zero}, DType::Int16};
    return trimmed(graph, layer, {fine, zero + factor * low, zero + factor * high}, output);
  }
  return useful;
}

/// The furthest that a line between two knots strays from the entries, in the output's steps.
double interpolation_error(const TableInputs& inputs, const std::vector<int16_t>& entries) {
  double error = 0;
  for (int32_t level = inputs.low; level < inputs.high; ++level) {
    const int32_t first = std::max(level & -kKnot, inputs.low);
    const int32_t last = std::min((level & -kKnot) + kKnot, inputs.high);
    const double base = entries[first - inputs.low];
    const double slope = std::clamp<double>((entries[last - inputs.low] - base) / (last - first),
                                            INT16_MIN / kKnot, INT16_MAX / kKnot);
    error = std::max(error, std::abs(base + slope * (level - first) - entries[level - inputs.low]));
  }
  return error;
}

bool has_words(const Value& value) {
  return value.quantization && size_of(value.quantization->type) == 2 && !value.quantization->is_per_axis();
}

/// Set if each of the source's levels can have an entry of its own.
std::optional<TableInputs> exact_inputs(const Module& module, const Layer& layer, const Format& output) {
  const Value& source = module.value(layer.source);
  if (module.architecture.format == NumberFormat::Int8) {
    if (has_bytes(source)) return given_levels(source);
    return layer.head == nullptr && !module.is_wide(layer.source)
               ? std::optional(all_levels(module.format(layer.source).quantization))
               : std::nullopt;
  }
  if (has_words(source) && output.is_given())
    return magnified_inputs(module.graph, layer, output.quantization);
  if (!has_bytes(source)) return std::nullopt;
  const auto [given, low, high] = given_levels(source);
  return TableInputs{
      {{given.scale() / kKnot}, {given.zero_point() * kKnot}, DType::Int16}, low * kKnot, high * kKnot};
}

TableInputs inputs_over(const Module& module, const Layer& layer, std::pair<double, double> span) {
  const auto [low, high] = useful_span(module.graph, layer, module.format(layer.output).quantization, span);
  if (module.architecture.format != NumberFormat::Int8) return knots_over(low, high);
  const auto half = static_cast<int32_t>(table_size(module, layer) / 2);
  return {spread_over(low, high, -half, half - 1), -half, half - 1};
}

/// With more entries at each end that counts, and as far apart as before if the table has room.
TableInputs reaching_further(const Table& table) {
  auto [low, high] = ends_of(table.inputs);
  if (table.loses_below) low *= kNearMissReach;
  if (table.loses_above) high *= kNearMissReach;
  const auto half =
      std::min(static_cast<int32_t>(std::lround((high - low) / table.inputs.quantization.scale() / 2 + 0.5)),
               isa::lane_format(NumberFormat::Int8).table_entries / 2);
  return {spread_over(low, high, -half, half - 1), -half, half - 1};
}

}  // namespace

std::optional<Ramp> as_ramp(const Graph& graph, const Layer& layer) {
  Ramp whole;
  std::string previous = layer.source;
  for (const Node* node : layer.activation) {
    if (computed_inputs(graph, *node) != Names{previous}) return std::nullopt;
    if (previous != layer.source && graph.values.at(previous).quantization) return std::nullopt;
    const std::optional<Ramp> next = ramp_of(graph, *node);
    if (!next || !(next->gain > 0) || !std::isfinite(next->gain + next->shift)) return std::nullopt;
    const auto through = [&](double x) {
      return std::clamp(next->gain * x + next->shift, next->low, next->high);
    };
    whole = {whole.gain * next->gain, whole.shift * next->gain + next->shift, through(whole.low),
             through(whole.high)};
    previous = node->outputs[0];
  }
  return whole;
}

std::string is_too_curved(const Graph& graph, const Node& node) {
  const Layer layer{
      .output = node.outputs[0], .source = computed_inputs(graph, node).at(0), .activation = {&node}};
  const std::optional<Quantization>& given = graph.values.at(layer.output).quantization;
  if (!has_words(graph.values.at(layer.source)) || !given || as_ramp(graph, layer)) return "";
  const Quantization output = given_format(*given).quantization;
  const TableInputs inputs = magnified_inputs(graph, layer, output);
  // Anything less rounds to one step.
  constexpr double kTooFar = 1.5;
  return interpolation_error(inputs, levels_for(graph, layer, output, reals_on(inputs))) < kTooFar
             ? ""
             : "a table would be more than one step off its 16-bit results";
}

Table tabulate(const Module& module, const Layer& layer, const std::function<const Range&()>& source_range,
               bool spares_near_misses) {
  const Format& output = module.format(layer.output);
  Table table;
  if (const std::optional<TableInputs> exact = exact_inputs(module, layer, output)) {
    table.inputs = *exact;
  } else {
    const Value& source = module.value(layer.source);
    table.inputs = inputs_over(module, layer,
                               source.quantization ? ends_of(given_levels(source)) : span_of(source_range()));
    const auto [low, high] = std::pair<float, float>(ends_of(table.inputs));
    const Tensor ends = apply(module.graph, layer, {2 * low - high, low, high, 2 * high - low});
    const double negligible = output.scale() * (spares_near_misses ? kNegligibleSteps : 1);
    table.loses_below = std::abs(ends.values<float>()[0] - ends.values<float>()[1]) > negligible;
    table.loses_above = std::abs(ends.values<float>()[3] - ends.values<float>()[2]) > negligible;
    if (spares_near_misses) table.inputs = reaching_further(table);
  }
  table.entries = levels_for(module.graph, layer, output.quantization, reals_on(table.inputs));
  return table;
}

std::optional<kernels::WideLevels> as_bent_ramp(const Module& module, const Layer& layer) {
  const Format& output = module.format(layer.output);
  const double fine = output.scale() / 256.0;
  const auto bends = [&](const std::vector<float>& inputs) {
    const Tensor results = apply(module.graph, layer, inputs);
    std::vector<double> found;
    for (size_t i = 0; i < inputs.size(); ++i)
      found.push_back(std::round((double{results.values<float>()[i]} - std::max(inputs[i], 0.0F)) / fine));
    return found;
  };
  // Entries further apart than a step would do no better than a table of whole steps.
  for (int32_t shift = 0; shift <= isa::kWideFractionBits; ++shift) {
    const auto spacing = static_cast<float>(std::ldexp(fine, shift));
    std::vector<float> inputs;
    float far = 255 * spacing;
    while (far < 1024 * output.scale()) {
      inputs.insert(inputs.end(), {-far, far});
      far *= 1.25F;
    }
    const double negligible = std::max(1.0, std::ldexp(1, shift - 3));
    if (!std::ranges::all_of(bends(inputs), [&](double bend) { return std::abs(bend) <= negligible; }))
      continue;
    inputs.clear();
    for (int entry = -256; entry < 256; ++entry) inputs.push_back(static_cast<float>(entry) * spacing);
    kernels::WideLevels levels{.table_shift = shift};
    // The sum wraps, so it must stay within the format.
    const double least = kernels::WideLevels::kLowest - 256 * output.zero();
    for (const double bend : bends(inputs)) {
      if (!(bend >= least && std::abs(bend) <= INT16_MAX / 2)) return std::nullopt;
      levels.table.push_back(static_cast<int16_t>(bend));
    }
    levels.table.front() = levels.table.back() = 0;
    levels.high -= std::ranges::max(levels.table);
    return levels;
  }
  return std::nullopt;
}

double table_error(const Module& module, const Layer& layer, const Range& source) {
  const TableInputs inputs = exact_inputs(module, layer, module.format(layer.output))
                                 .value_or(inputs_over(module, layer, span_of(source)));
  const int32_t spacing = module.architecture.format == NumberFormat::Int8 ? 1 : kKnot;
  // Each entry, and three places on the way to the next, which no period can all miss.
  constexpr std::array kShares{0.0F, 0.2764F, 0.5F, 0.809F};
  const float width = inputs.quantization.scale() * static_cast<float>(spacing);
  std::vector<float> probes;
  for (int32_t level = inputs.low; level <= inputs.high; level += spacing) {
    for (const float share : kShares) probes.push_back(inputs.quantization.dequantize(level) + share * width);
  }
  const Tensor results = apply(module.graph, layer, probes);
  const std::span<const float> exact = results.values<float>();
  double error = 0;
  double largest = std::numeric_limits<float>::min();
  for (size_t i = 0; i + kShares.size() < probes.size(); ++i) {
    if (probes[i] < source.min || probes[i] > source.max) continue;
    const size_t entry = i - i % kShares.size();
    error = std::max<double>(
        error,
        std::abs(std::lerp(exact[entry], exact[entry + kShares.size()], kShares[i - entry]) - exact[i]));
    largest = std::max<double>(largest, std::abs(exact[i]));
  }
  return error / largest;
}

}  // namespace systile::ir
