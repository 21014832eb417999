#include "steps.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <systile/driver/bindings.h>
#include <systile/host/levels.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <utility>

namespace systile::driver {
namespace {

void add_host_steps(const host::Subgraph& subgraph, std::vector<Step>& steps) {
  for (const host::Node& node : subgraph.nodes) {
    host::Subgraph single{{node}, {}};
    for (const std::string& name : node.inputs) {
      if (const auto constant = subgraph.constants.find(name); constant != subgraph.constants.end()) {
        single.constants.insert(*constant);
      }
    }
    steps.emplace_back().work = std::move(single);
  }
}

/// The host values that a step reads and writes.
struct Names {
  std::vector<std::string> read;
  std::vector<std::string> written;
};

Names names_of(const Step& step) {
  Names names;
  if (const auto* segment = std::get_if<AcceleratorSegment>(&step.work)) {
    for (const Binding& binding : segment->inputs) names.read.push_back(binding.value.name);
    for (const Binding& binding : segment->outputs) names.written.push_back(binding.value.name);
    return names;
  }
  const auto& single = std::get<host::Subgraph>(step.work);
  for (const std::string& name : single.nodes[0].inputs) {
    if (!name.empty() && !single.constants.contains(name)) names.read.push_back(name);
  }
  for (const std::string& name : single.nodes[0].outputs) {
    if (!name.empty()) names.written.push_back(name);
  }
  return names;
}

void mark_dead_values(const Program& program, std::vector<Step>& steps) {
  constexpr size_t kNoStep = SIZE_MAX;
  std::map<std::string, size_t> last_use;
  const auto use = [&](const std::string& name, size_t step) {
    const auto value = last_use.find(name);
    require(value != last_use.end(),
            "the program needs the value '{}', which nothing gives; compile the model again", name);
    value->second = step;
  };
  for (const TensorSpec& input : program.inputs) last_use[input.name] = kNoStep;
  for (const StateSpec& state : program.states) {
    if (!state.current) last_use[state.value.name] = kNoStep;
  }
  for (size_t step = 0; step < steps.size(); ++step) {
    const Names names = names_of(steps[step]);
    for (const std::string& name : names.read) use(name, step);
    for (const std::string& name : names.written) last_use[name] = step;
  }
  for (const TensorSpec& output : program.outputs) use(output.name, kNoStep);
  for (const std::string& name : program.dense_outputs) use(name, kNoStep);
  for (const StateSpec& state : program.states) {
    if (!state.current) use(state.next, kNoStep);
  }
  for (const auto& [name, step] : last_use) {
    if (step != kNoStep) steps[step].dead.push_back(name);
  }
}

/// Has a ReduceMax of integers give what it would of the numbers that they stand for.
void dequantize_result(host::Subgraph& single, const Binding& binding) {
  const host::Node search = single.nodes[0];
  const auto constant = [&](std::string name, const Tensor& tensor) {
    while (single.constants.contains(name) || name == search.inputs[0] || name == search.outputs[0])
      name += '_';
    single.constants[name] = tensor;
    return name;
  };
  const std::string scale = constant("scale", Tensor::of(DType::Float32, {}, std::vector{binding.scale}));
  const std::string zero =
      constant("zero", Tensor::of(DType::Int8, {}, std::vector{static_cast<int8_t>(binding.zero_point)}));
  single.nodes.push_back({search.name,
                          "DequantizeLinear",
                          search.source_op,
                          {search.outputs[0], scale, zero},
                          search.outputs,
                          {}});
}

bool has_ordered_bytes(const Binding& b) {
  return b.value.type == DType::Float32 && b.stored_type == DType::Int8 && b.scale > 0 &&
         b.zero_point >= INT8_MIN && b.zero_point <= INT8_MAX;
}

/// A detector's scores are most of what it returns, and a byte orders as the float that it stands for does.
void search_levels(const Program& program, std::vector<Step>& steps) {
  std::set<std::string> needed_as_reals;
  for (const TensorSpec& output : program.outputs) needed_as_reals.insert(output.name);
  for (const StateSpec& state : program.states) needed_as_reals.insert(state.next);
  std::map<std::string, std::vector<host::Subgraph*>> searches;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const Names names = names_of(*step);
    auto* single = std::get_if<host::Subgraph>(&step->work);
    if (single == nullptr) {
      for (const Binding& binding : std::get<AcceleratorSegment>(step->work).outputs) {
        const std::string& name = binding.value.name;
        if (!has_ordered_bytes(binding) || needed_as_reals.contains(name) || !searches.contains(name))
          continue;
        step->searched.insert(name);
        for (host::Subgraph* search : std::exchange(searches[name], {})) {
          if (search->nodes[0].op == "ReduceMax") dequantize_result(*search, binding);
        }
      }
    } else if (const host::Node& node = single->nodes[0];
               (node.op == "ArgMax" || node.op == "ReduceMax") && names.read.size() == 1 &&
               names.read[0] == node.inputs[0] && names.written.size() == 1) {
      searches[node.inputs[0]].push_back(single);
      continue;
    }
    needed_as_reals.insert(names.read.begin(), names.read.end());
  }
}

/// With those that overlap joined.
std::vector<Interval> joined(std::vector<Interval> ranges, std::span<const Binding> bindings) {
  std::ranges::transform(bindings, std::back_inserter(ranges), byte_range);
  std::ranges::sort(ranges, {}, &Interval::begin);
  std::vector<Interval> apart;
  for (const Interval& range : ranges) {
    if (apart.empty() || !apart.back().overlaps(range)) apart.push_back(range);
    apart.back().end = std::max(apart.back().end, range.end);
  }
  return apart;
}

void plan_transfers(std::vector<Step>& steps) {
  std::vector<Interval> sent_next;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const auto* segment = std::get_if<AcceleratorSegment>(&step->work);
    if (segment == nullptr) continue;
    // The gaps in the next inputs may hold what the device has left there, which sending them must not undo.
    step->fetched = joined(sent_next, segment->outputs);
    sent_next = step->sent = joined({}, segment->inputs);
  }
}

std::string_view likely_cause(const Shape& given, const Shape& wanted) {
  const auto channels_last = [](const Shape& s) { return Shape{s[0], s[2], s[3], s[1]}; };
  if (wanted.size() == 4 && given == channels_last(wanted))
    return "; the data look like NHWC, and the model takes NCHW";
  if (given.size() == 4 && wanted == channels_last(given))
    return "; the data look like NCHW, and the model takes NHWC";
  if (!wanted.empty() && given == Shape(wanted.begin() + 1, wanted.end()))
    return "; the data lack the batch axis";
  return "";
}

}  // namespace

std::vector<Step> plan_steps(const Program& program) {
  std::vector<Step> steps;
  for (const Segment& segment : program.segments) {
    if (const auto* on_host = std::get_if<HostSegment>(&segment)) {
      add_host_steps(host::parse_subgraph(on_host->subgraph), steps);
    } else {
      steps.emplace_back().work = std::get<AcceleratorSegment>(segment);
    }
  }
  mark_dead_values(program, steps);
  search_levels(program, steps);
  plan_transfers(steps);
  return steps;
}

Tensor read_output(const Step& step, const Binding& binding, std::span<const std::byte> variables) {
  if (!step.searched.contains(binding.value.name)) return read_binding(binding, variables);
  Binding levels = binding;
  levels.value.type = binding.stored_type;
  levels.scale = 1;
  levels.zero_point = 0;
  return read_binding(levels, variables);
}

Tensor reals_of(std::span<const Step> steps, const std::string& name, const Tensor& value) {
  for (const Step& step : steps) {
    if (!step.searched.contains(name)) continue;
    for (const Binding& binding : std::get<AcceleratorSegment>(step.work).outputs) {
      if (binding.value.name == name) return host::from_levels(value, binding.scale, binding.zero_point);
    }
  }
  return value;
}

std::vector<std::string> watched_values(const Program& program) {
  std::vector<std::string> names = program.dense_outputs;
  if (names.empty()) std::ranges::transform(program.outputs, std::back_inserter(names), &TensorSpec::name);
  return names;
}

void check_inputs(std::span<const TensorSpec> specs, std::span<const Tensor> inputs) {
  if (inputs.size() != specs.size()) {
    std::vector<std::string_view> names;
    for (const TensorSpec& spec : specs) names.push_back(spec.name);
    fail("the program takes {} input{} ({}), but was given {}", specs.size(), specs.size() == 1 ? "" : "s",
         fmt::join(names, ", "), inputs.size());
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    const TensorSpec& spec = specs[i];
    require(inputs[i].type() == spec.type, "input '{}' is {}, but the program takes {}", spec.name,
            name_of(inputs[i].type()), name_of(spec.type));
    if (inputs[i].shape() != spec.shape) {
      fail("input '{}' has shape {}, but the program takes {}{}", spec.name, to_string(inputs[i].shape()),
           to_string(spec.shape), likely_cause(inputs[i].shape(), spec.shape));
    }
  }
}

void check_settings(std::span<const Setting> settings, std::span<const TensorSpec> specs,
                    std::span<const Tensor> inputs) {
  for (const Setting& setting : settings) {
    const size_t index = std::ranges::find(specs, setting.input, &TensorSpec::name) - specs.begin();
    const int64_t given = inputs[index].cast(DType::Int64).values<int64_t>()[0];
    require(given == setting.value,
            "input '{}' is {}, but it steers the model, which was compiled for {}; compile it again with "
            "samples that have this value",
            setting.input, given, setting.value);
  }
}

}  // namespace systile::driver
