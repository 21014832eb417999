#include <systile/driver/saturation.h>
#include <systile/isa/error.h>
#include <systile/isa/instructions.h>

namespace systile {
namespace {

/// Calibration clips rare extremes on purpose, so a few saturated values are normal.
constexpr double kWorryingShare = 0.01;
constexpr int64_t kFewestWorrying = 10;
/// An input that is clipped by less than this share of its range loses little.
constexpr double kHarmlessExcess = 0.1;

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

/// Null unless the host rounds that input onto a grid.
const Binding* quantizing_binding(const Program& program, const TensorSpec& input) {
  for (const Segment& segment : program.segments) {
    const auto* accelerated = std::get_if<AcceleratorSegment>(&segment);
    if (accelerated == nullptr) continue;
    for (const Binding& binding : accelerated->inputs) {
      if (binding.value.name == input.name && is_float(input.type) &&
          binding.stored_type == program.architecture.element_type())
        return &binding;
    }
  }
  return nullptr;
}

int64_t count_clipped(const Tensor& input, const Binding& binding, const Architecture& architecture) {
  const auto least = static_cast<double>(architecture.element_min() - binding.zero_point);
  const auto most = static_cast<double>(architecture.element_max() - binding.zero_point);
  const double low = (least - kHarmlessExcess * (most - least)) * binding.scale;
  const double high = (most + kHarmlessExcess * (most - least)) * binding.scale;
  const Tensor floats = input.cast(DType::Float32);
  const std::span<const float> values = floats.values<float>();
  return std::count_if(values.begin(), values.end(),
                       [&](float value) { return value < low || value > high; });
}

std::optional<std::string> warning_if_many(int64_t clipped, int64_t in_each, size_t samples,
                                           const std::string& what) {
  const double share = static_cast<double>(clipped) /
                       std::max(static_cast<double>(in_each) * static_cast<double>(samples), 1.0);
  if (clipped < kFewestWorrying || share < kWorryingShare) return std::nullopt;
  return fmt::format(
      "{:.0f}% of {} saturated, so the results may be poor; check that the inputs are scaled like "
      "the data that the model was calibrated on",
      100 * share, what);
}

}  // namespace

std::optional<std::string> saturation_warning(const Program& program,
                                              std::span<const std::vector<Tensor>> samples,
                                              int64_t saturated) {
  for (size_t index = 0; index < program.inputs.size(); ++index) {
    const TensorSpec& input = program.inputs[index];
    const Binding* binding = quantizing_binding(program, input);
    if (binding == nullptr) continue;
    int64_t clipped = 0;
    for (const std::vector<Tensor>& sample : samples)
      clipped += count_clipped(sample.at(index), *binding, program.architecture);
    if (auto warning = warning_if_many(clipped, element_count(input.shape), samples.size(),
                                       fmt::format("the input '{}'", input.name)))
      return warning;
  }
  if (saturated < kFewestWorrying) return std::nullopt;  // Spares decoding the program.
  return warning_if_many(saturated, watched_values(program), samples.size(), "the values");
}

}  // namespace systile
