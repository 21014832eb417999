#pragma once

#include <systile/kernels/descriptors.h>
#include <systile/kernels/kernel.h>

namespace systile {

struct ConvolutionInfo {
  int64_t stride_y = 1;
  int64_t stride_x = 1;
  int64_t dilation_y = 1;
  int64_t dilation_x = 1;
  BorderSize padding{};
  int64_t groups = 1;
  Activation activation{};
};

/// A convolution of an NHWC input with constant weights [output channels, height, width, channels a group].
/// Channels are contiguous in the input and the output. The types and the bias are as for MatMulKernel.
///
/// A depthwise convolution runs in the vector engine, which reads only m0 and n0 of the descriptor, unless
/// its output is int32 or its weights, less their zero points, leave the element's range.
class DirectConvKernel final : public Kernel {
 public:
  /// Constants count as zeros, so `configure` may still refuse values whose sum could overflow.
  static Status validate(const Architecture& architecture, const TensorInfo& input, const TensorInfo& weights,
                         const TensorInfo* bias, const TensorInfo& output,
                         const ConvolutionInfo& convolution = {},
                         const DirectConvComputeKernelInfo& info = {});
  /// Throws Error with the reason that `validate` gives.
  void configure(const QueueTensor& input, const QueueTensor& weights, const QueueTensor* bias,
                 QueueTensor& output, const ConvolutionInfo& convolution = {},
                 const DirectConvComputeKernelInfo& info = {});

  DirectConvComputeKernelInfo descriptor() const { return *setup().tiling; }
  BorderSize border_size() const override { return convolution_.padding; }
  std::string config_id() const override;

 private:
  void build(const Window& window, const kernels::Builder& builder) const override;
  /// One image, and output channels that are whole groups or lie within one.
  kernels::Operation operation(const Window& window, int64_t image, Interval channels) const;

  ConvolutionInfo convolution_;
  Shape weight_shape_;
  /// Less their zero points.
  std::vector<int16_t> weights_;
  kernels::Epilogue epilogue_;
  bool in_vector_engine_ = false;
};

}  // namespace systile
