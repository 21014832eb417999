// The one form that the compiler gives attention. ONNX has no operator of this name.

#include <systile/base/parallel.h>

#include <algorithm>
#include <cmath>

#include "gemm.h"
#include "layout.h"

namespace systile::host {
namespace {

/// So many queries' scores are held at a time.
constexpr int64_t kBlockRows = 64;

/// Turns products into shares. `mask` is read in steps of `stride`.
void soften(std::span<float> row, float scale, const float* mask, int64_t stride) {
  float largest = -HUGE_VALF;
  for (int64_t i = 0; i < std::ssize(row); ++i) {
    row[i] = row[i] * scale + mask[i * stride];
    largest = std::max(largest, row[i]);
  }
  if (largest == -HUGE_VALF) largest = 0;
  double sum = 0;
  for (float& score : row) {
    score = std::exp(score - largest);
    sum += score;
  }
  const float factor = sum == 0 ? 0 : static_cast<float>(1 / sum);
  for (float& share : row) share *= factor;
}

Tensor attend(const Tensor& queries, const Tensor& keys, const Tensor& values, const Tensor& mask,
              float scale) {
  const int64_t batch = queries.shape()[0];
  const int64_t heads = queries.shape()[1];
  const int64_t rows = queries.shape()[2];
  const int64_t depth = queries.shape()[3];
  const int64_t length = keys.shape()[2];
  const int64_t width = values.shape()[3];
  const int64_t sharers = heads / keys.shape()[1];
  const Tensor columns = transpose(keys, Integers{0, 1, 3, 2});
  Integers strides = strides_of(mask.shape());
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] *= mask.shape()[axis] == 1 ? 0 : 1;

  Tensor result(DType::Float32, {batch, heads, rows, width});
  float* results = result.mutable_values<float>().data();
  const int64_t blocks = divide_up(rows, kBlockRows);
  parallel_for(batch * heads * blocks, [&](int64_t task) {
    const int64_t head = task / blocks;
    const int64_t first = task % blocks * kBlockRows;
    const int64_t count = std::min(kBlockRows, rows - first);
    std::vector<float> scores(count * length);
    multiply_add({count, length, depth}, {&queries.values<float>()[(head * rows + first) * depth], depth},
                 {&columns.values<float>()[head / sharers * depth * length], length},
                 {scores.data(), length});
    const float* masks = &mask.values<float>()[head / heads * strides[0] + head % heads * strides[1]];
    for (int64_t row = 0; row < count; ++row)
      soften(std::span(scores).subspan(row * length, length), scale, masks + (first + row) * strides[2],
             strides[3]);
    multiply_add({count, width, length}, {scores.data(), length},
                 {&values.values<float>()[head / sharers * length * width], width},
                 {results + (head * rows + first) * width, width});
  });
  return result;
}

Plan scaled_attention(const Call& call) {
  call.expect_type(0, {DType::Float32});
  call.expect_same_types();
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    require(!call.has(i) || (call.rank(i) == 4 && element_count(call.shape(i)) > 0),
            "its inputs must have 4 dimensions, none of them 0");
  }
  const Shape& queries = call.shape(0);
  const int64_t groups = call.shape(1)[1];
  const int64_t length = call.shape(1)[2];
  const int64_t width = call.shape(2)[3];
  require(queries[1] % groups == 0, "its {} query heads are no multiple of its {} others", queries[1],
          groups);
  call.expect_shape(1, "keys", {queries[0], groups, length, queries[3]});
  call.expect_shape(2, "values", {queries[0], groups, length, width});
  if (call.has(3)) call.expect_broadcast_to(3, "mask", {queries[0], queries[1], queries[2], length});
  const float scale = call.node.real("scale", 1);
  require(scale > 0 && std::isfinite(scale), "its scale must be positive and finite, not {}", scale);
  return produce(DType::Float32, {queries[0], queries[1], queries[2], width}, [=](Inputs inputs) {
    const Tensor* mask = optional_input(inputs, 3);
    return attend(*inputs[0], *inputs[1], *inputs[2],
                  mask != nullptr ? *mask : Tensor(DType::Float32, {1, 1, 1, 1}), scale);
  });
}

}  // namespace

std::span<const Row> attention_operators() {
  static const Row rows[] = {
      {{"ScaledAttention", 3, 4, 1, {"scale"}}, scaled_attention},
  };
  return rows;
}

}  // namespace systile::host
