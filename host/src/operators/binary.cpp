// Operators that combine inputs element by element, with broadcasting.

#include <cmath>
#include <cstring>

#include "arithmetic.h"
#include "layout.h"
#include "loops.h"

namespace systile::host {
namespace {

template <typename T>
using RowFunction = void (*)(const T* left, const T* right, T* result, Loop row);

/// One function of two values, compiled for each working type. A truth is returned as 0 or 1.
struct Binary {
  RowFunction<float> on_floats;
  RowFunction<double> on_doubles;
  RowFunction<int64_t> on_integers;
};

template <typename T, typename Function>
void combine_row(const T* left, const T* right, T* __restrict result, Loop row) {
  const Function function;
  // The commonest strides have loops of their own, which can be vectorised.
  if (std::is_same_v<T, float> && row.left_stride == 1 && row.right_stride == 1) {
    for (int64_t i = 0; i < row.count; ++i) result[i] = function(left[i], right[i]);
  } else if (std::is_same_v<T, float> && row.left_stride == 1) {
    for (int64_t i = 0; i < row.count; ++i) result[i] = function(left[i], *right);
  } else if (std::is_same_v<T, float> && row.right_stride == 1) {
    for (int64_t i = 0; i < row.count; ++i) result[i] = function(*left, right[i]);
  } else {
    for (int64_t i = 0; i < row.count; ++i, left += row.left_stride, right += row.right_stride) {
      result[i] = function(*left, *right);
    }
  }
}

template <typename Function>
constexpr Binary binary(Function) {
  return {combine_row<float, Function>, combine_row<double, Function>, combine_row<int64_t, Function>};
}

template <typename T>
Tensor combine_rows(RowFunction<T> function, const Tensor& left, const Tensor& right) {
  const Shape shape = broadcast_shapes(left.shape(), right.shape());
  Tensor result = Tensor::unfilled(left.type(), shape);
  if (result.size() == 0) return result;
  const T* lefts = left.values<T>().data();
  const T* rights = right.values<T>().data();
  T* results = result.mutable_values<T>().data();
  for_each_run(
      merge_loops(shape, broadcast_strides(left.shape(), shape), broadcast_strides(right.shape(), shape)),
      [&](int64_t step, int64_t left_offset, int64_t right_offset, const Loop& run) {
        function(lefts + left_offset, rights + right_offset, results + step, run);
      });
  return result;
}

Tensor combine(const Binary& function, const Tensor& left, const Tensor& right) {
  const DType type = working_type(left.type());
  const Tensor a = left.cast(type);
  const Tensor b = right.cast(type);
  if (type == DType::Float32) return combine_rows(function.on_floats, a, b);
  if (type == DType::Float64) return combine_rows(function.on_doubles, a, b);
  return combine_rows(function.on_integers, a, b);
}

void check_divisor(int64_t divisor) { require(divisor != 0, "it divides an integer by zero"); }

template <typename T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    check_divisor(b);
    if (b == -1) return wrapping_subtract<T>(0, a);
  }
  return a / b;
}

/// With the sign of the dividend.
template <typename T>
T truncated_remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    check_divisor(b);
    return b == -1 ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

/// With the sign of the divisor.
template <typename T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  if (rest == 0) return static_cast<T>(std::copysign(0.0, b));
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <typename T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent < 0) return base == -1 ? (exponent % 2 == 0 ? 1 : -1) : quotient<T>(1, base);
    T result = 1;
    for (; exponent > 0; exponent /= 2, base = wrapping_multiply(base, base)) {
      if (exponent % 2 == 1) result = wrapping_multiply(result, base);
    }
    return result;
  } else {
    return exponent == 2 ? base * base : std::pow(base, exponent);
  }
}

constexpr Binary kAdd = binary([](auto a, auto b) { return wrapping_add(a, b); });
constexpr Binary kSubtract = binary([](auto a, auto b) { return wrapping_subtract(a, b); });
constexpr Binary kMultiply = binary([](auto a, auto b) { return wrapping_multiply(a, b); });
constexpr Binary kDivide = binary([](auto a, auto b) { return quotient(a, b); });
constexpr Binary kTruncatedRemainder = binary([](auto a, auto b) { return truncated_remainder(a, b); });
constexpr Binary kFlooredRemainder = binary([](auto a, auto b) { return floored_remainder(a, b); });
constexpr Binary kPower = binary([](auto a, auto b) { return power(a, b); });
constexpr Binary kMax = binary([](auto a, auto b) { return larger(a, b); });
constexpr Binary kMin = binary([](auto a, auto b) { return smaller(a, b); });
constexpr Binary kPRelu = binary([](auto x, auto slope) { return x < 0 ? wrapping_multiply(x, slope) : x; });
constexpr Binary kEqual = binary(std::equal_to<>());
constexpr Binary kUnequal = binary(std::not_equal_to<>());
constexpr Binary kLess = binary(std::less<>());
constexpr Binary kLessOrEqual = binary(std::less_equal<>());
constexpr Binary kGreater = binary(std::greater<>());
constexpr Binary kGreaterOrEqual = binary(std::greater_equal<>());

Shape common_shape(const Call& call) {
  Shape shape;
  for (const ValueInfo* input : call.inputs) shape = broadcast_shapes(shape, input->shape);
  return shape;
}

Tensor fold(const Binary& function, Inputs inputs) {
  Tensor result = *inputs[0];
  for (const Tensor* input : inputs.subspan(1)) result = combine(function, result, *input);
  return result;
}

Plan plan_fold(const Call& call, const Binary& function, DType result) {
  call.expect_same_types();
  return produce(result, common_shape(call), [function](Inputs inputs) { return fold(function, inputs); });
}

template <const Binary& kFunction>
Plan arithmetic(const Call& call) {
  call.expect_number();
  return plan_fold(call, kFunction, call.type());
}

template <const Binary& kFunction>
Plan comparison(const Call& call) {
  return plan_fold(call, kFunction, DType::Bool);
}

template <const Binary& kFunction>
Plan logic(const Call& call) {
  call.expect_type(0, {DType::Bool});
  return plan_fold(call, kFunction, DType::Bool);
}

Plan mod(const Call& call) {
  return call.flag("fmod") ? arithmetic<kTruncatedRemainder>(call) : arithmetic<kFlooredRemainder>(call);
}

Plan prelu(const Call& call) {
  call.expect_broadcast_to(1, "slope", call.shape());
  return arithmetic<kPRelu>(call);
}

Plan pow(const Call& call) {
  call.expect_number(0);
  call.expect_number(1);
  const DType type = is_float(call.type(0)) || is_float(call.type(1)) ? DType::Float64 : DType::Int64;
  return produce(call.type(), common_shape(call),
                 [type](Inputs inputs) { return combine(kPower, inputs[0]->cast(type), *inputs[1]); });
}

Plan mean(const Call& call) {
  call.expect_float();
  call.expect_same_types();
  return produce(call.type(), common_shape(call), [](Inputs inputs) {
    return divide(fold(kAdd, inputs), scalar(static_cast<double>(inputs.size())));
  });
}

Plan where(const Call& call) {
  call.expect_type(0, {DType::Bool});
  call.expect_type(2, {call.type(1)});
  const Shape shape = common_shape(call);
  return produce(call.type(1), shape, [shape](Inputs inputs) {
    const Tensor conditions = broadcast(*inputs[0], shape);
    const Tensor chosen = broadcast(*inputs[1], shape);
    Tensor result = broadcast(*inputs[2], shape);
    const int64_t width = size_of(result.type());
    std::byte* target = result.mutable_bytes().data();
    int64_t offset = 0;
    for (const uint8_t condition : conditions.values<uint8_t>()) {
      if (condition != 0) std::memcpy(target + offset, chosen.bytes().data() + offset, width);
      offset += width;
    }
    return result;
  });
}

}  // namespace

Tensor add(const Tensor& left, const Tensor& right) { return combine(kAdd, left, right); }
Tensor subtract(const Tensor& left, const Tensor& right) { return combine(kSubtract, left, right); }
Tensor multiply(const Tensor& left, const Tensor& right) { return combine(kMultiply, left, right); }
Tensor divide(const Tensor& left, const Tensor& right) { return combine(kDivide, left, right); }

std::span<const Row> binary_operators() {
  static const Row rows[] = {
      {{"Add", 2, 2, 1, {}}, arithmetic<kAdd>},
      {{"And", 2, 2, 1, {}}, logic<kMin>},
      {{"Div", 2, 2, 1, {}}, arithmetic<kDivide>},
      {{"Equal", 2, 2, 1, {}}, comparison<kEqual>},
      {{"Greater", 2, 2, 1, {}}, comparison<kGreater>},
      {{"GreaterOrEqual", 2, 2, 1, {}}, comparison<kGreaterOrEqual>},
      {{"Less", 2, 2, 1, {}}, comparison<kLess>},
      {{"LessOrEqual", 2, 2, 1, {}}, comparison<kLessOrEqual>},
      {{"Max", 1, kVariadic, 1, {}}, arithmetic<kMax>},
      {{"Mean", 1, kVariadic, 1, {}}, mean},
      {{"Min", 1, kVariadic, 1, {}}, arithmetic<kMin>},
      {{"Mod", 2, 2, 1, {"fmod"}}, mod},
      {{"Mul", 2, 2, 1, {}}, arithmetic<kMultiply>},
      {{"Or", 2, 2, 1, {}}, logic<kMax>},
      {{"PRelu", 2, 2, 1, {}}, prelu},
      {{"Pow", 2, 2, 1, {}}, pow},
      {{"Sub", 2, 2, 1, {}}, arithmetic<kSubtract>},
      {{"Sum", 1, kVariadic, 1, {}}, arithmetic<kAdd>},
      {{"Where", 3, 3, 1, {}}, where},
      {{"Xor", 2, 2, 1, {}}, logic<kUnequal>},
  };
  return rows;
}

}  // namespace systile::host
