#include <systile/base/parallel.h>
#include <systile/base/vectorized.h>
#include <systile/host/levels.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

namespace systile::host {
namespace {

template <typename Visit>
auto with_level_type(DType type, Visit visit) {
  ensure(has_levels(type), "a type that has no levels was quantised");
  if (type == DType::Int8) return visit(int8_t{});
  if (type == DType::UInt8) return visit(uint8_t{});
  if (type == DType::Int16) return visit(int16_t{});
  return visit(uint16_t{});
}

template <typename Level>
bool round_run(std::span<const float> from, Level* __restrict to, float scale, int32_t zero_point) {
  // Adding and subtracting this rounds any number below 2^22 to an integer, ties to even.
  constexpr float kRounder = 0x1.8p23F;
  const auto low = static_cast<float>(std::numeric_limits<Level>::min() - zero_point);
  const auto high = static_cast<float>(std::numeric_limits<Level>::max() - zero_point);
  int32_t any_outside = 0;
  for (size_t i = 0; i < from.size(); ++i) {
    const float exact = from[i] / scale;
    const float steps = std::min(high, std::max(low, exact));
    any_outside |= std::abs(steps - exact) <= 1 ? 0 : 1;
    to[i] = static_cast<Level>(static_cast<int32_t>(steps + kRounder - kRounder) + zero_point);
  }
  return any_outside != 0;
}

template <typename Level>
void scale_run(std::span<const Level> from, float* __restrict to, float scale, int32_t zero_point) {
  for (size_t i = 0; i < from.size(); ++i) to[i] = static_cast<float>(from[i] - zero_point) * scale;
}

}  // namespace

bool has_levels(DType type) { return !is_float(type) && type != DType::Bool && size_of(type) <= 2; }

Levels to_levels(const Tensor& reals, float scale, int32_t zero_point, DType type) {
  Tensor levels = Tensor::unfilled(type, reals.shape());
  std::atomic<bool> any_outside = false;
  with_level_type(type, [&]<typename Level>(Level) {
    Level* to = levels.mutable_values<Level>().data();
    parallel_stretches(reals.size(), 1, [&](int64_t begin, int64_t end) {
      const std::span<const float> from = reals.values<float>().subspan(begin, end - begin);
      if (vectorized([&] { return round_run(from, to + begin, scale, zero_point); })) any_outside = true;
    });
  });
  return {levels, any_outside};
}

Tensor from_levels(const Tensor& levels, float scale, int32_t zero_point) {
  Tensor reals = Tensor::unfilled(DType::Float32, levels.shape());
  float* to = reals.mutable_values<float>().data();
  with_level_type(levels.type(), [&]<typename Level>(Level) {
    parallel_stretches(levels.size(), 1, [&](int64_t begin, int64_t end) {
      const std::span<const Level> from = levels.values<Level>().subspan(begin, end - begin);
      vectorized([&] { scale_run(from, to + begin, scale, zero_point); });
    });
  });
  return reals;
}

std::pair<int32_t, int32_t> extreme_levels(const Tensor& levels) {
  return with_level_type(levels.type(), [&]<typename Level>(Level) {
    return vectorized([all = levels.values<Level>()] {
      Level least = all[0];
      Level greatest = all[0];
      for (const Level level : all) {
        least = std::min(least, level);
        greatest = std::max(greatest, level);
      }
      return std::pair<int32_t, int32_t>(least, greatest);
    });
  });
}

}  // namespace systile::host
