#include "gemm.h"

// Eigen would size its blocks, and so order its sums, by the processor's caches, and share work out itself.
#define EIGEN_NO_CPUID
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

namespace systile::host {

void multiply_add(ProductSize size, MatrixView<const float> left, MatrixView<const float> right,
                  MatrixView<float> sum) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  using Factor = Eigen::Map<const Matrix, Eigen::Unaligned, Stride>;
  Eigen::Map<Matrix, Eigen::Unaligned, Stride> sums(sum.data, size.rows, size.columns,
                                                    Stride(sum.row_stride));
  sums.noalias() += Factor(left.data, size.rows, size.depth, Stride(left.row_stride)) *
                    Factor(right.data, size.depth, size.columns, Stride(right.row_stride));
}

}  // namespace systile::host
