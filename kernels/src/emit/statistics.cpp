#include "emit/statistics.h"

#include <systile/isa/arithmetic.h>

#include <cmath>

namespace systile::kernels {
namespace {

/// A row's largest level, with the table's top taken off, must fit 16 bits.
constexpr int64_t kLargestLevel = 30000;
constexpr int64_t kNarrowEntries = 1024;

int64_t entries_of(const Exponentials::Spec& spec) {
  return spec.is_wide ? isa::kWideTableEntries : kNarrowEntries;
}

double level_scale(const Exponentials::Spec& spec) {
  // The table ends where an exponential rounds to 0, or where a whole row of them would not matter.
  constexpr double kNegligible = 8;
  const double span = std::min(std::log(2 * spec.peak * (spec.is_wide ? 256 : 1)),
                               std::log(static_cast<double>(spec.row_length)) + kNegligible);
  const double scale =
      std::min(spec.step * static_cast<double>(entries_of(spec) - 1) / span, kLargestLevel / spec.reach);
  // Totals that each have a level of their own are not rounded again.
  return spec.grain * scale >= 1 ? std::floor(spec.grain * scale) / spec.grain : scale;
}

Epilogue scoring(double scale) {
  Epilogue epilogue;
  epilogue.scale = {scale};
  epilogue.low = INT16_MIN;
  epilogue.high = INT16_MAX;
  return epilogue;
}

Epilogue exponential(const Exponentials::Spec& spec, double scale) {
  const int64_t entries = entries_of(spec);
  std::vector<int16_t> table(entries);
  for (int64_t index = 1; index < entries; ++index) {
    const double exponent = static_cast<double>(index + 1 - entries) * spec.step / scale;
    table[index] =
        static_cast<int16_t>(std::lround(spec.peak * (spec.is_wide ? 256 : 1) * std::exp(exponent)));
  }
  Epilogue epilogue;
  if (spec.is_wide) {
    epilogue.low = epilogue.high = 128;
    epilogue.wide = {.table = std::move(table)};
  } else {
    epilogue.low = -kNarrowEntries / 2;
    epilogue.high = kNarrowEntries / 2 - 1;
    epilogue.table = std::move(table);
  }
  return epilogue;
}

}  // namespace

void keep_reciprocal(isa::Vector& vector, isa::Reduction of, isa::Statistic statistic, double gain) {
  constexpr int kBits = isa::Scale::kMultiplierBits;
  int exponent = 0;
  std::frexp(gain, &exponent);
  vector.reduces = of;
  vector.keeps = statistic;
  vector.gain_shift = std::clamp(kBits - exponent, -64, 63);
  vector.gain =
      std::llround(std::min(std::ldexp(gain, static_cast<int>(vector.gain_shift)), (1 << kBits) - 1.0));
}

SharedParameters::SharedParameters(Machine& machine, const Epilogue& epilogue)
    : feed_(machine, {.epilogue = epilogue, .lanes = machine.architecture.columns}, true) {}

void SharedParameters::give_to(isa::Vector& vector) {
  vector.parameter_row = feed_.load({0, 1});
  vector.shares_parameters = true;
}

Exponentials::Exponentials(Machine& machine, const Spec& spec)
    : machine_(machine),
      spec_(spec),
      scale_(level_scale(spec)),
      epilogue_(exponential(spec, scale_)),
      parameters_(machine, scoring(scale_)),
      table_(machine, epilogue_) {}

double Exponentials::hiding_total() const {
  return 2 * spec_.reach + static_cast<double>(entries_of(spec_) + 2) / scale_;
}

void Exponentials::emit(const isa::Vector& totals, const ImageView& output, double gain) {
  table_.load();
  isa::Vector largest = totals;
  parameters_.give_to(largest);
  isa::Vector powers = largest;

  // The offset is the level that then reads the table's last entry.
  largest.result = isa::ResultMode::None;
  largest.output_zero = 1 - entries_of(spec_) / 2;
  largest.low = largest.output_zero - std::llround(std::ceil(spec_.reach * scale_));
  largest.high = INT16_MAX;
  largest.reduces = isa::Reduction::Largest;
  machine_.queue.push(largest);

  powers.result = isa::ResultMode::Table;
  powers.low = epilogue_.low;
  powers.high = epilogue_.high;
  powers.wide_output = spec_.is_wide;
  powers.uses_offset = isa::OffsetUse::Output;
  write_pixels(powers, output);
  keep_reciprocal(powers, isa::Reduction::Elements, isa::Statistic::Reciprocal,
                  gain * (spec_.is_wide ? 256 : 1));
  machine_.queue.push(powers);
}

}  // namespace systile::kernels
