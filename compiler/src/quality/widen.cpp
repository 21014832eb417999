// With every product wide, one group at a time is made narrow again, to see the noise that it adds at the
// outputs. The noises add up, so they say which groups to keep wide. The number of trials is bounded.

#include "quality/widen.h"

#include <algorithm>
#include <cmath>

#include "operators/operator.h"
#include "place/passes.h"
#include "simplify/workload.h"

namespace systile::quality {
namespace {

/// The search has about this much work to spend, within its limits.
constexpr double kSearchWork = 3e11;
constexpr double kFewestProbes = 16;
constexpr double kMostProbes = 48;
constexpr double kProbeWork = 2e10;
constexpr double kFewestProbeSamples = 2;
constexpr double kMostProbeSamples = 32;
/// What is this near to having everything wide is as good.
constexpr double kNearDb = 0.5;
/// Once the outputs are safe, wide products may add only this share to the array's work.
constexpr double kMostExtraWork = 0.4;
/// A group with less than this share of the work is not worth a probe to divide it.
constexpr double kLeastDividedWork = 0.05;

/// A node's first operand, or an attention's weights.
struct Operand {
  const Node* node = nullptr;
  bool is_weights = false;
  double work = 0;
};

struct Group {
  std::vector<Operand> operands;
  /// What it adds to the outputs' noise over their signal, if it is narrow.
  double noise = 0;

  double work() const {
    double sum = 1;
    for (const Operand& operand : operands) sum += operand.work;
    return sum;
  }
};

double noise_at(double decibels) { return std::pow(10, -decibels / 10); }

Remedies with_wide(Remedies remedies, std::span<const Group> groups, const Group* except = nullptr) {
  for (const Group& group : groups) {
    if (&group == except) continue;
    for (const Operand& operand : group.operands)
      (operand.is_weights ? remedies.wide_weights : remedies.wide_inputs).insert(operand.node->name);
  }
  return remedies;
}

class Widener {
 public:
  Widener(const RepairTask& task, double safe_db, const Measurement& before, Remedies& remedies)
      : task_(task),
        safe_db_(safe_db),
        graph_(task.graph),
        remedies_(remedies),
        work_(inference_work(graph_)),
        order_(before.by_noise()) {
    probes_left_ = static_cast<int64_t>(
        std::clamp(kSearchWork / work_ / kFewestProbeSamples, kFewestProbes, kMostProbes));
    const auto count =
        static_cast<size_t>(std::clamp(kProbeWork / work_, kFewestProbeSamples, kMostProbeSamples));
    probed_ = std::span(order_).first(std::min(count, order_.size()));
    find_groups();
  }

  Measurement run(double aim_db, const Measurement& before) {
    if (groups_.empty()) return before;
    const Remedies all = with_wide(remedies_, groups_);
    const double widest_db = measure(all, {}).worst_db();
    if (widest_db < std::min(before.worst_db() + kNearDb, aim_db)) return before;
    widest_noise_ = noise_at(widest_db);
    probed_noise_ = noise_at(measure(all, probed_).worst_db());
    // Repairs on the host come next, and have less to do if nothing here is given up.
    const double target_db =
        std::max(std::min(aim_db, widest_db - kNearDb), std::min(task_.floor_db, widest_db));
    for (Group& group : groups_) probe(group);
    while (divide(target_db)) {
    }
    // The noises add up only roughly.
    const double least_db = std::min(safe_db_, target_db);
    size_t count = needed(target_db);
    for (size_t step = 1;; count += step, step *= 2) {
      Remedies tried = with_wide(remedies_, std::span(groups_).first(std::min(count, groups_.size())));
      Measurement measured = count == 0 ? before : measure(tried, {});
      if (measured.worst_db() < least_db && count < groups_.size()) continue;
      remedies_ = std::move(tried);
      return measured;
    }
  }

 private:
  /// One for each kind of operand, since the layers that a network repeats tend to lose alike.
  void find_groups() {
    const ir::Uses uses(graph_);
    ir::Module module{graph_, task_.options.architecture};
    ir::place(module, remedies_);
    std::map<std::string, Group> kinds;
    for (const ir::Layer& layer : module.layers) {
      if (layer.on_host() || layer.head == nullptr || layer.returns == ir::Returns::Bits) continue;
      const Node& node = *layer.head;
      if (!ir::has_role(node, ir::Role::Array) || graph_.values.at(node.inputs[0]).quantization) continue;
      const bool attends = node.op == "ScaledAttention";
      const double work = host_work(graph_, node) / (attends ? 2 : 1);
      const std::optional<size_t> producer = uses.producer(node.inputs[0]);
      const bool follows_heads = producer && ir::has_role(graph_.nodes[*producer], ir::Role::Address);
      const std::string kind =
          fmt::format("{} {} {}", node.op, to_string(graph_.values.at(node.inputs[1]).shape), follows_heads);
      kinds[kind].operands.push_back({&node, false, work});
      if (attends) kinds[kind + " weights"].operands.push_back({&node, true, work});
    }
    groups_.resize(std::min<int64_t>(std::ssize(kinds), probes_left_ * 2 / 3));
    for (size_t index = 0; const auto& [kind, group] : kinds)
      std::ranges::copy(group.operands,
                        std::back_inserter(groups_[index++ * groups_.size() / kinds.size()].operands));
  }

  Measurement measure(const Remedies& remedies, std::span<const size_t> samples) {
    ++trials_;
    if (task_.options.progress) task_.options.progress("widening", trials_, trials_ + probes_left_ + 1);
    return task_.check.measure(trial_program(graph_, task_.ranges, task_.options.architecture, remedies),
                               {samples});
  }

  void probe(Group& group) {
    --probes_left_;
    const double noise = noise_at(measure(with_wide(remedies_, groups_, &group), probed_).worst_db());
    // The probed samples are noisier than the rest.
    group.noise = std::max(noise - probed_noise_, 0.0) * widest_noise_ / probed_noise_;
  }

  /// Puts the groups in the order of their worth, and says how many of the first the target takes.
  size_t needed(double target_db) {
    std::ranges::stable_sort(groups_, std::greater(),
                             [](const Group& group) { return group.noise / group.work(); });
    double noise = widest_noise_;
    for (const Group& group : groups_) noise += group.noise;
    double extra = 0;
    size_t count = 0;
    for (; count < groups_.size() && noise > noise_at(target_db); ++count) {
      extra += groups_[count].work();
      if (extra > kMostExtraWork * work_ && noise <= noise_at(safe_db_)) break;
      noise -= groups_[count].noise;
    }
    return count;
  }

  /// Halves the dearest group that is wide or next to be, since half of it may do. One probe serves both.
  bool divide(double target_db) {
    const std::span candidates = std::span(groups_).first(std::min(needed(target_db) + 1, groups_.size()));
    const auto stake = [](const Group& group) {
      return group.operands.size() > 1 && group.noise > 0 ? group.work() : 0;
    };
    const auto whole =
        static_cast<size_t>(std::ranges::max_element(candidates, {}, stake) - candidates.begin());
    if (probes_left_ <= 0 || stake(groups_[whole]) < kLeastDividedWork * work_) return false;
    std::vector<Operand>& operands = groups_[whole].operands;
    Group half{{operands.begin() + std::ssize(operands) / 2, operands.end()}};
    operands.resize(operands.size() / 2);
    probe(groups_.emplace_back(std::move(half)));
    groups_[whole].noise = std::max(groups_[whole].noise - groups_.back().noise, 0.0);
    return true;
  }

  const RepairTask& task_;
  double safe_db_;
  const Graph& graph_;
  Remedies& remedies_;
  double work_;
  /// The check's samples, the noisiest first, and those that a probe runs.
  std::vector<size_t> order_;
  std::span<const size_t> probed_;
  std::vector<Group> groups_;
  /// With everything wide, in all the samples and in those that are probed.
  double widest_noise_ = 0;
  double probed_noise_ = 0;
  int64_t trials_ = 0;
  int64_t probes_left_ = 0;
};

}  // namespace

Measurement widen_products(const RepairTask& task, double safe_db, const Measurement& before,
                           Remedies& remedies) {
  return Widener(task, safe_db, before, remedies)
      .run(std::min(task.floor_db + kSearchMarginDb, OutputQuality::kExactDb), before);
}

}  // namespace systile::quality
