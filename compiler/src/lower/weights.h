#pragma once

// Constant weights as integers, with a scale for each output channel.

#include "ir/module.h"

namespace systile::ir {

/// Float weights in the order [output channel][input channel within the group][tap].
struct Filters {
  Tensor values;
  int64_t groups = 1;
  /// The model's own scales, which repeat over the output channels, or none.
  std::vector<float> given_scales = {};
  /// One entry may serve all output channels.
  std::vector<double> biases{0};
  /// The mean of each input channel, or none. The bias then cancels the mean error of rounding the weights.
  std::vector<float> input_means = {};
  /// Its weight must then be exact, even at the cost of a bit of the others.
  bool has_wide_residual = false;
  /// Whether weights that have four bits in blocks are rounded to what the array can unpack.
  bool may_pack = false;
};

struct QuantizedFilters {
  /// In the order [output channel][tap][input channel within the group].
  std::vector<int16_t> values;
  kernels::Epilogue epilogue;
  std::vector<int32_t> residual_weights;
};

/// `residual_step` is what one level of the residual adds to the result, or 0 if there is none.
QuantizedFilters quantize_filters(const Filters& filters, const Architecture& architecture, double input_step,
                                  const Requantizer& requantizer, double residual_step = 0);

/// The scales that the model gives the weights, if they have one in all or one for each index of `axis`.
std::vector<float> given_scales(const Value& weights, int64_t axis);

/// The contents of a constant, or a single 0 for "".
std::vector<double> biases_of(const Graph& graph, const std::string& name);

}  // namespace systile::ir
