#include "model/outline.h"

#include <algorithm>
#include <set>

namespace systile::provider {

Outline::Outline(Ort::ConstGraph given) : graph(given), name(given.GetModelPath()) {
  if (name.empty()) name = "the model";
  const auto note = [&](Ort::ConstValueInfo value) -> Value& {
    const bool is_initializer = value.IsConstantInitializer() || value.IsOptionalGraphInput();
    const Value fresh{.ort = value, .is_initializer = is_initializer, .is_fixed = is_initializer};
    return values.try_emplace(value.GetName(), fresh).first->second;
  };
  for (const Ort::ConstValueInfo& input : graph.GetInputs()) {
    if (!note(input).is_initializer) inputs.push_back(input.GetName());
  }
  for (const Ort::ConstNode& ort : graph.GetNodes()) {
    const size_t index = nodes.size();
    const std::string domain = ort.GetDomain();
    const std::string prefix = domain.empty() || domain == "ai.onnx" ? "" : domain + ".";
    Node& node = nodes.emplace_back(Node{ort, prefix + ort.GetOperatorType()});
    std::vector<Ort::ConstValueInfo> reads = ort.GetInputs();
    std::ranges::copy(ort.GetImplicitInputs(), std::back_inserter(reads));
    bool is_fixed = !reads.empty();
    for (const Ort::ConstValueInfo& read : reads) {
      if (read == nullptr) continue;
      Value& value = note(read);
      value.readers.push_back(index);
      is_fixed = is_fixed && value.is_fixed;
    }
    for (const Ort::ConstValueInfo& write : ort.GetOutputs()) {
      if (write == nullptr) continue;
      Value& value = note(write);
      value.writer = index;
      value.is_fixed = is_fixed;
    }
    node.reads = names_of(reads);
    node.writes = names_of(ort.GetOutputs());
  }
  for (const Ort::ConstValueInfo& output : graph.GetOutputs()) note(output).is_output = true;
  outputs = names_of(graph.GetOutputs());
}

Names Outline::inputs_of(const Group& group) const {
  Names found;
  for (const size_t node : group) {
    for (const std::string& read : nodes[node].reads) {
      const Value& value = values.at(read);
      const bool is_inside = value.writer && std::ranges::binary_search(group, *value.writer);
      if (!is_inside && !value.is_initializer && std::ranges::count(found, read) == 0) found.push_back(read);
    }
  }
  return found;
}

Names Outline::outputs_of(const Group& group) const {
  const auto is_outside = [&](size_t node) { return !std::ranges::binary_search(group, node); };
  Names found;
  for (const size_t node : group) {
    for (const std::string& write : nodes[node].writes) {
      const Value& value = values.at(write);
      if (value.is_output || std::ranges::any_of(value.readers, is_outside)) found.push_back(write);
    }
  }
  return found;
}

Group Outline::behind(Names wanted, const Names& given) const {
  std::set<size_t> found;
  while (!wanted.empty()) {
    const std::optional<size_t> writer = values.at(wanted.back()).writer;
    const bool is_given = std::ranges::count(given, wanted.back()) > 0;
    wanted.pop_back();
    if (writer && !is_given && found.insert(*writer).second)
      std::ranges::copy(nodes[*writer].reads, std::back_inserter(wanted));
  }
  return {found.begin(), found.end()};
}

}  // namespace systile::provider
