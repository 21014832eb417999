// Operators that make a tensor from a description, and read no data.

#include <algorithm>
#include <cmath>

#include "arithmetic.h"
#include "layout.h"

namespace systile::host {
namespace {

Plan known_integers(const Shape& shape, const Integers& values) {
  return produce(DType::Int64, shape, [=](Inputs) { return Tensor::of(DType::Int64, shape, values); });
}

Plan shape(const Call& call) {
  const auto bound = [&](const std::string& key, int64_t fallback) {
    const int64_t axis = call.node.integer(key, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + call.rank() : axis, 0, call.rank());
  };
  const int64_t start = bound("start", 0);
  const int64_t end = std::max(start, bound("end", call.rank()));
  return known_integers({end - start}, {call.shape().begin() + start, call.shape().begin() + end});
}

Plan size(const Call& call) { return known_integers({}, {element_count(call.shape())}); }

Plan constant_of_shape(const Call& call) {
  Tensor value(DType::Float32, {});
  if (const auto found = call.node.attributes.find("value"); found != call.node.attributes.end()) {
    const Tensor* given = std::get_if<Tensor>(&found->second);
    if (given == nullptr || given->size() != 1) fail("the attribute 'value' must be a tensor of one element");
    value = given->reshaped({});
  }
  const Shape result = call.constant_integers(0, "shape");
  return produce(value.type(), result, [=](Inputs) { return broadcast(value, result); });
}

template <typename T>
T range_bound(const Call& call, size_t index, std::string_view role) {
  const Tensor& bound = call.constant(index, role);
  require(bound.size() == 1, "its input '{}' must be one number, but has {}", role, bound.size());
  return bound.cast(std::is_integral_v<T> ? DType::Int64 : DType::Float64).template values<T>()[0];
}

/// The steps of `delta` that it takes to reach `limit`, which lies that way from `start`.
double count_steps(double start, double limit, double delta) { return std::ceil((limit - start) / delta); }

double count_steps(int64_t start, int64_t limit, int64_t delta) {
  // Unsigned, because the distance between two int64 values may not fit in one.
  const uint64_t distance = wrapping_subtract(std::max(start, limit), std::min(start, limit));
  const uint64_t step = delta > 0 ? delta : wrapping_subtract<int64_t>(0, delta);
  const uint64_t steps = (distance - 1) / step + 1;
  return static_cast<double>(steps);
}

template <typename T>
Plan plan_range(const Call& call, DType type) {
  const T start = range_bound<T>(call, 0, "start");
  const T limit = range_bound<T>(call, 1, "limit");
  const T delta = range_bound<T>(call, 2, "delta");
  require(delta != 0, "delta is 0");
  const bool is_empty = delta > 0 ? limit <= start : limit >= start;
  const double steps = is_empty ? 0 : count_steps(start, limit, delta);
  require(steps <= kMaxElements, "it has {} steps; the limit is {}", steps, kMaxElements);
  const Shape result{static_cast<int64_t>(steps)};
  return produce(call.type(), result, [=](Inputs) {
    Tensor values(type, result);
    T step = 0;
    for (T& value : values.mutable_values<T>()) value = wrapping_add(start, wrapping_multiply(step++, delta));
    return values;
  });
}

// stash_type asks for at least float32 inside, and double is.
Plan range(const Call& call) {
  call.expect_number();
  call.expect_same_types();
  return is_float(call.type()) ? plan_range<double>(call, DType::Float64)
                               : plan_range<int64_t>(call, DType::Int64);
}

}  // namespace

std::span<const Row> generating_operators() {
  static const Row rows[] = {
      {{"ConstantOfShape", 1, 1, 1, {"value"}}, constant_of_shape},
      {{"Range", 3, 3, 1, {"stash_type"}}, range},
      {{"Shape", 1, 1, 1, {"end", "start"}}, shape},
      {{"Size", 1, 1, 1, {}}, size},
  };
  return rows;
}

}  // namespace systile::host
