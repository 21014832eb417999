// Normalisations and softmax. Their statistics are taken in double.

#include <systile/base/parallel.h>
#include <systile/base/vectorized.h>

#include <algorithm>
#include <cmath>

#include "arithmetic.h"
#include "functions.h"
#include "layout.h"
#include "rows.h"

namespace systile::host {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;
/// Of one element, for parallel_stretches.
constexpr int64_t kElementCost = 8;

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

/// Returns the mean and the inverse deviation.
template <typename T>
std::pair<double, double> standardize_row(std::span<const T> from, T* __restrict to, double epsilon) {
  const auto length = static_cast<double>(from.size());
  const double mean = sum_of(from) / length;
  const double squares = sum_of(from, [mean](double value) { return (value - mean) * (value - mean); });
  const double factor = 1 / std::sqrt(squares / length + epsilon);
  for (size_t i = 0; i < from.size(); ++i) to[i] = static_cast<T>((from[i] - mean) * factor);
  return {mean, factor};
}

/// Gives zero mean and unit variance to each block of the axes from `axis` on.
Standardized standardize(const Tensor& input, int64_t axis, double epsilon) {
  const int64_t blocks = product(input.shape(), 0, axis);
  const int64_t length = product(input.shape(), axis, std::ssize(input.shape()));
  const Tensor reals = input.cast(working_type(input.type()));
  Standardized result{
      Tensor::unfilled(reals.type(), reals.shape()), {DType::Float64, {blocks}}, {DType::Float64, {blocks}}};
  double* means = result.means.mutable_values<double>().data();
  double* factors = result.inverse_deviations.mutable_values<double>().data();
  const auto run = [&]<typename T>(T) {
    T* to = result.values.mutable_values<T>().data();
    parallel_stretches(blocks, kElementCost * length, [&](int64_t block, int64_t end) {
      for (; block < end; ++block) {
        const std::span<const T> from = reals.values<T>().subspan(block * length, length);
        std::tie(means[block], factors[block]) =
            vectorized([&] { return standardize_row(from, to + block * length, epsilon); });
      }
    });
  };
  reals.type() == DType::Float32 ? run(float{}) : run(double{});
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

/// Some neighbouring lanes, or lanes that follow each other if `inner` is 1.
template <typename T, bool kLogarithmic>
struct Softening {
  const T* from;
  T* to;
  int64_t count;
  int64_t length;
  int64_t inner;

  void along_rows() const {
    std::vector<T> largest(count);
    for (int64_t row = 0; row < count; ++row) {
      const T shift = largest[row] = largest_of(std::span(from + row * length, length));
      for (int64_t i = row * length; i < (row + 1) * length; ++i) to[i] = from[i] - shift;
    }
    apply_exp(std::span(to, count * length));
    for (int64_t row = 0; row < count; ++row) {
      const T total = total_of(sum_of(std::span<const T>(to + row * length, length)));
      for (int64_t i = row * length; i < (row + 1) * length; ++i) to[i] = result(i, largest[row], total);
    }
  }

  void across_rows() const {
    std::vector<T> largest(from, from + count);
    for (int64_t at = 0; at < length * inner; at += inner) {
      for (int64_t i = 0; i < count; ++i) largest[i] = std::max(largest[i], from[at + i]);
    }
    std::vector<double> sums(count);
    for (int64_t at = 0; at < length * inner; at += inner) {
      for (int64_t i = 0; i < count; ++i) to[at + i] = from[at + i] - largest[i];
      apply_exp(std::span(to + at, count));
      for (int64_t i = 0; i < count; ++i) sums[i] += to[at + i];
    }
    std::vector<T> totals(count);
    for (int64_t i = 0; i < count; ++i) totals[i] = total_of(sums[i]);
    for (int64_t at = 0; at < length * inner; at += inner) {
      for (int64_t i = 0; i < count; ++i) to[at + i] = result(at + i, largest[i], totals[i]);
    }
  }

  static T total_of(double sum) { return static_cast<T>(kLogarithmic ? std::log(sum) : sum); }
  T result(int64_t at, T largest, T total) const {
    return kLogarithmic ? from[at] - largest - total : to[at] / total;
  }
};

template <typename T, bool kLogarithmic>
Tensor soften(const Tensor& input, const Lanes& lanes) {
  // As many as stay in the cache from one pass to the next.
  const int64_t at_once = std::max<int64_t>(4096 / lanes.length, lanes.inner > 1 ? 64 : 1);
  Tensor result = Tensor::unfilled(input.type(), input.shape());
  T* to = result.mutable_values<T>().data();
  parallel_stretches(lanes.count(), kElementCost * lanes.length, [&](int64_t lane, int64_t end) {
    while (lane < end) {
      const int64_t neighbours = lanes.inner > 1 ? lanes.inner - lane % lanes.inner : at_once;
      const int64_t start = lanes.start(lane);
      const Softening<T, kLogarithmic> some{input.values<T>().data() + start, to + start,
                                            std::min({at_once, neighbours, end - lane}), lanes.length,
                                            lanes.inner};
      vectorized([some] { some.inner > 1 ? some.across_rows() : some.along_rows(); });
      lane += some.count;
    }
  });
  return result;
}

template <bool kLogarithmic>
Plan softmax(const Call& call) {
  call.expect_float();
  const Lanes lanes = lanes_along(call.shape(), call.axis(-1));
  return produce(call.type(), call.shape(), [lanes](Inputs inputs) {
    // A classifier's scores are few, and in double they round to the same floats on every processor.
    if (inputs[0]->type() == DType::Float64 || inputs[0]->shape().size() <= 2)
      return soften<double, kLogarithmic>(inputs[0]->cast(DType::Float64), lanes);
    return soften<float, kLogarithmic>(inputs[0]->cast(DType::Float32), lanes);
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
