// Normalisations and softmax. Their statistics are taken in double.

#include <algorithm>
#include <cmath>

#include "arithmetic.h"
#include "layout.h"

namespace systile::host {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

/// Checks that the inputs after the first have a value for each channel, and returns the shape in which
/// they broadcast to the first.
Shape per_channel_shape(const Call& call, std::initializer_list<std::string_view> roles) {
  call.expect_float();
  call.expect_rank_at_least(2);
  Shape shape(call.rank() - 1, 1);
  shape[0] = call.shape()[1];
  size_t index = 1;
  for (const std::string_view role : roles) {
    call.expect_float(index);
    call.expect_shape(index++, role, {shape[0]});
  }
  return shape;
}

struct Standardized {
  Tensor values;
  Tensor means;
  Tensor inverse_deviations;
};

/// Gives zero mean and unit variance to each block of the axes from `axis` on.
Standardized standardize(const Tensor& input, int64_t axis, double epsilon) {
  const int64_t blocks = product(input.shape(), 0, axis);
  const int64_t length = product(input.shape(), axis, std::ssize(input.shape()));
  Standardized result{input.cast(DType::Float64), {DType::Float64, {blocks}}, {DType::Float64, {blocks}}};
  for (int64_t block = 0; block < blocks; ++block) {
    const std::span<double> values = result.values.mutable_values<double>().subspan(block * length, length);
    double sum = 0;
    for (const double value : values) sum += value;
    const double mean = sum / static_cast<double>(length);
    double squares = 0;
    for (const double value : values) squares += (value - mean) * (value - mean);
    const double factor = 1 / std::sqrt(squares / static_cast<double>(length) + epsilon);
    for (double& value : values) value = (value - mean) * factor;
    result.means.mutable_values<double>()[block] = mean;
    result.inverse_deviations.mutable_values<double>()[block] = factor;
  }
  result.values = result.values.cast(working_type(input.type()));
  return result;
}

// `momentum` matters only in training.
Plan batch_normalization(const Call& call) {
  require(!call.flag("training_mode"), "training_mode is not supported; export the model for inference");
  const Shape channels = per_channel_shape(call, {"scale", "bias", "mean", "variance"});
  const double epsilon = call.node.real("epsilon", kDefaultEpsilon);
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    Tensor deviations = inputs[4]->cast(DType::Float64);
    for (double& value : deviations.mutable_values<double>()) value = std::sqrt(value + epsilon);
    const Tensor factors = divide(inputs[1]->cast(DType::Float64), deviations).reshaped(channels);
    const Tensor centred = subtract(*inputs[0], inputs[3]->reshaped(channels));
    return add(multiply(centred, factors), inputs[2]->reshaped(channels));
  });
}

Plan instance_normalization(const Call& call) {
  const Shape channels = per_channel_shape(call, {"scale", "bias"});
  const double epsilon = call.node.real("epsilon", kDefaultEpsilon);
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    const Tensor standard = standardize(*inputs[0], 2, epsilon).values;
    return add(multiply(standard, inputs[1]->reshaped(channels)), inputs[2]->reshaped(channels));
  });
}

Plan layer_normalization(const Call& call) {
  call.expect_float();
  call.expect_same_types();
  call.expect_broadcast_to(1, "scale", call.shape());
  if (call.has(2)) call.expect_broadcast_to(2, "bias", call.shape());
  const DType stash = dtype_of_onnx(call.node.integer("stash_type", 1));
  require(is_float(stash), "stash_type must be a float type, not {}", name_of(stash));
  const int64_t axis = call.axis(-1);
  const double epsilon = call.node.real("epsilon", kDefaultEpsilon);
  Shape statistics = call.shape();
  std::fill(statistics.begin() + axis, statistics.end(), 1);
  return {{{call.type(), call.shape()}, {stash, statistics}, {stash, statistics}}, [=](Inputs inputs) {
            const Standardized standard = standardize(*inputs[0], axis, epsilon);
            Tensor result = multiply(standard.values, *inputs[1]);
            if (const Tensor* bias = optional_input(inputs, 2)) result = add(result, *bias);
            return std::vector<Tensor>{result, standard.means, standard.inverse_deviations};
          }};
}

Plan group_normalization(const Call& call) {
  const Shape channels = per_channel_shape(call, {"scale", "bias"});
  const int64_t groups = call.node.integer("num_groups", 0);
  require(groups > 0 && channels[0] % groups == 0, "num_groups, {}, does not divide {} channels", groups,
          channels[0]);
  require(is_float(dtype_of_onnx(call.node.integer("stash_type", 1))), "stash_type must be a float type");
  const double epsilon = call.node.real("epsilon", kDefaultEpsilon);
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    const Shape& shape = inputs[0]->shape();
    const Tensor blocks = inputs[0]->reshaped({shape[0] * groups, inputs[0]->size() / (shape[0] * groups)});
    const Tensor standard = standardize(blocks, 1, epsilon).values.reshaped(shape);
    return add(multiply(standard, inputs[1]->reshaped(channels)), inputs[2]->reshaped(channels));
  });
}

/// Divides each lane by `divisor` of the sum of its magnitudes, or of its squares. A divisor of 0 gives
/// zeros.
Tensor divide_by_norms(const Tensor& input, const Lanes& lanes, bool squares,
                       const std::function<double(double)>& divisor) {
  Tensor result = input.cast(DType::Float64);
  const int64_t end = lanes.length * lanes.inner;
  for (int64_t index = 0; index < lanes.count(); ++index) {
    double* lane = result.mutable_values<double>().data() + lanes.start(index);
    double sum = 0;
    for (int64_t i = 0; i < end; i += lanes.inner) sum += squares ? lane[i] * lane[i] : std::abs(lane[i]);
    const double norm = divisor(sum);
    for (int64_t i = 0; i < end; i += lanes.inner) lane[i] = norm == 0 ? 0 : lane[i] / norm;
  }
  return result;
}

Plan lp_normalization(const Call& call) {
  call.expect_float();
  const int64_t power = call.node.integer("p", 2);
  require(power == 1 || power == 2, "p must be 1 or 2, not {}", power);
  const Lanes lanes = lanes_along(call.shape(), call.axis(-1));
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    return divide_by_norms(*inputs[0], lanes, power == 2,
                           [=](double sum) { return power == 2 ? std::sqrt(sum) : sum; });
  });
}

Plan rms_normalization(const Call& call) {
  call.expect_float();
  call.expect_same_types();
  call.expect_broadcast_to(1, "scale", call.shape());
  require(is_float(dtype_of_onnx(call.node.integer("stash_type", 1))), "stash_type must be a float type");
  const int64_t axis = call.axis(-1);
  const Lanes lanes{product(call.shape(), 0, axis), product(call.shape(), axis, call.rank()), 1};
  const double epsilon = call.node.real("epsilon", kDefaultEpsilon);
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    const auto root_mean = [=](double sum) {
      return std::sqrt(sum / static_cast<double>(lanes.length) + epsilon);
    };
    return multiply(divide_by_norms(*inputs[0], lanes, true, root_mean), *inputs[1]);
  });
}

Plan local_response_normalization(const Call& call) {
  constexpr int64_t kWidest = 255;
  call.expect_float();
  call.expect_rank_at_least(2);
  const int64_t size = call.node.integer("size", 0);
  require(size > 0 && size <= kWidest, "size must be from 1 to {}, not {}", kWidest, size);
  const double alpha = call.node.real("alpha", 1e-4F) / static_cast<double>(size);
  const double beta = call.node.real("beta", 0.75F);
  const double bias = call.node.real("bias", 1);
  const Lanes lanes = lanes_along(call.shape(), 1);
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    const Tensor wide = inputs[0]->cast(DType::Float64);
    const double* values = wide.values<double>().data();
    Tensor result(DType::Float64, wide.shape());
    const std::span<double> results = result.mutable_values<double>();
    for (int64_t i = 0; i < wide.size(); ++i) {
      const int64_t channel = i / lanes.inner % lanes.length;
      const int64_t last = std::min(size / 2, lanes.length - 1 - channel);
      double sum = 0;
      for (int64_t step = -std::min((size - 1) / 2, channel); step <= last; ++step)
        sum += values[i + step * lanes.inner] * values[i + step * lanes.inner];
      results[i] = values[i] / std::pow(bias + alpha * sum, beta);
    }
    return result;
  });
}

void soften_lane(double* lane, const Lanes& lanes, bool logarithmic) {
  const int64_t end = lanes.length * lanes.inner;
  double largest = lane[0];
  for (int64_t i = 0; i < end; i += lanes.inner) largest = std::max(largest, lane[i]);
  double sum = 0;
  for (int64_t i = 0; i < end; i += lanes.inner) {
    const double power = std::exp(lane[i] - largest);
    lane[i] = logarithmic ? lane[i] - largest : power;
    sum += power;
  }
  const double log_sum = std::log(sum);
  for (int64_t i = 0; i < end; i += lanes.inner) lane[i] = logarithmic ? lane[i] - log_sum : lane[i] / sum;
}

template <bool kLogarithmic>
Plan softmax(const Call& call) {
  call.expect_float();
  const Lanes lanes = lanes_along(call.shape(), call.axis(-1));
  return produce(call.type(), call.shape(), [lanes](Inputs inputs) {
    Tensor result = inputs[0]->cast(DType::Float64);
    double* values = result.mutable_values<double>().data();
    for (int64_t lane = 0; lane < lanes.count(); ++lane)
      soften_lane(values + lanes.start(lane), lanes, kLogarithmic);
    return result;
  });
}

}  // namespace

std::span<const Row> normalization_operators() {
  static const Row rows[] = {
      {{"BatchNormalization", 5, 5, 1, {"epsilon", "momentum", "training_mode"}}, batch_normalization},
      {{"GroupNormalization", 3, 3, 1, {"epsilon", "num_groups", "stash_type"}}, group_normalization},
      {{"InstanceNormalization", 3, 3, 1, {"epsilon"}}, instance_normalization},
      {{"LRN", 1, 1, 1, {"alpha", "beta", "bias", "size"}}, local_response_normalization},
      {{"LayerNormalization", 2, 3, 3, {"axis", "epsilon", "stash_type"}}, layer_normalization},
      {{"LogSoftmax", 1, 1, 1, {"axis"}}, softmax<true>},
      {{"LpNormalization", 1, 1, 1, {"axis", "p"}}, lp_normalization},
      {{"RMSNormalization", 2, 2, 1, {"axis", "epsilon", "stash_type"}}, rms_normalization},
      {{"Softmax", 1, 1, 1, {"axis"}}, softmax<false>},
  };
  return rows;
}

}  // namespace systile::host
