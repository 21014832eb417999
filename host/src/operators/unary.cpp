// Functions of one value. Floats are computed in double and rounded once, except by the commonest
// transcendental functions, which have vectorised forms.

#include <systile/base/parallel.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "arithmetic.h"
#include "call.h"
#include "functions.h"

namespace systile::host {
namespace {

/// Beside an addition, for parallel_stretches.
constexpr int64_t kFunctionCost = 8;

/// Has `work(from, to)` fill each stretch of a tensor like `input`, which stores T.
template <typename T, typename Work>
Tensor map_stretches(const Tensor& input, int64_t cost, const Work& work) {
  Tensor result = Tensor::unfilled(input.type(), input.shape());
  const std::span<T> all = result.mutable_values<T>();
  parallel_stretches(input.size(), cost, [&](int64_t begin, int64_t end) {
    work(input.values<T>().subspan(begin, end - begin), all.subspan(begin, end - begin));
  });
  return result;
}

/// Applies `function` to each element, in the type Wide.
template <typename T, typename Wide, typename Function>
Tensor map_values(const Tensor& input, const Function& function, int64_t cost = 1) {
  return map_stretches<T>(input, cost, [&](std::span<const T> from, std::span<T> to) {
    std::transform(from.begin(), from.end(), to.begin(),
                   [function](T value) { return static_cast<T>(function(static_cast<Wide>(value))); });
  });
}

template <typename Function>
Plan real(const Call& call, const Function& function, DType result) {
  call.expect_float();
  return produce(result, call.shape(), [function](Inputs inputs) {
    if (inputs[0]->type() == DType::Float32)
      return map_values<float, double>(*inputs[0], function, kFunctionCost);
    return map_values<double, double>(inputs[0]->cast(DType::Float64), function, kFunctionCost);
  });
}

template <typename Function>
Plan real(const Call& call, const Function& function) {
  return real(call, function, call.type());
}

template <double (*kFunction)(double)>
Plan real(const Call& call) {
  return real(call, [](double x) { return kFunction(x); });
}

/// In float32 it is `after(x, core(before(x)))`, and otherwise `function`.
template <typename Function, typename Before, typename After>
Plan transcendental(const Call& call, const Function& function, Before before, void (*core)(std::span<float>),
                    After after) {
  if (call.type() != DType::Float32) return real(call, std::function<double(double)>(function));
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    return map_stretches<float>(*inputs[0], kFunctionCost,
                                [&](std::span<const float> from, std::span<float> to) {
                                  std::transform(from.begin(), from.end(), to.begin(), before);
                                  core(to);
                                  std::transform(from.begin(), from.end(), to.begin(), to.begin(), after);
                                });
  });
}

template <double (*kFunction)(double), void (*kCore)(std::span<float>)>
Plan transcendental(const Call& call) {
  return transcendental(call, kFunction, std::identity(), kCore, [](float /*x*/, float y) { return y; });
}

/// For a function that is exact in any type, integers included.
template <typename Function>
Tensor map_exactly(const Tensor& input, Function function) {
  const Tensor values = input.cast(working_type(input.type()));
  if (values.type() == DType::Float32) return map_values<float, float>(values, function);
  if (values.type() == DType::Float64) return map_values<double, double>(values, function);
  return map_values<int64_t, int64_t>(values, function);
}

template <typename Function>
Plan exact(const Call& call) {
  call.expect_number();
  return produce(call.type(), call.shape(),
                 [](Inputs inputs) { return map_exactly(*inputs[0], Function()); });
}

struct Relu {
  template <typename T>
  T operator()(T x) const {
    return x < 0 ? 0 : x;
  }
};

struct Negate {
  template <typename T>
  T operator()(T x) const {
    return wrapping_multiply<T>(x, -1);
  }
};

struct Magnitude {
  int64_t operator()(int64_t x) const { return x < 0 ? Negate()(x) : x; }
  template <typename T>
  T operator()(T x) const {
    return std::abs(x);
  }
};

struct Sign {
  template <typename T>
  T operator()(T x) const {
    return x > 0 ? 1 : x < 0 ? -1 : x;
  }
};

template <typename T>
Tensor clip_values(Inputs inputs, DType type, T lowest, T highest) {
  if (const Tensor* min = optional_input(inputs, 1)) lowest = min->cast(type).values<T>()[0];
  if (const Tensor* max = optional_input(inputs, 2)) highest = max->cast(type).values<T>()[0];
  return map_values<T, T>(inputs[0]->cast(type), [=](T x) { return std::min(std::max(x, lowest), highest); });
}

Plan clip(const Call& call) {
  call.expect_number();
  call.expect_same_types();
  for (const size_t bound : {1, 2}) {
    require(!call.has(bound) || element_count(call.shape(bound)) == 1, "min and max must be one number each");
  }
  return produce(call.type(), call.shape(), [type = working_type(call.type())](Inputs inputs) {
    if (type == DType::Float32) return clip_values<float>(inputs, type, -HUGE_VALF, HUGE_VALF);
    if (type == DType::Float64) return clip_values<double>(inputs, type, -HUGE_VAL, HUGE_VAL);
    return clip_values<int64_t>(inputs, type, INT64_MIN, INT64_MAX);
  });
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double softsign(double x) { return x / (1 + std::abs(x)); }
double mish(double x) { return x * std::tanh(softplus(x)); }
double hard_swish(double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
double reciprocal(double x) { return 1 / x; }
double exact_gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }
template <typename T>
T gelu_angle(T x) {
  return std::sqrt(2 / std::numbers::pi_v<T>) * (x + static_cast<T>(0.044715) * x * x * x);
}
double tanh_gelu(double x) { return x / 2 * (1 + std::tanh(gelu_angle(x))); }

Plan gelu(const Call& call) {
  const auto gate = [](float x, float y) { return x / 2 * (1 + y); };
  if (call.choice("approximate", {"none", "tanh"}) == "tanh")
    return transcendental(
        call, tanh_gelu, [](float x) { return gelu_angle(x); }, apply_tanh, gate);
  return transcendental(
      call, exact_gelu, [](float x) { return x * (std::numbers::sqrt2_v<float> / 2); }, apply_erf, gate);
}

Plan logistic(const Call& call) {
  return transcendental(call, sigmoid, std::negate(), apply_exp,
                        [](float /*x*/, float y) { return 1 / (1 + y); });
}

Plan leaky_relu(const Call& call) {
  const double alpha = call.node.real("alpha", 0.01F);
  return real(call, [=](double x) { return x < 0 ? alpha * x : x; });
}

Plan thresholded_relu(const Call& call) {
  const double alpha = call.node.real("alpha", 1);
  return real(call, [=](double x) { return x > alpha ? x : 0; });
}

Plan elu(const Call& call) {
  const double alpha = call.node.real("alpha", 1);
  return real(call, [=](double x) { return x < 0 ? alpha * std::expm1(x) : x; });
}

Plan selu(const Call& call) {
  const double alpha = call.node.real("alpha", 1.67326319F);
  const double gamma = call.node.real("gamma", 1.05070102F);
  return real(call, [=](double x) { return gamma * (x < 0 ? alpha * std::expm1(x) : x); });
}

Plan celu(const Call& call) {
  const double alpha = call.node.real("alpha", 1);
  require(alpha != 0, "alpha must not be 0");
  return real(call, [=](double x) { return x < 0 ? alpha * std::expm1(x / alpha) : x; });
}

Plan hard_sigmoid(const Call& call) {
  const double alpha = call.node.real("alpha", 0.2F);
  const double beta = call.node.real("beta", 0.5F);
  return real(call, [=](double x) { return std::clamp(alpha * x + beta, 0.0, 1.0); });
}

Plan swish(const Call& call) {
  const float alpha = call.node.real("alpha", 1);
  return transcendental(
      call, [=](double x) { return x * sigmoid(alpha * x); }, [=](float x) { return -alpha * x; }, apply_exp,
      [](float x, float y) { return x / (1 + y); });
}

Plan is_nan(const Call& call) {
  const auto test = [](double x) { return std::isnan(x) ? 1.0 : 0.0; };
  return real(call, test, DType::Bool);
}

Plan is_inf(const Call& call) {
  const bool negative = call.flag("detect_negative", true);
  const bool positive = call.flag("detect_positive", true);
  const auto test = [=](double x) { return std::isinf(x) && (x < 0 ? negative : positive) ? 1.0 : 0.0; };
  return real(call, test, DType::Bool);
}

Plan logical_not(const Call& call) {
  call.expect_type(0, {DType::Bool});
  return produce(DType::Bool, call.shape(),
                 [](Inputs inputs) { return map_values<uint8_t, bool>(*inputs[0], std::logical_not<>()); });
}

// Its other attributes concern only 8-bit floats, which `to` refuses.
Plan cast(const Call& call) {
  require(call.node.attributes.contains("to"), "the attribute 'to' is missing");
  return produce(dtype_of_onnx(call.node.integer("to", 0)), call.shape(),
                 [](Inputs inputs) { return *inputs[0]; });
}

}  // namespace

std::span<const Row> unary_operators() {
  static const Row rows[] = {
      {{"Abs", 1, 1, 1, {}}, exact<Magnitude>},
      {{"Acos", 1, 1, 1, {}}, real<std::acos>},
      {{"Asin", 1, 1, 1, {}}, real<std::asin>},
      {{"Atan", 1, 1, 1, {}}, real<std::atan>},
      {{"Cast", 1, 1, 1, {"round_mode", "saturate", "to"}}, cast},
      {{"Ceil", 1, 1, 1, {}}, real<std::ceil>},
      {{"Celu", 1, 1, 1, {"alpha"}}, celu},
      {{"Clip", 1, 3, 1, {}}, clip},
      {{"Cos", 1, 1, 1, {}}, real<std::cos>},
      {{"Cosh", 1, 1, 1, {}}, real<std::cosh>},
      {{"Elu", 1, 1, 1, {"alpha"}}, elu},
      {{"Erf", 1, 1, 1, {}}, transcendental<std::erf, apply_erf>},
      {{"Exp", 1, 1, 1, {}}, transcendental<std::exp, apply_exp>},
      {{"Floor", 1, 1, 1, {}}, real<std::floor>},
      {{"Gelu", 1, 1, 1, {"approximate"}}, gelu},
      {{"HardSigmoid", 1, 1, 1, {"alpha", "beta"}}, hard_sigmoid},
      {{"HardSwish", 1, 1, 1, {}}, real<hard_swish>},
      {{"IsInf", 1, 1, 1, {"detect_negative", "detect_positive"}}, is_inf},
      {{"IsNaN", 1, 1, 1, {}}, is_nan},
      {{"LeakyRelu", 1, 1, 1, {"alpha"}}, leaky_relu},
      {{"Log", 1, 1, 1, {}}, real<std::log>},
      {{"Mish", 1, 1, 1, {}}, real<mish>},
      {{"Neg", 1, 1, 1, {}}, exact<Negate>},
      {{"Not", 1, 1, 1, {}}, logical_not},
      {{"Reciprocal", 1, 1, 1, {}}, real<reciprocal>},
      {{"Relu", 1, 1, 1, {}}, exact<Relu>},
      {{"Round", 1, 1, 1, {}}, real<std::rint>},
      {{"Selu", 1, 1, 1, {"alpha", "gamma"}}, selu},
      {{"Sigmoid", 1, 1, 1, {}}, logistic},
      {{"Sign", 1, 1, 1, {}}, exact<Sign>},
      {{"Sin", 1, 1, 1, {}}, real<std::sin>},
      {{"Sinh", 1, 1, 1, {}}, real<std::sinh>},
      {{"Softplus", 1, 1, 1, {}}, real<softplus>},
      {{"Softsign", 1, 1, 1, {}}, real<softsign>},
      {{"Sqrt", 1, 1, 1, {}}, real<std::sqrt>},
      {{"Swish", 1, 1, 1, {"alpha"}}, swish},
      {{"Tan", 1, 1, 1, {}}, real<std::tan>},
      {{"Tanh", 1, 1, 1, {}}, transcendental<std::tanh, apply_tanh>},
      {{"ThresholdedRelu", 1, 1, 1, {"alpha"}}, thresholded_relu},
  };
  return rows;
}

}  // namespace systile::host
