// Layers are tried on the accelerator a group at a time, with all else in float, to see the noise that each
// group causes at the outputs. The groups that cause the most for their size then go to the host. The number
// of trials is bounded, so the cost grows only as the model does.

#include "quality/repair.h"

#include <systile/compiler/assemble.h>

#include <algorithm>
#include <cmath>

#include "operators/operator.h"
#include "place/passes.h"
#include "simplify/workload.h"

namespace systile::quality {
namespace {

/// What a node costs beyond its arithmetic, in multiply-adds.
constexpr double kNodeWork = 1e5;

/// Each search has about this much work to spend, within its limits.
constexpr double kSearchWork = 2e11;
constexpr double kFewestProbes = 24;
constexpr double kMostProbes = 200;
constexpr double kFewestReturns = 4;
constexpr double kMostReturns = 64;
/// A probe runs the noisiest samples.
constexpr double kProbeWork = 2e9;
constexpr double kMostProbeSamples = 8;
/// A group that is this far above the floor is not worth dividing.
constexpr double kHarmlessMarginDb = 10;

/// The nodes that one layer fuses, with its head first.
struct Layer {
  std::vector<const Node*> nodes;
  /// The same for the layers that a network repeats, which tend to lose alike.
  std::string kind;
  double work = 0;
};

struct Group {
  std::vector<Layer> layers;
  /// At the outputs, with only these layers on the accelerator.
  double sqnr_db = 0;

  double work() const {
    double sum = 0;
    for (const Layer& layer : layers) sum += layer.work;
    return sum;
  }
};

bool only_addresses(const Node& node) { return ir::has_role(node, ir::Role::Address); }

std::vector<Layer> accelerated_layers(const Graph& graph, const Architecture& architecture,
                                      const Remedies& remedies) {
  const ir::Uses uses(graph);
  std::vector<Layer> layers;
  ir::Module module{graph, architecture};
  ir::place(module, remedies);
  ir::fuse(module);
  for (const ir::Layer& fused : module.layers) {
    if (fused.on_host() || only_addresses(fused.first_node())) continue;
    Layer& layer = layers.emplace_back();
    if (fused.head != nullptr) layer.nodes.push_back(fused.head);
    if (!fused.residual.empty()) layer.nodes.push_back(&graph.nodes[uses.producer(fused.source).value()]);
    layer.nodes.insert(layer.nodes.end(), fused.activation.begin(), fused.activation.end());
    for (const Node* node : layer.nodes) {
      layer.work += host_work(graph, *node) + kNodeWork;
      layer.kind += node->op;
      for (const std::string& name : node->inputs)
        layer.kind += name.empty() ? "" : " " + to_string(graph.values.at(name).shape);
    }
  }
  return layers;
}

/// One for each kind, unless that makes more than `most`.
std::vector<Group> group_by_kind(std::vector<Layer> layers, int64_t most) {
  std::map<std::string, std::vector<Layer>> kinds;
  for (Layer& layer : layers) kinds[layer.kind].push_back(std::move(layer));
  std::vector<Group> groups(std::min<int64_t>(std::ssize(kinds), most));
  for (size_t index = 0; auto& kind : kinds)
    std::ranges::move(kind.second, std::back_inserter(groups[index++ * groups.size() / kinds.size()].layers));
  return groups;
}

class Repairer {
 public:
  Repairer(const RepairTask& task, const Measurement& before, Remedies& remedies)
      : task_(task), remedies_(remedies), work_(inference_work(task.graph)), order_(before.by_noise()) {}

  Measurement run() {
    remedies_.whole_sums = true;
    if (adopt(remedies_)) return best_;
    target_db_ = std::min(task_.floor_db + kSearchMarginDb, OutputQuality::kExactDb);
    std::vector<Group> groups = find_noisy_groups();
    groups.resize(move_to_host(groups));
    return_what_can(groups);
    return best_;
  }

 private:
  static int64_t afford(double count, double least, double most) {
    return static_cast<int64_t>(std::clamp(count, least, most));
  }

  Measurement measure(const Remedies& remedies, const MeasureOptions& how) {
    ++trials_;
    if (task_.options.progress) task_.options.progress("repairing", trials_, trials_ + probes_left_ + 1);
    return task_.check.measure(trial_program(task_.graph, task_.ranges, task_.options.architecture, remedies),
                               how);
  }

  /// Keeps the remedies if they reach the target.
  bool adopt(const Remedies& remedies) {
    Measurement measured = measure(remedies, {order_, target_db_});
    if (measured.worst_db() < target_db_) return false;
    remedies_ = remedies;
    best_ = std::move(measured);
    return true;
  }

  void probe(Group& group) {
    Remedies alone{{}, remedies_.wide_inputs, remedies_.wide_weights, true, true};
    for (const Node& node : task_.graph.nodes) {
      if (!only_addresses(node)) alone.on_host[node.name] = "it is not on trial";
    }
    for (const Layer& layer : group.layers) {
      for (const Node* node : layer.nodes) alone.on_host.erase(node->name);
    }
    const size_t samples = afford(kProbeWork / work_, 1, kMostProbeSamples);
    --probes_left_;
    group.sqnr_db = measure(alone, {std::span(order_).first(std::min(samples, order_.size()))}).worst_db();
  }

  /// In the order in which they should go to the host.
  std::vector<Group> find_noisy_groups() {
    // A stream is probed whole.
    const double steps = task_.graph.states.empty() ? 1 : static_cast<double>(order_.size());
    probes_left_ = afford(kSearchWork / (work_ * steps), kFewestProbes, kMostProbes);
    std::vector<Group> groups = group_by_kind(
        accelerated_layers(task_.graph, task_.options.architecture, remedies_), probes_left_ * 2 / 3);
    for (Group& group : groups) probe(group);
    const auto stake = [&](const Group& group) {
      return group.layers.size() > 1 && group.sqnr_db < target_db_ + kHarmlessMarginDb ? group.work() : 0;
    };
    while (probes_left_ >= 2 && !groups.empty()) {
      Group& whole = *std::ranges::max_element(groups, {}, stake);
      if (stake(whole) == 0) break;
      Group half{{whole.layers.begin() + std::ssize(whole.layers) / 2, whole.layers.end()}};
      whole.layers.resize(whole.layers.size() / 2);
      probe(whole);
      probe(half);
      groups.push_back(std::move(half));
    }
    probes_left_ = 0;
    // A group that misses the floor alone has to go, whatever it costs.
    std::ranges::stable_sort(groups, {}, [&](const Group& group) {
      return std::pair(group.sqnr_db >= target_db_, group.sqnr_db + 10 * std::log10(group.work()));
    });
    return groups;
  }

  Remedies with_on_host(Remedies remedies, std::span<const Group> groups) const {
    for (const Group& group : groups) {
      const std::string reason = fmt::format(
          "in {}, {} alone would leave the outputs at {:.1f} dB, and the floor for all layers is {:g} dB",
          name_of(task_.options.architecture.element_type()),
          group.layers.size() > 1 ? fmt::format("these {} layers", group.layers.size()) : "its layer",
          group.sqnr_db, task_.floor_db);
      for (const Layer& layer : group.layers) {
        for (const Node* node : layer.nodes) remedies.on_host[node->name] = reason;
      }
    }
    return remedies;
  }

  /// Returns how many of the first groups it took.
  size_t move_to_host(std::span<const Group> groups) {
    const Remedies before = remedies_;
    size_t too_few = 0;
    size_t enough = groups.size() + 1;
    while (too_few + 1 < enough) {
      const size_t count = (too_few + enough) / 2;
      (adopt(with_on_host(before, groups.first(count))) ? enough : too_few) = count;
    }
    if (enough <= groups.size()) return enough;
    Remedies all = before;
    for (const Node& node : task_.graph.nodes)
      all.on_host.try_emplace(node.name,
                              fmt::format("only float reaches the floor of {:g} dB", task_.floor_db));
    ensure(adopt(all), "the host differs from float");
    return 0;
  }

  /// Tries each group back on the accelerator, the largest first; or else its heads without their
  /// activations.
  void return_what_can(std::vector<Group> groups) {
    std::ranges::stable_sort(groups, std::greater(), &Group::work);
    const double trial_work = work_ * static_cast<double>(order_.size());
    const int64_t last_trial = trials_ + afford(kSearchWork / trial_work, kFewestReturns, kMostReturns);
    for (const Group& group : groups) {
      Remedies whole = remedies_;
      Remedies heads = remedies_;
      for (const Layer& layer : group.layers) {
        heads.on_host.erase(layer.nodes[0]->name);
        for (const Node* node : layer.nodes) whole.on_host.erase(node->name);
      }
      if (trials_ < last_trial && group.sqnr_db >= target_db_ - kHarmlessMarginDb && adopt(whole)) continue;
      if (trials_ < last_trial && heads.on_host.size() != whole.on_host.size()) adopt(heads);
    }
  }

  const RepairTask& task_;
  Remedies& remedies_;
  double target_db_ = task_.floor_db;
  double work_;
  /// The check's samples, the noisiest first, so that a trial that will fail does so early.
  std::vector<size_t> order_;
  Measurement best_;
  int64_t trials_ = 0;
  int64_t probes_left_ = 0;
};

}  // namespace

Measurement repair(const RepairTask& task, const Measurement& before, Remedies& remedies) {
  return Repairer(task, before, remedies).run();
}

Program trial_program(const Graph& graph, const Ranges& ranges, const Architecture& architecture,
                      const Remedies& remedies) {
  return assemble(lower(graph, ranges, architecture, {.remedies = remedies}), architecture);
}

double inference_work(const Graph& graph) {
  double work = kNodeWork;
  for (const Node& node : graph.nodes) work += host_work(graph, node) + kNodeWork;
  return work;
}

}  // namespace systile::quality
