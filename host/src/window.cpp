#include <systile/host/window.h>

#include <algorithm>

#include "layout.h"

namespace systile::host {
namespace {

/// An attribute with `count` entries. Their upper limit keeps every product of two within 64 bits.
Integers bounded_list(const Node& node, const std::string& key, size_t count, int64_t least) {
  Integers values = node.integers(key, Integers(count, least));
  require(values.size() == count, "{} is {}, but must have {} entries", key, list_text(values), count);
  for (const int64_t value : values) {
    if (value < least || value > kMaxElements) {
      fail("{} is {}, but each entry must be from {} to {}", key, list_text(values), least, kMaxElements);
    }
  }
  return values;
}

Shape spatial_extents(const Shape& input) {
  element_count(input);
  require(input.size() == 3 || input.size() == 4,
          "its input has shape {}, but only 1-D (NCW) and 2-D (NCHW) windows are supported",
          to_string(input));
  Shape extents(input.begin() + 2, input.end());
  require(element_count(extents) > 0, "its input of shape {} has no pixels", to_string(input));
  return extents;
}

struct Padding {
  bool is_same;
  bool larger_at_end;

  void split(WindowAxis& axis, int64_t total) const {
    total = std::max<int64_t>(total, 0);
    axis.pad_begin = larger_at_end ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
  }
};

Padding read_auto_pad(const Node& node) {
  const std::string mode = Call{node, {}}.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Integers pads = node.integers("pads");
  require(mode == "NOTSET" || std::count(pads.begin(), pads.end(), 0) == std::ssize(pads),
          "it has both auto_pad {} and pads {}; keep one of them", mode, list_text(pads));
  return {mode.starts_with("SAME"), mode == "SAME_UPPER"};
}

/// The axes as the attributes give them, without their outputs.
std::vector<WindowAxis> read_axes(const Node& node, const Shape& extents, const Shape& kernel) {
  const size_t count = extents.size();
  const Integers strides = bounded_list(node, "strides", count, 1);
  const Integers dilations = bounded_list(node, "dilations", count, 1);
  const Integers pads = bounded_list(node, "pads", 2 * count, 0);
  std::vector<WindowAxis> axes(count);
  for (size_t i = 0; i < count; ++i) {
    axes[i] = {extents[i], 0, kernel[i], strides[i], dilations[i], pads[i], pads[count + i]};
    require(axes[i].extent() <= kMaxElements, "its dilated kernel spans {}; the limit is {}",
            axes[i].extent(), kMaxElements);
  }
  return axes;
}

void slide(WindowAxis& axis, Padding padding, bool ceil_mode) {
  if (padding.is_same) {
    axis.output = divide_up(axis.input, axis.stride);
    padding.split(axis, (axis.output - 1) * axis.stride + axis.extent() - axis.input);
    return;
  }
  const int64_t padded = axis.pad_begin + axis.input + axis.pad_end;
  const int64_t room = padded - axis.extent() + (ceil_mode ? axis.stride - 1 : 0);
  require(room >= 0, "its kernel spans {}, but the padded input only {}", axis.extent(), padded);
  axis.output = room / axis.stride + 1;
  // With ceil_mode, a last window that would start after the input is dropped.
  if (ceil_mode && (axis.output - 1) * axis.stride >= axis.pad_begin + axis.input) --axis.output;
}

void spread(const Node& node, std::vector<WindowAxis>& axes, Padding padding) {
  const Integers extras = bounded_list(node, "output_padding", axes.size(), 0);
  const Integers outputs = bounded_list(node, "output_shape", axes.size(), 1);
  const bool has_outputs = node.attributes.contains("output_shape");
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    require(extras[i] < std::max(axis.stride, axis.dilation),
            "output_padding {} must be less than the stride or the dilation", extras[i]);
    const int64_t covered = (axis.input - 1) * axis.stride + axis.extent();
    if (has_outputs || padding.is_same) {
      axis.output = has_outputs ? outputs[i] : axis.input * axis.stride;
      padding.split(axis, covered + extras[i] - axis.output);
    } else {
      axis.output = covered + extras[i] - axis.pad_begin - axis.pad_end;
      require(axis.output > 0, "its pads leave no output");
    }
    axis.pad_end = covered - axis.pad_begin - axis.output;
  }
}

Window as_window(const std::vector<WindowAxis>& axes) {
  const Window window{axes.size() == 2 ? axes.front() : WindowAxis{}, axes.back()};
  element_count({window.height.output, window.width.output});
  return window;
}

}  // namespace

Window conv_window(const Node& node, const Shape& input, const Shape& weights) {
  Window window;
  naming_node(node, [&] {
    const Shape extents = spatial_extents(input);
    require(weights.size() == input.size() && element_count(weights) > 0,
            "weights of shape {} do not suit an input of shape {}", to_string(weights), to_string(input));
    const Shape kernel(weights.begin() + 2, weights.end());
    const Integers stated = node.integers("kernel_shape", kernel);
    require(stated == kernel, "kernel_shape is {}, but the weights have shape {}", list_text(stated),
            to_string(weights));
    std::vector<WindowAxis> axes = read_axes(node, extents, kernel);
    const Padding padding = read_auto_pad(node);
    if (node.op == "ConvTranspose") {
      spread(node, axes, padding);
    } else {
      for (WindowAxis& axis : axes) slide(axis, padding, false);
    }
    window = as_window(axes);
  });
  return window;
}

Window pool_window(const Node& node, const Shape& input) {
  Window window;
  naming_node(node, [&] {
    const Shape extents = spatial_extents(input);
    const bool is_global = node.op.starts_with("Global");
    require(is_global || node.attributes.contains("kernel_shape"), "the attribute 'kernel_shape' is missing");
    const Shape kernel = is_global ? extents : bounded_list(node, "kernel_shape", extents.size(), 1);
    std::vector<WindowAxis> axes = read_axes(node, extents, kernel);
    const Padding padding = read_auto_pad(node);
    for (WindowAxis& axis : axes) {
      slide(axis, padding, Call{node, {}}.flag("ceil_mode"));
      // ONNX would centre such windows with negative pads, and TensorFlow would not.
      require(!padding.is_same || (axis.output - 1) * axis.stride + axis.extent() + 1 >= axis.input,
              "auto_pad is ambiguous with a kernel of {} and a stride of {}; give explicit pads", axis.kernel,
              axis.stride);
      require(std::max(axis.pad_begin, axis.pad_end) < axis.extent(),
              "its pads must be smaller than its kernel");
    }
    window = as_window(axes);
  });
  return window;
}

}  // namespace systile::host
