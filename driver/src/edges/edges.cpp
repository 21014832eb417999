#include <algorithm>
#include <deque>
#include <set>

#include "edges/folding.h"

namespace systile::driver {
namespace {

/// The way from a value back to the first one that no foldable node gives.
struct Chain {
  std::string source;
  std::vector<Link> links;
};

class Tracer {
 public:
  explicit Tracer(const Program& program) : program_(program) {
    for (const Segment& segment : program.segments) {
      if (const auto* accelerated = std::get_if<AcceleratorSegment>(&segment)) {
        launches_.push_back(accelerated);
        for (const Binding& binding : accelerated->outputs) results_.emplace(binding.value.name, &binding);
        continue;
      }
      const auto& subgraph =
          subgraphs_.emplace_back(host::parse_subgraph(std::get<HostSegment>(segment).subgraph));
      for (const host::Node& node : subgraph.nodes) {
        for (size_t i = 0; i < node.outputs.size(); ++i)
          producers_.emplace(node.outputs[i], Link{&node, &subgraph, i});
      }
    }
  }

  size_t launches() const { return launches_.size(); }
  bool holds(const std::string& name) const { return results_.contains(name) || producers_.contains(name); }

  /// Adds each layout that can be found, and notes the first that cannot.
  void add_inputs(Edges& edges) const {
    for (const TensorSpec& input : program_.inputs) edges.inputs.push_back({input, {}});
    for (const AcceleratorSegment* launch : launches_) {
      for (const Binding& binding : launch->inputs) {
        noting(edges.obstacle, [&] {
          const Chain chain = chain_to(binding.value.name);
          const auto edge = std::find_if(edges.inputs.begin(), edges.inputs.end(),
                                         [&](const Edge& input) { return input.spec.name == chain.source; });
          if (edge == edges.inputs.end()) throw obstacle_at(chain.source);
          edge->layouts.push_back(fold_input(edge->spec, chain.links, binding));
          edge->layouts.back().is_calibrated = is_calibrated(binding);
        });
      }
    }
  }

  /// With no layout, and a note in `obstacle`, if the host computes it.
  Edge output(const TensorSpec& spec, std::string& obstacle) const {
    Edge edge{spec, {}};
    noting(obstacle, [&] {
      const Chain chain = chain_to(spec.name);
      if (!results_.contains(chain.source)) throw obstacle_at(chain.source);
      edge = fold_output(*results_.at(chain.source), chain.links);
    });
    return edge;
  }

  /// The accelerator's results, as the host's computing nodes and the model's outputs take them.
  std::vector<Edge> last_values() const {
    std::set<std::string> names;
    for (const TensorSpec& spec : program_.outputs) names.insert(spec.name);
    for (const auto& [name, link] : producers_) {
      if (!may_fold(link)) names.insert(link.node->inputs.begin(), link.node->inputs.end());
    }
    std::vector<Edge> edges;
    std::string ignored;
    for (const std::string& name : names) {
      if (Edge edge = output({name, {}, {}}, ignored); !edge.layouts.empty())
        edges.push_back(std::move(edge));
    }
    return edges;
  }

 private:
  template <typename Action>
  static void noting(std::string& obstacle, Action action) {
    try {
      action();
    } catch (const Obstacle& found) {
      if (obstacle.empty()) obstacle = found.what();
    }
  }

  Chain chain_to(const std::string& name) const {
    Chain chain{name, {}};
    while (producers_.contains(chain.source) && may_fold(producers_.at(chain.source))) {
      require(chain.links.size() < producers_.size(),
              "the value '{}' depends on itself; compile the model again", name);
      chain.source = chain.links.emplace_back(producers_.at(chain.source)).node->inputs[0];
    }
    std::reverse(chain.links.begin(), chain.links.end());
    return chain;
  }

  Obstacle obstacle_at(const std::string& name) const {
    if (!producers_.contains(name)) return Obstacle(fmt::format("the host itself passes on '{}'", name));
    return Obstacle(fmt::format("{} runs on the host", host::describe(*producers_.at(name).node)));
  }

  bool is_calibrated(const Binding& binding) const {
    return std::ranges::any_of(program_.range_checks, [&](const RangeCheck& check) {
      return check.layer == RangeCheck::kOnHost && check.tensor == binding.value.name;
    });
  }

  const Program& program_;
  std::deque<host::Subgraph> subgraphs_;
  std::vector<const AcceleratorSegment*> launches_;
  std::map<std::string, const Binding*> results_;
  std::map<std::string, Link> producers_;
};

}  // namespace

Edges edges_of(const Program& program, const std::vector<std::string>& stop_at) {
  validate(program);
  const Tracer tracer(program);
  Edges edges;
  for (const StateSpec& state : program.states) {
    if (!state.current) edges.obstacle = fmt::format("the host keeps the state '{}'", state.value.name);
  }
  tracer.add_inputs(edges);
  const bool starts_alone = edges.obstacle.empty() && tracer.launches() == 1;

  for (const std::string& name : stop_at) {
    require(tracer.holds(name),
            "the program does not return the value '{}'; give --stop-at to 'systile compile'", name);
    edges.outputs.push_back(tracer.output({name, {}, {}}, edges.obstacle));
  }
  for (const TensorSpec& spec :
       stop_at.empty() ? std::span(program.outputs) : std::span<const TensorSpec>()) {
    // The model may give the same elements another shape.
    Edge& edge = edges.outputs.emplace_back(tracer.output(spec, edges.obstacle));
    require(edge.layouts.empty() ||
                (!spec.is_open() && element_count(edge.spec.shape) == element_count(spec.shape) &&
                 edge.spec.type == spec.type),
            "output '{}' is not what the program promises; compile the model again", spec.name);
    edge.spec = spec;
  }

  if (edges.obstacle.empty() && tracer.launches() != 1)
    edges.obstacle = fmt::format("the host starts the accelerator {} times", tracer.launches());
  if (!edges.obstacle.empty() && starts_alone) edges.alternatives = tracer.last_values();
  return edges;
}

}  // namespace systile::driver
