#include "claim.h"

#include <systile/session/model.h>

#include <algorithm>

#include "model/quality.h"
#include "model/survey.h"

namespace systile::provider {
namespace {

constexpr int kMostRepairs = 2;
/// A repair aims this far above the floor.
constexpr double kMarginDb = 3;
constexpr size_t kMostReasonsNamed = 8;

struct Built {
  Candidate candidate;
  Feed calibration{};
  std::unique_ptr<Part> part{};
  /// For the first example. Null if the part waits for the shapes of its first call.
  std::shared_ptr<const Program> program{};
};

class Claimer {
 public:
  Claimer(Ort::ConstGraph graph, Environment& environment)
      : environment_(environment), options_(environment.options()), outline_(graph) {}

  std::vector<Claim> run() {
    for (Candidate& candidate : survey(outline_, examples_, architecture_, reasons_))
      parts_.push_back({std::move(candidate)});
    if (!parts_.empty() && !is_calibrated() && (examples_.count() > 0 || options_.min_sqnr_db))
      environment_.warn(
          "the model is already quantised, so neither calibrate nor min_sqnr changes its ranges");
    require(
        parts_.empty() || !options_.writes_context || examples_.unsized_input().empty(),
        "{}: leaves the size of '{}' open, and an EPContext model has one; give it in the option 'shapes'",
        outline_.name, examples_.unsized_input());
    build_parts(options_.min_sqnr_db);
    hold_to_the_floor();
    report();
    std::vector<Claim> claims;
    for (Built& built : parts_) {
      Claim& claim = claims.emplace_back(Claim{{}, std::move(built.part), architecture_});
      for (const size_t node : built.candidate.group) claim.nodes.push_back(outline_.nodes[node].ort);
    }
    return claims;
  }

 private:
  bool is_calibrated() const {
    return std::ranges::any_of(parts_, [](const Built& built) { return built.candidate.needs_ranges; });
  }

  /// As the graph declares them. For a program that is to be kept, only a batch of 1 stays open, so that the
  /// compiler records whether it is one.
  Shapes declared_shapes(const Candidate& candidate) const {
    Shapes shapes;
    for (auto [name, shape] : candidate.shapes) {
      const std::optional<Shape> declared = shape_of(outline_.values.at(name).ort);
      if (options_.writes_context) {
        if (!shape.empty() && shape.front() == 1 && (!declared || declared->at(0) == Declaration::kOpen))
          shape.front() = Declaration::kOpen;
        shapes[name] = shape;
      } else if (declared) {
        shapes[name] = *declared;
      }
    }
    return shapes;
  }

  void build(Built& built, std::optional<double> floor_db) {
    const Candidate& candidate = built.candidate;
    SessionOptions options = environment_.for_running();
    options.architecture = architecture_;
    options.tune = options_.tune;
    if (candidate.needs_ranges) {
      require(
          examples_.count() > 0,
          "it is in float, and needs sample inputs to find its ranges; give some in the option 'calibrate'");
      if (built.calibration.empty())
        built.calibration = examples_.calibration_of(outline_.inputs_of(candidate.group));
      options.calibration = built.calibration;
      options.clip = options_.clip;
      options.min_sqnr_db = floor_db;
    }
    const Names outputs = outline_.outputs_of(candidate.group);
    ModelBytes model{excerpt(outline_, candidate.group, outputs, declared_shapes(candidate)), outline_.name};
    std::string cpu_model = excerpt(outline_, candidate.group, outputs);
    if (options_.writes_context) {
      auto program = std::make_shared<const Program>(Model(std::move(model), options).compile().program);
      built.part = std::make_unique<Part>(std::move(program), std::move(cpu_model), environment_);
    } else {
      built.part = std::make_unique<Part>(std::move(model), options, std::move(cpu_model), environment_);
    }
    if (!examples_.unsized_input().empty()) return;
    Values zeros;
    for (const auto& [name, shape] : candidate.shapes)
      zeros[name] = Tensor(*type_of(outline_.values.at(name).ort), shape);
    built.program = built.part->program_for(zeros);
    require(pays(*built.program),
            "too few of its products stay accurate in {}; an int16 architecture keeps more",
            architecture_.element_bits() == 8 ? "int8" : "int16");
  }

  /// Builds those that are calibrated, or not yet built, and drops those that fail.
  void build_parts(std::optional<double> floor_db) {
    for (Built& built : parts_) {
      try {
        if (!built.part || built.candidate.needs_ranges) build(built, floor_db);
      } catch (const std::exception& error) {
        drop(built, error.what());
      }
    }
    std::erase_if(parts_, [](const Built& built) { return !built.part; });
  }

  void drop(Built& built, const std::string& reason) {
    leave(built.candidate.group, reason, reasons_);
    built.part.reset();
  }

  /// None if the compiler's own check has covered the whole model, or if it cannot be run here.
  std::optional<OutputQuality> quality() {
    if (!is_calibrated() || parts_.front().candidate.group.size() == outline_.nodes.size())
      return std::nullopt;
    std::vector<PlacedPart> placed;
    for (const Built& built : parts_) placed.push_back({built.candidate.group, built.part.get()});
    try {
      return whole_model_quality(outline_, examples_, placed);
    } catch (const std::exception& error) {
      environment_.warn(
          fmt::format("each part was checked against float, but not the whole: {}", error.what()));
      return std::nullopt;
    }
  }

  /// Asks more of the parts while the model's outputs are too noisy, and in the end gives them up.
  void hold_to_the_floor() {
    const double floor_db = options_.min_sqnr_db.value_or(default_min_sqnr_db(architecture_));
    for (int repairs = 0;; ++repairs) {
      const std::optional<OutputQuality> worst = quality();
      if (!worst || worst->sqnr_db >= floor_db) return;
      const std::string fault = fmt::format("'{}' has {:.1f} dB against float, and needs {:g}", worst->name,
                                            worst->sqnr_db, floor_db);
      environment_.log(ORT_LOGGING_LEVEL_INFO, fault);
      double noisiest = OutputQuality::kExactDb;
      for (Built& built : parts_) {
        for (const OutputQuality& output : built.program->quality)
          noisiest = std::min(noisiest, output.sqnr_db);
        if (repairs == kMostRepairs && built.candidate.needs_ranges)
          drop(built, "with it quantised, " + fault);
      }
      std::erase_if(parts_, [](const Built& built) { return !built.part; });
      build_parts(std::min(noisiest + floor_db - worst->sqnr_db + kMarginDb, OutputQuality::kExactDb));
    }
  }

  void report() const {
    for (const Built& built : parts_) {
      if (!built.program) continue;
      std::string text =
          fmt::format("{} nodes, ending in '{}', take about {} cycles on {}", built.candidate.group.size(),
                      built.program->outputs.front().name, built.program->stats.cycles, architecture_.name);
      for (const OutputQuality& output : built.program->quality)
        text += fmt::format("; '{}' has {:.1f} dB against float", output.name, output.sqnr_db);
      for (const HostOp& node : built.program->host_ops)
        text += fmt::format("; on the host: '{}' ({}), {}", node.name, node.op, node.reason);
      environment_.log(ORT_LOGGING_LEVEL_INFO, text);
    }
    report_the_rest();
  }

  void report_the_rest() const {
    size_t left = 0;
    std::vector<std::pair<std::string, Group>> by_reason;
    for (size_t node = 0; node < reasons_.size(); ++node) {
      if (is_assigned(outline_.nodes[node].ort)) continue;
      ++left;
      if (reasons_[node].empty()) continue;
      auto found = std::ranges::find(by_reason, reasons_[node], &std::pair<std::string, Group>::first);
      if (found == by_reason.end()) found = by_reason.insert(found, {reasons_[node], {}});
      found->second.push_back(node);
    }
    for (const Built& built : parts_) left -= built.candidate.group.size();
    if (by_reason.empty()) return;
    std::ranges::stable_sort(by_reason, std::greater(),
                             [](const auto& entry) { return entry.second.size(); });
    std::string text = fmt::format("{} of {} nodes are left to ONNX Runtime", left, reasons_.size());
    for (const auto& [reason, nodes] :
         std::span(by_reason).first(std::min(by_reason.size(), kMostReasonsNamed))) {
      const Outline::Node& first = outline_.nodes[nodes.front()];
      const std::string name = first.ort.GetName();
      text += fmt::format("\n  '{}' ({}){}: {}",
                          name.empty() && !first.writes.empty() ? first.writes.front() : name, first.op,
                          nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "", reason);
    }
    if (by_reason.size() > kMostReasonsNamed)
      text += fmt::format("\n  and {} more reasons", by_reason.size() - kMostReasonsNamed);
    environment_.warn(text);
  }

  Environment& environment_;
  const Options& options_;
  const Architecture architecture_ = options_.architecture.value_or(CompileOptions().architecture);
  const Outline outline_;
  const Examples examples_{outline_, options_};
  Reasons reasons_ = Reasons(outline_.nodes.size());
  /// In an order in which they can run.
  std::vector<Built> parts_;
};

}  // namespace

std::vector<Claim> claim_nodes(Ort::ConstGraph graph, Environment& environment) {
  return Claimer(graph, environment).run();
}

}  // namespace systile::provider
