#include "range_checks.h"

#include <cmath>

namespace systile::driver {
namespace {

/// Saturation is suspect if what it cuts off a tensor is less than this far below the signal.
constexpr double kInt8FloorDb = 20;
constexpr double kInt16FloorDb = 30;
/// Below this it spoils the sample, whatever the outputs seem to make of it.
constexpr double kHopelessDb = 8;
/// Any change at all rounds the later layers anew, which moves an output by more than its usual noise.
constexpr double kNoiseMarginDb = 6;
/// Where one element can decide an output, so does cutting this share off any.
constexpr double kPeakShare = 0.1;

/// An input has shrunk if it spans fewer levels than this.
constexpr int32_t kFewestSteps = 4;
/// An input of this many elements has also shrunk if it hardly varies, where calibration's varied widely.
constexpr int64_t kFewestToBeFlat = 64;
constexpr float kWideVariation = 64;
constexpr int64_t kLongestQuietMoment = 7;

constexpr std::string_view kWayOut =
    "scale the inputs like the calibration data, or calibrate on data like this";

Clipping clipping_of(const Binding& binding, const Tensor& value, const Architecture& architecture) {
  const auto low = static_cast<double>(architecture.element_min() - binding.zero_point);
  const auto high = static_cast<double>(architecture.element_max() - binding.zero_point);
  const double inverse = 1 / double{binding.scale};
  Clipping clipping;
  const Tensor floats = value.cast(DType::Float32);
  for (const float real : floats.values<float>()) clipping.add(real * inverse, low, high);
  return clipping;
}

/// Zeros, and small whole numbers at a scale that holds them, lose nothing.
bool is_held_exactly(const Binding& binding, std::span<const float> values) {
  constexpr float kTolerance = 1e-3F;
  return std::ranges::all_of(values, [&](float real) {
    const float steps = real / binding.scale;
    return std::abs(steps - std::round(steps)) <= kTolerance * std::abs(steps);
  });
}

void judge_size(const Binding& binding, const Tensor& value, const Rounding& rounding,
                const RangeCheck& check, RangeFit& fit) {
  const int32_t steps = std::max(-rounding.least, rounding.greatest);
  const bool is_flat = value.size() >= kFewestToBeFlat && rounding.greatest - rounding.least < kFewestSteps &&
                       check.seen_max - check.seen_min > kWideVariation * binding.scale;
  if (steps < kFewestSteps || is_flat) {
    const Tensor floats = value.cast(DType::Float32);
    if (is_held_exactly(binding, floats.values<float>())) return;
    const auto [least, greatest] = std::ranges::minmax(floats.values<float>());
    if (steps >= kFewestSteps && least == greatest) return;  // A blank frame.
    fit.shrunk = fmt::format("'{}' only spans {:.3g} to {:.3g}, and one step of its range is {:.3g}",
                             binding.value.name, least, greatest, binding.scale);
  }
  fit.input_steps = std::min<double>(fit.input_steps, steps);
}

}  // namespace

RangeChecks::RangeChecks(const Program& program)
    : architecture_(program.architecture),
      tensor_floor_db_(architecture_.format == NumberFormat::Int8 ? kInt8FloorDb : kInt16FloorDb),
      output_floor_db_(tensor_floor_db_) {
  for (const OutputQuality& quality : program.quality)
    output_floor_db_ = std::min(output_floor_db_, quality.sqnr_db - kNoiseMarginDb);
  for (const RangeCheck& check : program.range_checks) {
    if (check.layer == RangeCheck::kOnHost) {
      bindings_.emplace(check.tensor, check);
    } else {
      layers_.emplace(check.layer, check);
    }
  }
}

const RangeCheck* RangeChecks::check_of(const Binding& binding) const {
  if (!is_float(binding.value.type) || is_float(binding.stored_type)) return nullptr;
  const auto found = bindings_.find(binding.value.name);
  return found == bindings_.end() ? nullptr : &found->second;
}

void RangeChecks::judge(const RangeCheck& check, const Clipping& clipping, Findings& findings) const {
  if (clipping.lost == 0) return;
  const double decibels = std::isinf(clipping.lost) ? 0 : 10 * std::log10(clipping.signal / clipping.lost);
  findings.fit.clipping_db = std::min(findings.fit.clipping_db, decibels);
  const bool spoils = decibels < kHopelessDb ||
                      (check.keeps_peaks && clipping.excess > kPeakShare * std::abs(clipping.worst));
  std::string& complaint = spoils ? findings.fit.spoiled : findings.suspicion;
  if (!complaint.empty() || (!spoils && decibels >= tensor_floor_db_)) return;
  const double step = check.step > 0 ? check.step : 1;
  complaint = fmt::format(
      "'{}' reaches {:.4g}{}, and its calibrated range is {:.4g} to {:.4g}; {}, or ask to saturate "
      "(--saturate)",
      check.tensor, clipping.worst * step, check.step > 0 ? "" : " steps", clipping.low * step,
      clipping.high * step, kWayOut);
}

void RangeChecks::judge_binding(const Binding& binding, const Tensor& value, const Rounding& rounding,
                                bool is_early, Findings& findings) const {
  RangeCheck check = bindings_.at(binding.value.name);
  check.step = binding.scale;
  if (rounding.saturated) judge(check, clipping_of(binding, value, architecture_), findings);
  if (is_early) judge_size(binding, value, rounding, check, findings.fit);
}

void RangeChecks::judge_layers(const std::map<int32_t, Clipping>& clippings, Findings& findings) const {
  for (const auto& [layer, clipping] : clippings) {
    if (const auto check = layers_.find(layer); check != layers_.end())
      judge(check->second, clipping, findings);
  }
}

bool RangeChecks::has_moved(const Tensor& output, const Tensor& mirrored) const {
  if (output.shape() != mirrored.shape()) return true;
  const Tensor before = output.cast(DType::Float64);
  const Tensor after = mirrored.cast(DType::Float64);
  double signal = 0;
  double change = 0;
  for (size_t i = 0; const double value : before.values<double>()) {
    const double other = after.values<double>()[i++];
    if (!std::isfinite(value)) continue;
    signal += value * value;
    change += std::pow(other - value, 2);
  }
  return !(change * std::pow(10, output_floor_db_ / 10) <= signal);
}

RunVerdict::RunVerdict(int64_t samples, bool follows_good_run)
    : may_shrink_(follows_good_run && samples <= kLongestQuietMoment) {}

void RunVerdict::add(int64_t sample, const RangeFit& fit) {
  if (!fit.spoiled.empty()) throw RangeError(sample, fit.spoiled);
  if (fit.shrunk.empty()) {
    any_fair_ |= std::isfinite(fit.input_steps);
  } else if (!shrunk_ || sample < shrunk_->first) {
    shrunk_ = {sample, fit.shrunk};
  }
}

bool RunVerdict::conclude() const {
  if (any_fair_ || may_shrink_ || !shrunk_) return any_fair_;
  throw RangeError(std::nullopt, fmt::format("every sample shrinks to a step or two: in sample {}, {}; {}",
                                             shrunk_->first, shrunk_->second, kWayOut));
}

}  // namespace systile::driver
