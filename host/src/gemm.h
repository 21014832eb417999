#pragma once

#include <systile/isa/tensor.h>

namespace systile::host {

/// Part of a row-major matrix.
template <typename T>
struct MatrixView {
  T* data;
  int64_t row_stride;
};

struct ProductSize {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// sum += left * right, on this thread. The order of the additions depends on `size` alone.
void multiply_add(ProductSize size, MatrixView<const float> left, MatrixView<const float> right,
                  MatrixView<float> sum);

/// The same for the types that are too rare to be worth Eigen's compile time.
template <typename T>
void multiply_add(ProductSize size, MatrixView<const T> left, MatrixView<const T> right, MatrixView<T> sum) {
  for (int64_t row = 0; row < size.rows; ++row) {
    T* sums = sum.data + row * sum.row_stride;
    for (int64_t step = 0; step < size.depth; ++step) {
      const T factor = left.data[row * left.row_stride + step];
      const T* terms = right.data + step * right.row_stride;
      for (int64_t column = 0; column < size.columns; ++column) sums[column] += factor * terms[column];
    }
  }
}

/// Calls `visit` with a value of the C++ type that sums products of a working type. Integers are unsigned,
/// so that they wrap.
template <typename Visit>
void with_sum_type(DType working, Visit visit) {
  if (working == DType::Float32) return visit(float{});
  if (working == DType::Float64) return visit(double{});
  visit(uint64_t{});
}

}  // namespace systile::host
