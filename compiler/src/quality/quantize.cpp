#include "quality/quantize.h"

#include <systile/compiler/interpret.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "formats/passes.h"
#include "operators/operator.h"
#include "quality/equalize.h"
#include "quality/outliers.h"
#include "quality/smooth.h"
#include "quality/widen.h"

namespace systile::quality {
namespace {

/// The check keeps this many samples, evenly spread, as far as the host's work and memory allow.
constexpr double kMostChecked = 256;
constexpr double kFewestChecked = 8;
constexpr double kCheckWork = 1e11;
constexpr double kCheckBytes = 1 << 28;
/// It adds those that set the most ranges.
constexpr size_t kExtremeSamples = 8;

/// Clipping is fitted to the very samples that judge it, and costs more on others, so it must win clearly.
constexpr double kLeastClippingGainDb = 1;
/// This far above the floor, it is not worth a trial.
constexpr double kAmpleMarginDb = 15;
/// It must also leave unseen data well short of the runner's refusal.
constexpr double kLeastClippingDb = 26;
/// Before cheaper remedies have been tried, only this gain moves a node to the host.
constexpr double kLeastHostGainDb = 6;
/// A transformer this far above the floor is not worth many more cycles.
constexpr double kSafeMarginDb = 1;
/// What is left of the headroom of 16 bits, where their precision is needed more.
constexpr float kTightHeadroom = 1.25;

/// Samples, and float's outputs for them.
struct Evidence {
  std::vector<Sample> samples;
  std::vector<std::vector<Tensor>> outputs;
  /// Of all the samples, and not only these.
  Outliers outliers;
};

std::set<int64_t> spread_samples(const Graph& graph, int64_t count) {
  double bytes = 1;
  for (const Names* names : {&graph.inputs, &graph.outputs}) {
    for (const std::string& name : *names) {
      const Value& value = graph.values.at(name);
      bytes += static_cast<double>(element_count(value.shape) * size_of(value.type));
    }
  }
  const double affordable = std::min(kCheckWork / inference_work(graph), kCheckBytes / bytes);
  const auto kept =
      std::min(count, static_cast<int64_t>(std::clamp(affordable, kFewestChecked, kMostChecked)));
  std::set<int64_t> indices;
  for (int64_t i = 0; i < kept; ++i) indices.insert(i * count / kept);
  return indices;
}

CalibrationOptions calibration_options(const SampleStream& samples, const CompileOptions& options) {
  return {static_cast<int>(options.architecture.element_bits()), options.headroom,
          [&](int64_t index, const Sample& /*sample*/, const std::vector<Tensor>& /*outputs*/) {
            if (options.progress) options.progress("calibrating", index + 1, samples.count);
          }};
}

/// Errors build up from step to step, so a stream is checked on a stretch: the one about its most extreme
/// step.
Ranges calibrate_and_keep_stretch(const Graph& graph, const SampleStream& samples,
                                  const CompileOptions& options, Evidence& evidence) {
  Calibration calibration = calibrate(graph, samples, calibration_options(samples, options));
  const int64_t length = std::ssize(spread_samples(graph, samples.count));
  const int64_t middle = calibration.extreme_samples.empty() ? 0 : calibration.extreme_samples.front();
  const int64_t first = std::clamp<int64_t>(middle - length / 2, 0, samples.count - length);
  Stream stream(graph);
  for (int64_t index = 0; index < first; ++index) stream.step(samples.read(index));
  for (int64_t index = first; index < first + length; ++index) {
    evidence.samples.push_back(index == first ? stream.with_state(samples.read(index)) : samples.read(index));
    evidence.outputs.push_back(stream.step(evidence.samples.back()));
  }
  return std::move(calibration.ranges);
}

Ranges calibrate_and_keep(const Graph& graph, const SampleStream& samples, const CompileOptions& options,
                          Evidence& evidence) {
  if (!graph.states.empty()) return calibrate_and_keep_stretch(graph, samples, options, evidence);
  const std::set<int64_t> spread = spread_samples(graph, samples.count);
  CalibrationOptions keeping = calibration_options(samples, options);
  keeping.observe = [&, report = keeping.observe](int64_t index, const Sample& sample,
                                                  const std::vector<Tensor>& outputs) {
    report(index, sample, outputs);
    evidence.outliers.add(sample);
    if (!spread.contains(index)) return;
    evidence.samples.push_back(sample);
    evidence.outputs.push_back(outputs);
  };
  Calibration calibration = calibrate(graph, samples, keeping);
  calibration.extreme_samples.resize(std::min(calibration.extreme_samples.size(), kExtremeSamples));
  for (const int64_t index : calibration.extreme_samples) {
    if (spread.contains(index)) continue;
    evidence.samples.push_back(samples.read(index));
    evidence.outputs.push_back(interpret(graph, evidence.samples.back()));
  }
  return std::move(calibration.ranges);
}

/// A program could take nothing but zeros for such an input.
void refuse_empty_ranges(const Graph& graph, const Ranges& ranges, const Program& program) {
  const auto is_empty = [&](const std::string& name) {
    const auto range = ranges.find(name);
    return range != ranges.end() && range->second.finite && range->second.low == range->second.high &&
           element_count(graph.values.at(name).shape) > 0;
  };
  const bool all_are = std::ranges::all_of(graph.given_inputs(), is_empty);
  for (const std::string& name : graph.given_inputs()) {
    const bool is_rounded = std::ranges::count(program.range_checks, name, &RangeCheck::tensor) > 0;
    require(
        !is_empty(name) || !(all_are || is_rounded),
        "{}: the input '{}' is zero in every calibration sample, so it has no range; calibrate on real data",
        graph.source, name);
  }
}

bool is_transformer(const Graph& graph) {
  return std::ranges::any_of(
      graph.nodes, [](const Node& node) { return node.op == "ScaledAttention" || ir::normalises(node); });
}

/// The normalisations that no product follows. The host can take those without another launch, and then keeps
/// channels whose gains are nearly zero.
std::optional<Remedies> with_last_rows_on_host(const Graph& graph, Remedies remedies) {
  const size_t before = remedies.on_host.size();
  std::unordered_set<std::string> feeds_product;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto feeds = [&](const std::string& name) { return feeds_product.contains(name); };
    if (ir::has_role(*node, ir::Role::Array) || std::ranges::any_of(node->outputs, feeds)) {
      feeds_product.insert(node->inputs.begin(), node->inputs.end());
    } else if (ir::normalises(*node)) {
      remedies.on_host.try_emplace(node->name, "its channels are too unlike to share a scale");
    }
  }
  return remedies.on_host.size() > before ? std::optional(std::move(remedies)) : std::nullopt;
}

/// Ranges for one form of the graph, and how well they do.
struct Attempt {
  Quantized quantized;
  Measurement measured;
};

Attempt attempt(Graph graph, Ranges ranges, Remedies remedies, const Check& check,
                const CompileOptions& options, double floor_db) {
  remedies = ir::keep_in_float(graph, ranges, options.architecture, std::move(remedies));
  const auto measure = [&](const Ranges& tried, const MeasureOptions& how) {
    if (options.progress) options.progress("checking", 0, 1);
    const Program program = trial_program(graph, tried, options.architecture, remedies);
    if (options.headroom == 1) refuse_empty_ranges(graph, tried, program);
    return check.measure(program, how);
  };
  Measurement measured = measure(ranges, {});
  // A transformer's outliers carry its meaning.
  const bool tries_clipping =
      options.clip && !is_transformer(graph) && measured.worst_db() < floor_db + kAmpleMarginDb;
  if (auto clipped = tries_clipping ? clip_rare_extremes(graph, check.samples(), ranges) : std::nullopt) {
    const double to_reach = std::max(measured.worst_db() + kLeastClippingGainDb, floor_db);
    Measurement other = measure(*clipped, {.give_up_below_db = to_reach, .measures_clipping = true});
    if (other.worst_db() >= to_reach && other.clipping_db >= kLeastClippingDb) {
      ranges = std::move(*clipped);
      measured = std::move(other);
    }
  }
  return {{std::move(graph), std::move(ranges), remedies, {}}, std::move(measured)};
}

Ranges tightened(Ranges ranges) {
  for (auto& [name, range] : ranges) {
    range.low = std::max(range.low, kTightHeadroom * std::min(range.min, 0.0F));
    range.high = std::min(range.high, kTightHeadroom * std::max(range.max, 0.0F));
  }
  return ranges;
}

/// Tries the remedies from the cheapest up, until one reaches the floor.
Quantized reach_floor(const Graph& graph, const SampleStream& samples, const CompileOptions& options,
                      double floor_db, bool may_leave_out) {
  Evidence evidence;
  const Ranges ranges = calibrate_and_keep(graph, samples, options, evidence);
  const Check check(graph, ranges, std::move(evidence.samples), std::move(evidence.outputs));
  Attempt best = attempt(graph, ranges, {}, check, options, floor_db);
  auto& [result, measured] = best;
  const auto falls_short = [&] { return best.measured.worst_db() < floor_db; };

  if (const std::vector<int64_t> wild = evidence.outliers.find();
      falls_short() && may_leave_out && !wild.empty()) {
    if (options.warn) options.warn(describe_outliers(graph.source, wild));
    return reach_floor(graph, without(samples, wild), options, floor_db, false);
  }
  const bool is_int8 = options.architecture.format == NumberFormat::Int8;
  // A transformer's noise varies more from sample to sample, so it takes the cheap remedies sooner.
  const double aim_db = floor_db + (is_int8 && is_transformer(graph) ? kSearchMarginDb : 0);
  if (auto tail = is_int8 && falls_short() ? with_last_rows_on_host(graph, result.remedies) : std::nullopt) {
    Attempt other = attempt(graph, ranges, std::move(*tail), check, options, floor_db);
    if (other.measured.worst_db() > measured.worst_db() + kLeastHostGainDb) best = std::move(other);
  }
  const auto try_form = [&](std::optional<Equalized> form) {
    if (!form) return;
    form->remedies.wide_inputs.insert(result.remedies.wide_inputs.begin(), result.remedies.wide_inputs.end());
    form->remedies.on_host.insert(result.remedies.on_host.begin(), result.remedies.on_host.end());
    Ranges own = calibrate(form->graph, samples, calibration_options(samples, options)).ranges;
    Attempt other =
        attempt(std::move(form->graph), std::move(own), std::move(form->remedies), check, options, floor_db);
    if (other.measured.worst_db() > measured.worst_db()) best = std::move(other);
  };
  if (aim_db > floor_db && measured.worst_db() < aim_db) try_form(smooth_channels(graph, ranges));
  if (falls_short()) try_form(equalize_channels(result.graph, result.ranges));
  if (is_int8 && measured.worst_db() < aim_db) {
    const double safe_db = floor_db + (aim_db > floor_db ? kSafeMarginDb : kSearchMarginDb);
    measured = widen_products({result.graph, result.ranges, check, options, floor_db}, safe_db, measured,
                              result.remedies);
  }
  if (falls_short() && !is_int8 && options.headroom == 1) {
    Attempt other =
        attempt(result.graph, tightened(result.ranges),
                {.on_host = result.remedies.on_host, .whole_sums = true}, check, options, floor_db);
    if (other.measured.worst_db() >= floor_db) best = std::move(other);
  }
  if (falls_short())
    measured = repair({result.graph, result.ranges, check, options, floor_db}, measured, result.remedies);
  for (size_t output = 0; output < graph.returned_outputs().size(); ++output)
    result.quality.push_back({graph.outputs[output], measured.sqnr_db[output]});
  return std::move(result);
}

}  // namespace

Quantized quantize(const Graph& graph, const SampleStream& samples, const CompileOptions& options) {
  const double floor_db = options.min_sqnr_db.value_or(default_min_sqnr_db(options.architecture));
  require(floor_db <= OutputQuality::kExactDb, "the floor of {:g} dB is beyond float32; the most is {:g} dB",
          floor_db, OutputQuality::kExactDb);
  return reach_floor(graph, samples, options, floor_db, options.clip);
}

}  // namespace systile::quality
