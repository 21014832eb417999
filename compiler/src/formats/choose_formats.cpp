#include <algorithm>
#include <cfloat>
#include <cmath>

#include "formats/activation.h"
#include "formats/passes.h"
#include "operators/operator.h"

namespace systile::ir {
namespace {

/// A network that takes this long hides the loading of a table that only clamps.
constexpr double kCyclesThatHideATable = 40'000;
/// The levels that do not count as saturated in a large tensor; more if calibration clipped it.
constexpr int32_t kReach = 256;
constexpr int32_t kClippedReach = 512;
/// Sixteen bits can spare one.
constexpr float kWideHeadroom = 2;

Range range_of_contents(const std::string& name, const Tensor& tensor) {
  Range range;
  for (const float real : tensor.values<float>()) {
    if (!std::isfinite(real)) fail("constant '{}' holds {}, which cannot be quantised", name, real);
    range.low = std::min(range.low, real);
    range.high = std::max(range.high, real);
  }
  return range;
}

class FormatChooser {
 public:
  FormatChooser(Module& module, const Ranges& ranges, bool assume_ranges)
      : module_(module),
        ranges_(ranges),
        assume_ranges_(assume_ranges),
        spares_near_misses_(module.architecture.format == NumberFormat::Int8 &&
                            array_cycles(module.graph, module.architecture) >= kCyclesThatHideATable) {
    for (const Layer& layer : module.layers) {
      if (layer.on_host()) continue;
      for (const Operator::Span& span : layer.op->spans)
        spans_.emplace(module.tensors.at(span.value).format_of, &span);
    }
  }

  void choose(Layer& layer) {
    for (const std::string& name : quantized_inputs(layer)) settle(name);
    if (layer.returns == Returns::Sums) layer.requantizer = Requantizer::whole_sums();
    if (layer.returns != Returns::Quantized) return;
    for (const std::string& name : layer.outputs()) settle(name, &layer);
    if (layer.op->takes_activation || layer.op->needs_wide) choose_requantizer(layer);
    const TensorPlan& output = module_.tensors.at(layer.output);
    if (layer.op->fills_table && !output.format.is_given() && has_near_misses(layer))
      layer.counted_reach = reach_of(layer);
    if (!layer.range_check && !output.format.is_given()) layer.range_check = output.range_check;
  }

 private:
  const Range& range(const std::string& name) const {
    static const Range kAssumed{-4, 4, -4, 4, {}};
    const auto found = ranges_.find(name);
    if (found == ranges_.end()) {
      require(assume_ranges_, "value '{}' has no range; give sample inputs with --calibrate", name);
      return kAssumed;
    }
    require(found->second.finite,
            "value '{}' was infinite or NaN during calibration, so it cannot be quantised; check the samples",
            name);
    return found->second;
  }

  /// A format that a state has must hold it both when it is recalled and when it is kept.
  Range range_with_states(const std::string& name) const {
    Range all = range(name);
    for (const StatePlan& state : module_.states) {
      if (state.on_host() || module_.tensors.at(state.recall->outputs[0]).format_of != name) continue;
      for (const Node* node : {state.recall, state.keep}) {
        const Range& own = range(node->outputs[0]);
        // The value's own range has headroom, or was clipped on purpose.
        if (own.min < all.min) all.low = std::min(all.low, own.low);
        if (own.max > all.max) all.high = std::max(all.high, own.high);
        all.min = std::min(all.min, own.min);
        all.max = std::max(all.max, own.max);
        all.whole = all.whole && own.whole;
      }
    }
    return all;
  }

  /// Nothing if the value has no calibrated range.
  std::optional<RangeCheck> range_check(const std::string& name, float step) const {
    const auto found = ranges_.find(name);
    if (found == ranges_.end() || module_.value(name).quantization) return std::nullopt;
    return RangeCheck{
        name, RangeCheck::kOnHost, step, found->second.min, found->second.max, found->second.keeps_peaks};
  }

  /// Whether it is wide, and nothing reads it as 8 bits.
  bool has_spare_bits(const std::string& name) const {
    const TensorPlan& plan = module_.tensors.at(module_.tensors.at(name).format_of);
    return plan.is_wide && !plan.is_read_narrow;
  }

  /// The model's own, or else one over the value's range or its contents.
  Format own_format(const std::string& name, bool symmetric) const {
    const Value& value = module_.value(name);
    if (value.quantization && can_hold(module_.architecture, *value.quantization))
      return given_format(*value.quantization);
    Range known = value.constant ? range_of_contents(name, *value.constant) : range_with_states(name);
    if (has_spare_bits(name)) {
      known.low = std::clamp(kWideHeadroom * known.min, -FLT_MAX, known.low);
      known.high = std::clamp(kWideHeadroom * known.max, known.high, FLT_MAX);
    }
    for (auto [span, end] = spans_.equal_range(name); span != end; ++span) {
      known.low = std::min(known.low, span->second->low);
      known.high = std::max(known.high, span->second->high);
      known.whole = false;
    }
    const Quantization spread = quantization_over(known.low, known.high, symmetric, module_.architecture);
    return {known.whole && known.low < known.high
                ? keep_whole_numbers(spread, known.min, known.max, symmetric)
                : spread,
            name};
  }

  void settle(const std::string& name, const Layer* producer = nullptr) {
    TensorPlan& plan = module_.tensors.at(name);
    if (!plan.format.quantization.scales.empty()) return;
    if (plan.format_of != name) {
      settle(plan.format_of);
      plan.format = module_.format(plan.format_of);
    } else if (plan.is_derived) {
      plan.format = producer->op->format_after(module_.format(producer->op->tensors.front()), name);
    } else {
      plan.format = own_format(name, plan.is_symmetric);
    }
    plan.range_check = range_check(name, plan.format.scale());
    if (const auto found = ranges_.find(name); found != ranges_.end()) {
      for (const ChannelStatistics& channel : found->second.channels)
        plan.channel_means.push_back(channel.mean);
    }
  }

  void choose_requantizer(Layer& layer) const {
    const Format& output = module_.format(layer.output);
    const bool rounds_first =
        layer.head != nullptr && !layer.activation.empty() && module_.value(layer.source).quantization;
    const bool is_wide = module_.is_wide(layer.output);
    std::optional<Ramp> ramp = rounds_first ? std::nullopt : as_ramp(module_.graph, layer);
    kernels::WideLevels levels;
    if (auto bent = is_wide && !ramp && !rounds_first ? as_bent_ramp(module_, layer) : std::nullopt) {
      ramp = Ramp{.low = 0};
      levels = std::move(*bent);
    }
    if (ramp) {
      layer.requantizer = Requantizer(output, *ramp);
      if (!is_wide) return spare_near_misses(layer);
      levels.counts_far =
          !has_spare_bits(layer.output) && layer.requantizer.counts_saturation() && has_near_misses(layer);
      return layer.requantizer.widen(output, *ramp, std::move(levels));
    }
    Table table = tabulate(
        module_, layer, [&]() -> const Range& { return range(layer.source); },
        !output.is_given() && has_near_misses(layer));
    layer.range_check = range_check(layer.source, table.inputs.quantization.scale());
    layer.requantizer = Requantizer(std::move(table));
  }

  // The runner has the interpreter examine each sample in which the core counts a saturated value, and on a
  // board that takes far longer than the inference. Ordinary data often goes a little beyond the range of a
  // large tensor, to no harm. So there a table does the clamping, and the core counts only what lies far out.
  bool has_near_misses(const Layer& layer) const {
    return spares_near_misses_ && element_count(module_.shape(layer.output)) >= kLargeTensor &&
           !range(layer.output).keeps_peaks;
  }

  void spare_near_misses(Layer& layer) const {
    if (layer.requantizer.counts_saturation() && has_near_misses(layer))
      layer.requantizer.clamp_by_table(reach_of(layer));
  }

  int32_t reach_of(const Layer& layer) const {
    const Range& own = range(layer.output);
    return own.low > own.min || own.high < own.max ? kClippedReach : kReach;
  }

  Module& module_;
  const Ranges& ranges_;
  bool assume_ranges_;
  bool spares_near_misses_;
  /// By the value whose format they bear on.
  std::unordered_multimap<std::string, const Operator::Span*> spans_;
};

}  // namespace

void choose_formats(Module& module, const Ranges& ranges, bool assume_ranges) {
  FormatChooser chooser(module, ranges, assume_ranges);
  for (Layer& layer : module.layers) {
    if (!layer.on_host()) in_layer(module, layer, [&] { chooser.choose(layer); });
  }
}

std::vector<const Layer*> coarse_tables(const Module& module, const Ranges& ranges, double tolerance) {
  std::vector<const Layer*> coarse;
  for (const Layer& layer : module.layers) {
    if (layer.activation.empty() || module.value(layer.source).quantization || as_ramp(module.graph, layer) ||
        layer.requantizer.table().empty())
      continue;
    if (table_error(module, layer, ranges.at(layer.source)) > tolerance) coarse.push_back(&layer);
  }
  return coarse;
}

}  // namespace systile::ir
