#include <systile/host/evaluate.h>

#include <algorithm>

#include "call.h"

namespace systile::host {
namespace {

void check_signature(const Call& call, const Operator& signature) {
  for (const auto& [key, value] : call.node.attributes) {
    require(signature.has_attribute(key), "the attribute '{}' is not supported", key);
  }
  require(call.inputs.size() <= signature.max_inputs, "it has {} inputs, but takes at most {}",
          call.inputs.size(), signature.max_inputs);
  const size_t required = signature.max_inputs == kVariadic ? call.inputs.size() : 0;
  for (size_t index = 0; index < std::max(required, signature.min_inputs); ++index) call.input(index);

  require(!call.node.outputs.empty(), "it has no output");
  for (size_t index = signature.max_outputs; index < call.node.outputs.size(); ++index) {
    require(call.node.outputs[index].empty(), "it has {} outputs, but at most {} can be computed",
            call.node.outputs.size(), signature.max_outputs);
  }
}

Plan plan_node(const Call& call) {
  const Row* row = find_row(call.node.op);
  if (row == nullptr) fail("the operator {} is not supported", call.node.op);
  check_signature(call, row->signature);
  for (const ValueInfo* input : call.inputs) {
    if (input != nullptr) element_count(input->shape);
  }
  Plan plan = row->plan(call);
  plan.outputs.resize(call.node.outputs.size(), {DType::Float32, {0}});
  for (const ValueInfo& output : plan.outputs) element_count(output.shape);
  return plan;
}

std::vector<Tensor> run(const Plan& plan, Inputs inputs) {
  const auto is_empty = [](const ValueInfo& output) { return element_count(output.shape) == 0; };
  std::vector<Tensor> results;
  if (!std::all_of(plan.outputs.begin(), plan.outputs.end(), is_empty)) results = plan.compute(inputs);
  results.resize(plan.outputs.size());
  for (size_t index = 0; index < results.size(); ++index) {
    const ValueInfo& output = plan.outputs[index];
    ensure(results[index].size() == element_count(output.shape), "a host operator broke its plan");
    results[index] = results[index].cast(output.type).reshaped(output.shape);
  }
  return results;
}

}  // namespace

std::vector<ValueInfo> infer(const Node& node, std::span<const ValueInfo* const> inputs) {
  std::vector<ValueInfo> outputs;
  naming_node(node, [&] { outputs = plan_node({node, inputs}).outputs; });
  return outputs;
}

std::vector<Tensor> evaluate(const Node& node, Inputs inputs) {
  std::vector<ValueInfo> infos(inputs.size());
  std::vector<const ValueInfo*> present(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] == nullptr) continue;
    infos[index] = {inputs[index]->type(), inputs[index]->shape(), inputs[index]};
    present[index] = &infos[index];
  }
  std::vector<Tensor> outputs;
  naming_node(node, [&] { outputs = run(plan_node({node, present}), inputs); });
  return outputs;
}

}  // namespace systile::host
