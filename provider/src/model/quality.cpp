#include "model/quality.h"

#include <algorithm>
#include <cmath>

namespace systile::provider {
namespace {

constexpr int64_t kMostSamples = 16;

/// The float outputs. After a node that picks or sorts, a near tie gives quite other numbers that are as
/// good, so that node's operands stand for what follows it.
Names judged_values(const Outline& outline) {
  static const std::set<std::string_view> kPicks{
      "ArgMax", "ArgMin", "Compress", "Hardmax", "NonMaxSuppression", "NonZero", "TopK", "Unique"};
  std::set<std::string> candidates(outline.outputs.begin(), outline.outputs.end());
  std::set<std::string> picked;
  for (const Outline::Node& node : outline.nodes) {
    const bool picks = kPicks.contains(node.op);
    if (picks) candidates.insert(node.reads.begin(), node.reads.end());
    if (picks ||
        std::ranges::any_of(node.reads, [&](const std::string& read) { return picked.contains(read); }))
      picked.insert(node.writes.begin(), node.writes.end());
  }
  Names judged;
  for (const std::string& name : candidates) {
    const Outline::Value& value = outline.values.at(name);
    if (!picked.contains(name) && !value.is_fixed && is_float(type_of(value.ort).value_or(DType::Bool)))
      judged.push_back(name);
  }
  return judged;
}

struct Powers {
  double signal = 0;
  double noise = 0;

  void add(const Tensor& exact, const Tensor& found) {
    if (exact.shape() != found.shape()) {
      noise = HUGE_VAL;
      return;
    }
    const Tensor wide_exact = exact.cast(DType::Float64);
    const Tensor wide_found = found.cast(DType::Float64);
    const std::span<const double> a = wide_exact.values<double>();
    const std::span<const double> b = wide_found.values<double>();
    for (size_t index = 0; index < a.size(); ++index) {
      if (!std::isfinite(a[index])) continue;
      signal += a[index] * a[index];
      noise += std::isfinite(b[index]) ? (a[index] - b[index]) * (a[index] - b[index]) : HUGE_VAL;
    }
  }

  double decibels() const {
    constexpr double kMost = OutputQuality::kExactDb;
    return noise == 0 ? kMost : std::clamp(10 * std::log10(signal / noise), -kMost, kMost);
  }
};

}  // namespace

OutputQuality whole_model_quality(const Outline& outline, const Examples& examples,
                                  const std::vector<PlacedPart>& parts) {
  const Names judged = judged_values(outline);
  Evaluator alone(outline, judged, outline.inputs);
  Names given = outline.inputs;
  std::vector<Evaluator> before;
  for (const PlacedPart& placed : parts) {
    before.emplace_back(outline, outline.inputs_of(placed.group), given);
    // A judged value inside a part is computed again, from the part's inputs.
    std::ranges::copy(outline.outputs_of(placed.group), std::back_inserter(given));
  }
  Evaluator after(outline, judged, given);

  std::map<std::string, Powers> powers;
  const int64_t count = std::min(examples.count(), kMostSamples);
  for (int64_t number = 0; number < count; ++number) {
    Values exact = examples.sample(number * examples.count() / count);
    Values found = exact;
    alone.run(exact);
    for (size_t index = 0; index < parts.size(); ++index) {
      before[index].run(found);
      parts[index].part->rehearse(found);
    }
    after.run(found);
    for (const std::string& name : judged) powers[name].add(exact.at(name), found.at(name));
  }
  OutputQuality worst{"", OutputQuality::kExactDb};
  for (const auto& [name, power] : powers) {
    if (power.decibels() < worst.sqnr_db) worst = {name, power.decibels()};
  }
  return worst;
}

}  // namespace systile::provider
