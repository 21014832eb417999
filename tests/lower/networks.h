#pragma once

// Small models, and what they compute once lowered, beside what the float interpreter says.

#include <gmock/gmock.h>
#include <systile/compiler/lower.h>

#include "support/architectures.h"
#include "support/onnx_builder.h"

namespace systile::test {

/// A model with seeded inputs and weights.
class Net : public OnnxBuilder {
 public:
  using Name = std::string;

  Net() : OnnxBuilder(21) {}

  Name in(const Shape& shape, float low = -1, float high = 1) {
    return in(random_tensor(shape, ++seed_, low, high));
  }
  Name in(const Tensor& values);
  /// A value that the accelerator computes, so that what reads it finds it there.
  Name chip(const Shape& shape, float reach = 1) { return node("Neg", {in(shape, -reach, reach)}); }
  Name weights(const Shape& shape, float low = -1, float high = 1) {
    return constant(random_tensor(shape, ++seed_, low, high));
  }
  Tensor bytes_of(const Shape& shape, DType type);
  /// Weights behind a DequantizeLinear, with a scale for each index of `axis`.
  Name given_weights(const Shape& shape, int64_t axis, DType type = DType::Int8, float zero_point = 0);

  /// With a bias.
  Name conv(const Name& x, const Shape& filters, const Attributes& attributes = {});
  Name reshape(const Name& x, const Ints& shape) { return node("Reshape", {x, integers(shape)}); }
  Name transpose(const Name& x, const Ints& order) { return node("Transpose", {x}, {{"perm", order}}); }
  Name concat(const Names& parts, int64_t axis) { return node("Concat", parts, {{"axis", axis}}); }
  Name slice(const Name& x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
  Name resize(const Name& x, const Ints& sizes, const Attributes& attributes);

  Graph simplified() const;
  const Sample& sample() const { return sample_; }

 private:
  uint32_t seed_ = 0;
  Sample sample_;
};

/// Calibrates on the sample, if the graph needs it.
Network lower_for(const Graph& graph, const Sample& sample, const Architecture& architecture,
                  const LowerOptions& options = {});
std::vector<Tensor> run_on_ref(const Network& network, const Architecture& architecture,
                               const Sample& sample);

/// Signal to noise, in decibels.
double decibels(const Tensor& got, const Tensor& expected);
double largest_error(const Tensor& got, const Tensor& expected);

/// "Conv MaxPool"
std::string layers_of(const Network& network);
std::string host_ops_of(const Network& network);
/// All that decides the network's cycles, as text.
std::string structure_of(const Network& network);

inline std::vector<Architecture> both_formats() { return {int8_square(), int16_square()}; }

}  // namespace systile::test
