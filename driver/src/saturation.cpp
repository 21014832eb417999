#include <systile/driver/saturation.h>
#include <systile/isa/error.h>
#include <systile/isa/instructions.h>

namespace systile {
namespace {

/// Calibration clips rare extremes on purpose, so a few saturated values are normal.
constexpr double kWorryingShare = 0.01;

/// The values of one inference that the hardware would count if they saturated.
int64_t watched_values(const Program& program) {
  int64_t count = 0;
  for (const Segment& segment : program.segments) {
    const auto* accelerated = std::get_if<AcceleratorSegment>(&segment);
    if (accelerated == nullptr) continue;
    for (const isa::Instruction& instruction : isa::decode(accelerated->code)) {
      const auto* vector = std::get_if<isa::Vector>(&instruction.action);
      if (vector != nullptr && (vector->count_low || vector->count_high)) {
        count += vector->window.positions() * vector->window.channels;
      }
    }
  }
  return count;
}

}  // namespace

std::optional<std::string> saturation_warning(const Program& program, int64_t inferences, int64_t saturated) {
  if (saturated == 0) return std::nullopt;
  const double watched = static_cast<double>(watched_values(program)) * static_cast<double>(inferences);
  const double share = static_cast<double>(saturated) / std::max(watched, 1.0);
  if (share < kWorryingShare) return std::nullopt;
  return fmt::format(
      "{:.0f}% of the values saturated, so the results may be poor; check that the inputs are scaled like "
      "the data that the model was calibrated on",
      100 * share);
}

}  // namespace systile
