#include "lower/stages.h"

#include <algorithm>

#include "formats/mask.h"
#include "simplify/movement.h"
#include "simplify/quantization.h"

namespace systile::ir {
namespace {

/// Keeps the nodes that write a needed value, whose inputs are then needed too.
void prune(host::Subgraph& subgraph, std::unordered_set<std::string>& needed) {
  std::vector<Node> kept;
  for (auto node = subgraph.nodes.rbegin(); node != subgraph.nodes.rend(); ++node) {
    const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
    if (std::none_of(node->outputs.begin(), node->outputs.end(), is_needed)) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    kept.push_back(std::move(*node));
  }
  subgraph.nodes.assign(kept.rbegin(), kept.rend());
  std::erase_if(subgraph.constants, [&](const auto& constant) { return !needed.contains(constant.first); });
}

BufferBinding second_plane(BufferBinding first, const std::string& name, int64_t plane) {
  first.binding.value.name = name;
  first.binding.scale /= 256;
  first.binding.zero_point = 0;
  first.binding.offset += plane;
  return first;
}

}  // namespace

Stages::Stages(const Graph& graph, const Architecture& architecture)
    : graph_(graph), architecture_(architecture) {
  for (const auto& value : graph.values) names_.reserve(value.first);
  for (const Node& node : graph.nodes) names_.reserve(node.name);
  for (const std::string& name : graph.inputs) {
    if (!graph.values.at(name).quantization) continue;
    rounded_inputs_[name] = names_.fresh(name + "/rounded");
    add_rounding({}, name, name, rounded_inputs_[name]);
  }
}

const std::string& Stages::host_name(const std::string& name) const {
  const auto found = rounded_inputs_.find(name);
  return found == rounded_inputs_.end() ? name : found->second;
}

void Stages::add_rounding(Turn turn, const std::string& value, const std::string& from,
                          const std::string& to) {
  const Quantization& given = graph_.values.at(value).quantization.value();
  const Shape shape = given.is_per_axis() ? Shape{std::ssize(given.scales)} : Shape{};
  const std::string scale = names_.fresh(value + "/scale");
  const std::string zero = names_.fresh(value + "/zero_point");
  const std::string integers = names_.fresh(value + "/integers");
  host::Subgraph& subgraph = host_[turn];
  subgraph.constants[scale] = Tensor::of(DType::Float32, shape, given.scales);
  subgraph.constants[zero] = Tensor::of(DType::Int32, shape, given.zero_points).cast(given.type);
  const auto add = [&](const std::string& op, const std::string& input, const std::string& output) {
    subgraph.nodes.push_back(
        {names_.fresh(value + "/" + op), op, op, {input, scale, zero}, {output}, {{"axis", given.axis}}});
  };
  add("QuantizeLinear", from, integers);
  add("DequantizeLinear", integers, to);
}

std::string Stages::unrounded_name(Turn turn, const std::string& name) {
  if (name.empty() || !graph_.values.at(name).quantization) return name;
  std::string unrounded = names_.fresh(name + "/unrounded");
  add_rounding(turn, name, unrounded, name);
  return unrounded;
}

void Stages::add_host_node(const Layer& layer) {
  const Node& node = *layer.head;
  host::Subgraph& subgraph = host_[layer.turn];
  const size_t index = subgraph.nodes.size();
  subgraph.nodes.push_back(node);
  rename(subgraph.nodes[index].inputs, rounded_inputs_);
  for (const std::string& name : node.inputs) {
    if (name.empty()) continue;
    if (const std::optional<Tensor>& constant = graph_.values.at(name).constant)
      subgraph.constants[name] = *constant;
  }
  const bool is_rounded = node.outputs.size() == 1 && !adds_rounding(graph_, node);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    host_producers_[node.outputs[i]] = &node;
    if (is_rounded) continue;
    std::string written = unrounded_name(layer.turn, node.outputs[i]);
    subgraph.nodes[index].outputs[i] = std::move(written);
  }
  if (!layer.reason.empty()) host_ops_.push_back({node.name, node.source_op, layer.reason});
}

void Stages::add_constant_output(const std::string& name) {
  const std::string contents = names_.fresh(name + "/contents");
  host_[{}].constants[contents] = graph_.values.at(name).constant.value();
  host_[{}].nodes.push_back(
      {names_.fresh(name + "/Identity"), "Identity", "Identity", {contents}, {name}, {}});
}

BufferBinding Stages::binding(const std::string& value, const std::string& host_name,
                              const TensorView& elements, DType stored_type) const {
  const Value& described = graph_.values.at(value);
  const TensorView walk = elements.size() == 1 ? TensorView{0, 0, {1}, {1}} : elements.coalesced();
  return {elements.buffer,
          {{host_name, described.type, described.shape},
           stored_type,
           1,
           signed_shift(described.type),
           elements.offset * size_of(stored_type),
           walk.shape,
           walk.strides}};
}

std::string Stages::undo_movement(std::string name, TensorView& elements) const {
  while (host_producers_.contains(name)) {
    const Node& node = *host_producers_.at(name);
    if (!only_reshapes(node) && node.op != "Transpose") break;
    if (adds_rounding(graph_, node) || graph_.values.at(node.inputs[0]).constant) break;
    if (node.op == "Transpose") {
      const std::optional<TensorView> plain = elements.reshaped(graph_.values.at(name).shape);
      if (!plain) break;
      elements = plain->transposed(inverse(permutation_of(graph_, node)));
    }
    name = node.inputs[0];
  }
  return name;
}

std::string Stages::send_to_accelerator(Turn turn, const std::string& name, const Operand& to,
                                        int64_t plane) {
  TensorView elements = to.view;
  const std::string source = undo_movement(name, elements);
  const auto producer = host_producers_.find(source);
  if (producer != host_producers_.end() && producer->second->op == "DequantizeLinear") {
    const std::string& integers = producer->second->inputs[0];
    const std::optional<Quantization> given = quantization_of(graph_, *producer->second);
    if (given && size_of(given->type) == 1 && !given->is_per_axis() && given_format(*given) == to.format &&
        !graph_.values.at(integers).constant) {
      send_bits_to_accelerator(turn, integers, elements);
      return integers;
    }
  }
  // The binding itself rounds as the model does, unless it saturates later.
  const bool rounds_alike =
      to.format.is_given() && to.format.quantization.high() == architecture_.element_max();
  BufferBinding bound =
      binding(source, rounds_alike ? source : host_name(source), elements, architecture_.element_type());
  bound.binding.scale = to.format.scale();
  bound.binding.zero_point = to.format.zero();
  return send_planes(turn, std::move(bound), plane);
}

void Stages::send_mask_to_accelerator(Turn turn, const std::string& name, const Operand& to, int64_t plane) {
  MaskNodes made =
      mask_nodes(host_name(name), [&](const std::string& wanted) { return names_.fresh(wanted); });
  BufferBinding bound = binding_of(name, to);
  bound.binding.value.name = made.nodes.back().outputs[0];
  host::Subgraph& subgraph = host_[{turn.round, Processor::Host}];
  subgraph.constants.merge(made.constants);
  std::ranges::move(made.nodes, std::back_inserter(subgraph.nodes));
  send_planes(turn, std::move(bound), plane);
}

std::string Stages::add_node(Turn turn, const std::string& op, Names inputs, const std::string& output) {
  const std::string name = names_.fresh(inputs[0] + "/" + op);
  return host_[turn]
      .nodes.emplace_back(Node{name, op, op, std::move(inputs), {output.empty() ? name : output}, {}})
      .outputs[0];
}

std::string Stages::send_planes(Turn turn, BufferBinding bound, int64_t plane) {
  std::string name = bound.binding.value.name;
  accelerator_[turn].inputs.push_back(bound);
  if (plane == 0) return name;
  // The second plane holds what the first one's rounding leaves.
  const Turn before{turn.round, Processor::Host};
  const std::string scale = names_.fresh(name + "/scale");
  const std::string zero = names_.fresh(name + "/zero_point");
  host_[before].constants[scale] = Tensor::of(DType::Float32, {}, std::vector{bound.binding.scale});
  host_[before].constants[zero] =
      Tensor::of(DType::Int32, {}, std::vector{bound.binding.zero_point}).cast(DType::Int8);
  const std::string levels = add_node(before, "QuantizeLinear", {name, scale, zero});
  const std::string rounded = add_node(before, "DequantizeLinear", {levels, scale, zero});
  accelerator_[turn].inputs.push_back(
      second_plane(std::move(bound), add_node(before, "Sub", {name, rounded}), plane));
  return name;
}

void Stages::send_bits_to_accelerator(Turn turn, const std::string& name, const TensorView& to) {
  const DType type = graph_.values.at(name).type;
  accelerator_[turn].inputs.push_back(
      binding(name, host_name(name), to, is_float(type) ? type : architecture_.element_type()));
}

BufferBinding Stages::binding_of(const std::string& name, const Operand& place) const {
  BufferBinding bound = binding(name, name, place.view, architecture_.element_type());
  bound.binding.scale = place.format.scale();
  bound.binding.zero_point = place.format.zero();
  return bound;
}

void Stages::send_to_host(Turn turn, const std::string& name, const Operand& from, int64_t plane) {
  if (!sent_to_host_.insert(name).second) return;
  std::vector<BufferBinding>& outputs = accelerator_[turn].outputs;
  outputs.push_back(binding_of(name, from));
  if (plane == 0) return;
  const Names planes{names_.fresh(name + "/steps"), names_.fresh(name + "/fractions")};
  outputs.back().binding.value.name = planes[0];
  outputs.push_back(second_plane(outputs.back(), planes[1], plane));
  add_node(turn.on(Processor::Host), "Add", planes, name);
}

void Stages::send_bits_to_host(Turn turn, const std::string& name, const TensorView& from) {
  accelerator_[turn].outputs.push_back(
      binding(name, unrounded_name(turn.on(Processor::Host), name), from, graph_.values.at(name).type));
}

void Stages::send_sums_to_host(Turn turn, const std::string& name, const TensorView& from,
                               const std::vector<double>& units, int64_t axis) {
  const std::string sums = names_.fresh(name + "/sums");
  accelerator_[turn].outputs.emplace_back(binding(name, sums, from, DType::Int32)).binding.value.type =
      DType::Int32;
  const std::string scale = names_.fresh(name + "/scale");
  host::Subgraph& subgraph = host_[turn.on(Processor::Host)];
  subgraph.constants[scale] =
      Tensor::of(DType::Float64, units.size() > 1 ? Shape{std::ssize(units)} : Shape{}, units)
          .cast(DType::Float32);
  const std::string op = "DequantizeLinear";
  subgraph.nodes.push_back({names_.fresh(name + "/" + op), op, op, {sums, scale}, {name}, {{"axis", axis}}});
  const size_t index = subgraph.nodes.size() - 1;
  std::string written = unrounded_name(turn.on(Processor::Host), name);
  subgraph.nodes[index].outputs[0] = std::move(written);
}

void Stages::finish(Network& network) {
  std::unordered_set<std::string> needed;
  for (const TensorSpec& output : network.outputs) needed.insert(output.name);
  for (const NetworkState& state : network.states) needed.insert(state.spec.next);
  std::map<Turn, Stage> stages;
  for (auto& stage : accelerator_) {
    for (const BufferBinding& input : stage.second.inputs) needed.insert(input.binding.value.name);
    stages.emplace(stage.first, std::move(stage.second));
  }
  std::unordered_set<std::string> kept;
  for (auto stage = host_.rbegin(); stage != host_.rend(); ++stage) {
    prune(stage->second, needed);
    for (const Node& node : stage->second.nodes) kept.insert(node.name);
    if (!stage->second.nodes.empty()) stages.emplace(stage->first, std::move(stage->second));
  }
  for (auto& stage : stages) network.stages.push_back(std::move(stage.second));
  std::erase_if(host_ops_, [&](const HostOp& op) { return !kept.contains(op.name); });
  network.host_ops = std::move(host_ops_);
}

}  // namespace systile::ir
