#include "model/groups.h"

#include <algorithm>
#include <numeric>

namespace systile::provider {
namespace {

/// Apart from its reader, a weight would pass for an activation, and a quantised tensor would lose its scale.
bool prepares_an_operand(const Outline& outline, const Outline::Node& node) {
  const auto is_output = [&](const std::string& name) { return outline.values.at(name).is_output; };
  if (node.writes.empty() || outline.values.at(node.writes.front()).is_fixed) return true;
  return node.op.ends_with("DequantizeLinear") && std::ranges::none_of(node.writes, is_output);
}

/// How often a path to each node leaves the eligible ones, at most. No path between eligible nodes of one
/// stage leads through another kind.
std::vector<int64_t> stages_of(const Outline& outline, std::vector<bool>& is_eligible) {
  std::vector<int64_t> stages(outline.nodes.size());
  for (size_t node = 0; node < stages.size(); ++node) {
    for (const std::string& read : outline.nodes[node].reads) {
      const std::optional<size_t> writer = outline.values.at(read).writer;
      if (!writer) continue;
      const bool leaves = is_eligible[*writer] && !is_eligible[node];
      stages[node] = std::max(stages[node], stages[*writer] + (leaves ? 1 : 0));
    }
  }
  for (size_t node = stages.size(); node-- > 0;) {
    if (!is_eligible[node] || !prepares_an_operand(outline, outline.nodes[node])) continue;
    bool is_needed = false;
    int64_t latest = INT64_MAX;
    for (const std::string& write : outline.nodes[node].writes) {
      for (const size_t reader : outline.values.at(write).readers) {
        is_needed = is_needed || is_eligible[reader];
        latest = std::min(latest, stages[reader] - (is_eligible[reader] ? 0 : 1));
      }
    }
    is_eligible[node] = is_needed;
    if (is_needed) stages[node] = std::max(stages[node], latest);
  }
  return stages;
}

}  // namespace

std::vector<Group> group_nodes(const Outline& outline, std::vector<bool> is_eligible) {
  const std::vector<int64_t> stages = stages_of(outline, is_eligible);
  std::vector<size_t> leaders(stages.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t node) {
    while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
    return node;
  };
  // Within a stage, the nodes that touch one value belong together.
  for (const auto& [name, value] : outline.values) {
    if (value.is_initializer) continue;
    Group touching = value.readers;
    if (value.writer) touching.push_back(*value.writer);
    std::map<int64_t, size_t> firsts;
    for (const size_t node : touching) {
      if (!is_eligible[node]) continue;
      const size_t first = leader_of(firsts.try_emplace(stages[node], node).first->second);
      leaders[leader_of(node)] = first;
    }
  }
  std::map<std::pair<int64_t, size_t>, Group> by_stage;
  for (size_t node = 0; node < stages.size(); ++node) {
    if (is_eligible[node]) by_stage[{stages[node], leader_of(node)}].push_back(node);
  }
  std::vector<Group> groups;
  for (auto& [key, group] : by_stage) groups.push_back(std::move(group));
  return groups;
}

}  // namespace systile::provider
