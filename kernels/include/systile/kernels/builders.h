#pragma once

// Copies, matrix products and floors of strided tensors of any rank, spelt as operations.

#include <systile/base/quantization.h>
#include <systile/isa/architecture.h>
#include <systile/kernels/operations.h>
#include <systile/kernels/tensor_view.h>

#include <vector>

namespace systile::kernels {

/// Gives the builders new buffers, by the index that views use.
class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual int32_t temporary(int64_t elements) = 0;
  /// One that is wide if that buffer is.
  virtual int32_t temporary_like(int32_t /*buffer*/, int64_t elements) { return temporary(elements); }
  virtual int32_t constant(std::vector<int16_t> elements) = 0;
};

/// Where the builders append. It borrows all three.
struct Builder {
  const Architecture& architecture;
  Allocator& allocator;
  std::vector<Operation>& operations;
};

/// An input and an output that one VectorOp can walk together.
struct ViewPair {
  ImageView input;
  ImageView output;
};

/// Covers two tensors of one shape with as few pairs of images as it can, for work that treats all elements
/// alike. Each value is `width` elements, and no image splits one. Long runs are folded into pixels of
/// `lanes` channels.
std::vector<ViewPair> elementwise_views(const TensorView& source, const TensorView& destination,
                                        int64_t lanes, int64_t width = 1);

/// For two tensors of one shape, where each value is `width` elements. Any permutation and any strides will
/// do, but a negative stride costs an operation for each step.
void append_copy(const Builder& builder, const TensorView& source, const TensorView& destination,
                 int64_t width = 1);

/// One factor of a product. Its axes are the batch's and then its own two, so a transposed operand only swaps
/// the last two, and a broadcast one has strides of 0.
struct MatMulOperand {
  TensorView view;
  int32_t zero = 0;
  /// If set, the operand is constant, and the view indexes these values instead of a buffer. Less `zero`,
  /// those of a right-hand side may span twice the element's range.
  ConstantWeights constant;
};

/// output[b, i, j] = epilogue(the sum over p of (lhs[b, i, p] - its zero) * (rhs[b, p, j] - its zero)),
/// for i < m, j < n and p < k. The epilogue's channel is j.
struct MatMul {
  MatMulOperand lhs;
  MatMulOperand rhs;
  TensorView output;
  Epilogue epilogue;

  Shape batch() const { return {output.shape.begin(), output.shape.end() - 2}; }
  int64_t m() const { return output.shape.end()[-2]; }
  int64_t n() const { return output.shape.back(); }
  int64_t k() const { return lhs.view.shape.back(); }
};

void append_matmul(const Builder& builder, const MatMul& product);

/// For an operation whose views have just been given their planes. It scales up whole weights that would
/// lose the 256ths, and leaves out the planes that the operation cannot use.
void fit_to_planes(Operation& operation, const Architecture& architecture);

/// Floors float32 or float16 values bit for bit. The destination may be the source.
void append_float_floor(const Builder& builder, const TensorView& source, const TensorView& destination,
                        FloatFloor type);

/// Floors quantised values, and quantises the integers as the destination is, which may be the source. Both
/// types are signed, and no wider than the element.
///
/// It floors the float32 value that dequantising gives. In int16, where no single bias reproduces float32's
/// rounding at every level, it floors the exact product instead; and where both ranges reach past 32,767, so
/// that their steps are about 1 or more, the result is within one step.
void append_quantized_floor(const Builder& builder, const TensorView& source, const Quantization& from,
                            const TensorView& destination, const Quantization& to);

}  // namespace systile::kernels
