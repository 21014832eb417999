#pragma once

#include <systile/host/node.h>

namespace systile::host {

/// How a kernel slides along one spatial axis, with auto_pad, ceil_mode and output_shape resolved.
///
/// Conv and pools: tap t of output o reads input o * stride + t * dilation - pad_begin. With ceil_mode the
/// last window may reach beyond pad_end; count_include_pad does not count those taps.
///
/// ConvTranspose: tap t of input i adds to output i * stride + t * dilation - pad_begin, and
/// output = (input - 1) * stride + extent() - pad_begin - pad_end. So output_padding is part of pad_end,
/// which it can make negative.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  /// From the first tap to the last, inclusive.
  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  bool operator==(const WindowAxis&) const = default;
};

/// A 1-D operator has height 1.
struct Window {
  WindowAxis height;
  WindowAxis width;
};

/// The window of a Conv, ConvInteger or ConvTranspose node, given the shapes of its first two inputs.
/// Throws Error, naming the node.
Window conv_window(const Node& node, const Shape& input, const Shape& weights);

/// The window of a MaxPool, AveragePool, GlobalMaxPool or GlobalAveragePool node. Throws Error, naming it.
Window pool_window(const Node& node, const Shape& input);

}  // namespace systile::host
