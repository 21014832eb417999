#include "model/survey.h"

#include <systile/compiler/import.h>
#include <systile/session/model.h>

#include <algorithm>
#include <utility>

#include "model/groups.h"

namespace systile::provider {
namespace {

/// About what it costs the host to convert and move one element, in its own multiply-adds.
constexpr int64_t kMacsForAnElement = 4;

/// What can be told without compiling.
std::string plain_reason(const Outline& outline, const Outline::Node& node) {
  if (is_assigned(node.ort)) return "another provider has it";
  if (!node.ort.GetSubgraphs().empty()) return "the provider takes no branches or loops";
  if (!is_supported_onnx(node.op)) return fmt::format("Systile lacks {}", node.op);
  for (const Names* ends : {&node.reads, &node.writes}) {
    for (const std::string& name : *ends) {
      const Outline::Value& value = outline.values.at(name);
      // Weights may have narrower types, which the importer widens.
      if (!type_of(value.ort) && !value.ort.IsConstantInitializer())
        return "Systile lacks a type that it uses";
    }
  }
  return "";
}

class Surveyor {
 public:
  Surveyor(const Outline& outline, const Examples& examples, const Architecture& architecture,
           Reasons& reasons)
      : outline_(outline), examples_(examples), architecture_(architecture), reasons_(reasons) {
    for (size_t node = 0; node < reasons.size(); ++node) {
      reasons[node] = plain_reason(outline, outline.nodes[node]);
      is_eligible_.push_back(reasons[node].empty());
    }
  }

  std::vector<Candidate> run() {
    std::vector<Group> groups;
    // Each round ends at the first group that has to be split.
    do {
      groups = group_nodes(outline_, is_eligible_);
    } while (!std::ranges::all_of(groups, [&](const Group& group) { return judge(group); }));
    std::vector<Candidate> candidates;
    for (const Group& group : groups) {
      const Verdict& verdict = verdicts_.at(group);
      leave(group, verdict.reason, reasons_);
      if (verdict.reason.empty()) candidates.push_back({group, verdict.shapes, verdict.needs_ranges});
    }
    return candidates;
  }

 private:
  struct Verdict {
    /// Empty if it pays.
    std::string reason{};
    bool compiles = true;
    bool needs_ranges = false;
    Shapes shapes{};
  };

  /// Estimates the first `count` nodes.
  Verdict attempt(const Group& group, size_t count, const Shapes& shapes) const {
    const Group first(group.begin(), group.begin() + static_cast<int64_t>(count));
    const Names outputs = outline_.outputs_of(first);
    if (outputs.empty()) return {"nothing reads it"};
    try {
      Model model(ModelBytes{excerpt(outline_, first, outputs, shapes), outline_.name},
                  {.architecture = architecture_, .tune = false});
      const CompileJob job = model.estimate_job();
      const bool is_worth_it = pays(job.compile().program);
      return {is_worth_it ? "" : "too few products to pay for the transfers", true, job.lacks_samples,
              shapes};
    } catch (const std::exception& error) {
      return {error.what(), false};
    }
  }

  /// False if a node of it had to be made ineligible.
  bool judge(const Group& group) {
    if (verdicts_.contains(group)) return true;
    Shapes shapes;
    try {
      shapes = examples_.shapes_of(outline_.inputs_of(group));
    } catch (const std::exception& error) {
      verdicts_[group] = {fmt::format("the shapes of its operands cannot be found: {}", error.what())};
      return true;
    }
    // Most models compile whole. Once one has not, short attempts find the next obstacle sooner.
    size_t good = 0;
    size_t bad = has_failed_ ? 1 : group.size();
    Verdict verdict = attempt(group, bad, shapes);
    while (verdict.compiles && bad < group.size()) {
      good = std::exchange(bad, std::min(2 * bad, group.size()));
      verdict = attempt(group, bad, shapes);
    }
    if (verdict.compiles) {
      verdicts_[group] = verdict;
      return true;
    }
    while (bad - good > 1) {
      const size_t middle = (good + bad) / 2;
      const Verdict partial = attempt(group, middle, shapes);
      (partial.compiles ? good : bad) = middle;
      if (!partial.compiles) verdict = partial;
    }
    has_failed_ = true;
    is_eligible_[group[good]] = false;
    reasons_[group[good]] = verdict.reason;
    return false;
  }

  const Outline& outline_;
  const Examples& examples_;
  const Architecture& architecture_;
  Reasons& reasons_;
  std::vector<bool> is_eligible_;
  std::map<Group, Verdict> verdicts_;
  bool has_failed_ = false;
};

}  // namespace

bool pays(const Program& program) {
  int64_t elements = 0;
  for (const std::vector<TensorSpec>* ends : {&program.inputs, &program.outputs}) {
    for (const TensorSpec& end : *ends) elements += element_count(end.shape);
  }
  return !program.inputs.empty() && program.stats.macs > kMacsForAnElement * elements;
}

std::vector<Candidate> survey(const Outline& outline, const Examples& examples,
                              const Architecture& architecture, Reasons& reasons) {
  return Surveyor(outline, examples, architecture, reasons).run();
}

}  // namespace systile::provider
