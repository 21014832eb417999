#include "tail_segment.h"

#include <algorithm>
#include <utility>

namespace systile {

static_assert(Tail::kOpen == TensorSpec::kOpen);

void append_tail(const Tail& tail, Program& program) {
  program.segments.emplace_back(HostSegment{host::serialize(tail.subgraph)});
  for (const host::Node& node : tail.subgraph.nodes)
    program.host_ops.push_back({node.name, node.source_op, "it is part of a selection by the data"});

  const std::vector<TensorSpec> dense = std::exchange(program.outputs, {});
  const std::vector<OutputQuality> quality = std::exchange(program.quality, {});
  for (const TensorSpec& spec : dense) program.dense_outputs.push_back(spec.name);
  for (const std::string& name : tail.outputs) {
    const auto own = tail.values.find(name);
    const bool is_selected = own != tail.values.end();
    program.outputs.push_back(is_selected ? TensorSpec{name, own->second.type, own->second.shape}
                                          : *std::ranges::find(dense, name, &TensorSpec::name));
    if (quality.empty()) continue;
    const auto figure = is_selected ? std::ranges::min_element(quality, {}, &OutputQuality::sqnr_db)
                                    : std::ranges::find(quality, name, &OutputQuality::name);
    program.quality.push_back({name, figure->sqnr_db});
  }
}

}  // namespace systile
