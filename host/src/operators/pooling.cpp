// Pools with a window. The global ones are reductions.

#include <cmath>
#include <limits>

#include "sliding.h"

namespace systile::host {
namespace {

/// The part of one window that is inside the input, along one axis.
struct Reach {
  int64_t first;
  int64_t count;
  /// Its taps on the input or its pads, without those that ceil_mode lets hang further.
  int64_t padded_count;
};

std::vector<Reach> reaches(const WindowAxis& axis) {
  std::vector<Reach> result(axis.output);
  for (int64_t output = 0; output < axis.output; ++output) {
    const int64_t start = output * axis.stride - axis.pad_begin;
    const Interval taps = steps_inside(start, axis.dilation, axis.kernel, axis.input);
    const Interval padded = steps_inside(start, axis.dilation, axis.kernel, axis.input + axis.pad_end);
    result[output] = {start + taps.begin * axis.dilation, taps.size(), padded.end};
  }
  return result;
}

/// One output's window on one plane of the input.
struct Patch {
  const Window& window;
  int64_t plane;
  Reach rows;
  Reach columns;

  /// Calls `visit` with the index in the whole input of each element.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (int64_t i = 0; i < rows.count; ++i) {
      const int64_t row = plane * window.height.input + rows.first + i * window.height.dilation;
      const int64_t first = row * window.width.input + columns.first;
      for (int64_t j = 0; j < columns.count; ++j) visit(first + j * window.width.dilation);
    }
  }
};

/// A tensor of `summary` of each patch.
template <typename T, typename Summary>
Tensor summarize(const Window& window, DType type, const Shape& shape, Summary summary) {
  Tensor result(type, shape);
  T* next = result.mutable_values<T>().data();
  const std::vector<Reach> all_rows = reaches(window.height);
  const std::vector<Reach> all_columns = reaches(window.width);
  for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane) {
    for (const Reach& rows : all_rows) {
      for (const Reach& columns : all_columns) *next++ = summary(Patch{window, plane, rows, columns});
    }
  }
  return result;
}

/// A dilated window can miss the input altogether.
constexpr int64_t kNowhere = -1;

int64_t find_largest(const double* values, const Patch& patch) {
  int64_t best = kNowhere;
  patch.for_each([&](int64_t index) {
    if (best == kNowhere || values[index] > values[best] || std::isnan(values[index])) best = index;
  });
  return best;
}

int64_t column_major(int64_t index, const Window& window) {
  if (index == kNowhere) return index;
  const int64_t pixel = index % (window.height.input * window.width.input);
  return index - pixel + pixel % window.width.input * window.height.input + pixel / window.width.input;
}

Plan max_pool(const Call& call) {
  call.expect_type(0, {DType::Float32, DType::Float16, DType::Float64, DType::Int8, DType::UInt8});
  const Window window = pool_window(call.node, call.shape());
  const Shape shape = windowed_shape(call.shape(), call.shape()[1], window);
  const bool by_columns = call.flag("storage_order");
  const bool wants_indices = call.node.outputs.size() > 1;
  return {{{call.type(), shape}, {DType::Int64, shape}}, [=](Inputs inputs) {
            const Tensor input = inputs[0]->cast(DType::Float64);
            const double* values = input.values<double>().data();
            const auto largest = [&](const Patch& patch) {
              const int64_t index = find_largest(values, patch);
              return index == kNowhere ? std::numeric_limits<float>::lowest() : values[index];
            };
            const auto place = [&](const Patch& patch) {
              const int64_t index = find_largest(values, patch);
              return by_columns ? column_major(index, window) : index;
            };
            std::vector<Tensor> results{summarize<double>(window, DType::Float64, shape, largest)};
            if (wants_indices) results.push_back(summarize<int64_t>(window, DType::Int64, shape, place));
            return results;
          }};
}

Plan average_pool(const Call& call) {
  call.expect_float();
  const Window window = pool_window(call.node, call.shape());
  const Shape shape = windowed_shape(call.shape(), call.shape()[1], window);
  const bool counts_pads = call.flag("count_include_pad");
  return produce(call.type(), shape, [=](Inputs inputs) {
    const Tensor input = inputs[0]->cast(DType::Float64);
    const double* values = input.values<double>().data();
    return summarize<double>(window, DType::Float64, shape, [&](const Patch& patch) {
      double sum = 0;
      patch.for_each([&](int64_t index) { sum += values[index]; });
      const int64_t count = counts_pads ? patch.rows.padded_count * patch.columns.padded_count
                                        : patch.rows.count * patch.columns.count;
      return sum / static_cast<double>(std::max<int64_t>(count, 1));
    });
  });
}

}  // namespace

std::span<const Row> pooling_operators() {
  static const Row rows[] = {
      {{"AveragePool",
        1,
        1,
        1,
        {"auto_pad", "ceil_mode", "count_include_pad", "dilations", "kernel_shape", "pads", "strides"}},
       average_pool},
      {{"MaxPool",
        1,
        1,
        2,
        {"auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "storage_order", "strides"}},
       max_pool},
  };
  return rows;
}

}  // namespace systile::host
