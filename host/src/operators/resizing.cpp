// Resize, one axis at a time. Coordinates are computed in float32, as in ONNX Runtime: which pixel is the
// nearest can hang on their last bit.

#include <systile/host/resize.h>

#include <algorithm>
#include <cmath>

#include "layout.h"

namespace systile::host {
namespace {

using Taps = std::vector<ResizeTap>;

struct Resizing {
  Shape input;
  Shape output;
  std::vector<float> scales;
  std::string coordinates;
  std::string rounding;
  std::string mode;
  bool antialias = false;
  bool exclude_outside = false;
  double cubic_coefficient = 0;

  bool blends() const { return mode != "nearest"; }
};

void set_extent(Resizing& resizing, int64_t axis, float scale, double extent) {
  require(scale > 0 && extent <= kMaxElements, "a scale of {} is out of range for axis {}", scale, axis);
  resizing.scales[axis] = scale;
  resizing.output[axis] = static_cast<int64_t>(extent);
}

void apply_scales(const Call& call, const Integers& axes, Resizing& resizing) {
  call.expect_type(2, {DType::Float32});
  call.expect_shape(2, "scales", {std::ssize(axes)});
  const auto scales = call.constant(2, "scales").values<float>();
  for (size_t i = 0; i < axes.size(); ++i) {
    if (scales[i] == 1) continue;
    set_extent(resizing, axes[i], scales[i],
               std::floor(static_cast<float>(resizing.input[axes[i]]) * scales[i]));
  }
}

void apply_sizes(const Call& call, const Integers& axes, Resizing& resizing) {
  call.expect_shape(3, "sizes", {std::ssize(axes)});
  const Integers sizes = call.constant_integers(3, "sizes");
  std::vector<float> scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t extent = resizing.input[axes[i]];
    require(sizes[i] > 0 && extent > 0, "cannot resize axis {} from {} to {}", axes[i], extent, sizes[i]);
    scales.push_back(static_cast<float>(sizes[i]) / static_cast<float>(extent));
    set_extent(resizing, axes[i], scales[i], static_cast<double>(sizes[i]));
  }
  const std::string policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch") return;
  const auto [least, most] = std::minmax_element(scales.begin(), scales.end());
  const float scale = policy == "not_larger" ? *least : *most;
  for (const int64_t axis : axes) {
    set_extent(resizing, axis, scale, std::round(static_cast<float>(resizing.input[axis]) * scale));
  }
}

// roi and extrapolation_value matter only to tf_crop_and_resize, which is refused here.
Resizing measure(const Call& call) {
  Resizing resizing{call.shape(),
                    call.shape(),
                    std::vector<float>(call.rank(), 1),
                    call.choice("coordinate_transformation_mode",
                                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                 "asymmetric", "tf_half_pixel_for_nn"}),
                    call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                    call.choice("mode", {"nearest", "linear", "cubic"}),
                    call.flag("antialias"),
                    call.flag("exclude_outside"),
                    call.node.real("cubic_coeff_a", -0.75F)};
  const auto given = [&](size_t index) { return call.has(index) && element_count(call.shape(index)) > 0; };
  require(given(2) != given(3), "it needs either scales or sizes, and not both");
  const Integers axes = resolve_axes(call.node.integers("axes", first_integers(call.rank())), call.rank());
  (given(2) ? apply_scales : apply_sizes)(call, axes, resizing);
  element_count(resizing.output);
  return resizing;
}

float source_coordinate(const Resizing& resizing, int64_t axis, int64_t index) {
  const std::string& mode = resizing.coordinates;
  const auto x = static_cast<float>(index);
  const auto input = static_cast<float>(resizing.input[axis]);
  const auto output = static_cast<float>(resizing.output[axis]);
  const float scale = resizing.scales[axis];
  if (mode == "asymmetric") return x / scale;
  if (mode == "align_corners") return output == 1 ? 0 : x * (input - 1) / (output - 1);
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5F) / scale;
  if (mode == "pytorch_half_pixel" && output == 1) return 0;
  if (mode != "half_pixel_symmetric") return (x + 0.5F) / scale - 0.5F;
  const float offset = input / 2 * (1 - output / (scale * input));
  return static_cast<float>(offset + (x + 0.5) / scale - 0.5);
}

double nearest(const std::string& rounding, double coordinate) {
  if (rounding == "floor") return std::floor(coordinate);
  if (rounding == "ceil") return std::ceil(coordinate);
  return rounding == "round_prefer_ceil" ? std::floor(coordinate + 0.5) : std::ceil(coordinate - 0.5);
}

/// A triangle, or Keys's cubic.
double filter(const Resizing& resizing, double distance) {
  if (resizing.mode == "linear") return std::max(1 - distance, 0.0);
  const double a = resizing.cubic_coefficient;
  if (distance < 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

/// The filter around `centre`, which antialias widens when shrinking. Beyond the ends, the ends repeat.
Taps blending_taps(const Resizing& resizing, int64_t axis, double centre) {
  const int64_t last = resizing.input[axis] - 1;
  const double width = resizing.antialias ? std::max(1.0, 1.0 / resizing.scales[axis]) : 1;
  const double radius = resizing.mode == "linear" ? width : 2 * width;
  Taps taps;
  double total = 0;
  for (auto index = static_cast<int64_t>(std::ceil(centre - radius)); index < centre + radius; ++index) {
    const int64_t source = std::clamp<int64_t>(index, 0, last);
    const double weight = filter(resizing, std::abs(static_cast<double>(index) - centre) / width);
    if (weight == 0 || (resizing.exclude_outside && source != index)) continue;
    if (taps.empty() || taps.back().source != source) taps.push_back({source, 0});
    taps.back().weight += weight;
    total += weight;
  }
  for (ResizeTap& tap : taps) tap.weight /= total;
  return taps.empty() ? Taps{{centre < 0 ? 0 : last, 1}} : taps;
}

bool is_unchanged(const Resizing& resizing, int64_t axis) {
  return resizing.scales[axis] == 1 && resizing.input[axis] == resizing.output[axis];
}

Taps taps_at(const Resizing& resizing, int64_t axis, int64_t index) {
  if (is_unchanged(resizing, axis)) return {{index, 1}};
  const float coordinate = source_coordinate(resizing, axis, index);
  if (resizing.blends()) return blending_taps(resizing, axis, coordinate);
  const auto source = static_cast<int64_t>(nearest(resizing.rounding, coordinate));
  return {{std::clamp<int64_t>(source, 0, resizing.input[axis] - 1), 1}};
}

Tensor pick_along(const Tensor& input, const Resizing& resizing, int64_t axis) {
  Integers sources = first_integers(resizing.output[axis]);
  for (int64_t& source : sources) source = taps_at(resizing, axis, source)[0].source;
  return take(input, axis, sources);
}

template <typename T>
Tensor blend_along(const Tensor& input, const Resizing& resizing, int64_t axis) {
  const Lanes lanes = lanes_along(input.shape(), axis);
  Shape shape = input.shape();
  shape[axis] = resizing.output[axis];
  Tensor result(input.type(), shape);
  const T* values = input.values<T>().data();
  T* sums = result.mutable_values<T>().data();
  for (int64_t index = 0; index < shape[axis]; ++index) {
    const Taps taps = taps_at(resizing, axis, index);
    for (int64_t outer = 0; outer < lanes.outer; ++outer) {
      T* to = sums + (outer * shape[axis] + index) * lanes.inner;
      for (const ResizeTap& tap : taps) {
        const T* from = values + (outer * lanes.length + tap.source) * lanes.inner;
        for (int64_t i = 0; i < lanes.inner; ++i) to[i] += static_cast<T>(tap.weight) * from[i];
      }
    }
  }
  return result;
}

Plan resize(const Call& call) {
  const Resizing resizing = measure(call);
  const bool rounds = resizing.blends() && (call.type() == DType::Int8 || call.type() == DType::UInt8);
  if (resizing.blends() && !rounds) call.expect_float();
  const DType type = rounds ? DType::Float32 : resizing.blends() ? working_type(call.type()) : call.type();
  const auto blend = type == DType::Float32 ? blend_along<float> : blend_along<double>;
  return produce(call.type(), resizing.output, [=](Inputs inputs) {
    Tensor result = inputs[0]->cast(type);
    for (const int64_t axis : shrinking_axes_first(resizing.input, resizing.output)) {
      if (is_unchanged(resizing, axis)) continue;
      result = (resizing.blends() ? blend : pick_along)(result, resizing, axis);
    }
    if (rounds) {
      for (float& value : result.mutable_values<float>()) value = std::nearbyint(value);
    }
    return result;
  });
}

}  // namespace

std::vector<Taps> resize_taps(const Node& node, std::span<const ValueInfo* const> inputs, int64_t axis) {
  std::vector<Taps> taps;
  naming_node(node, [&] {
    const Resizing resizing = measure({node, inputs});
    axis = resolve_axis(axis, std::ssize(resizing.input));
    for (int64_t index = 0; index < resizing.output[axis]; ++index)
      taps.push_back(taps_at(resizing, axis, index));
  });
  return taps;
}

std::span<const Row> resizing_operators() {
  static const Row rows[] = {
      {{"Resize",
        1,
        4,
        1,
        {"antialias", "axes", "coordinate_transformation_mode", "cubic_coeff_a", "exclude_outside",
         "extrapolation_value", "keep_aspect_ratio_policy", "mode", "nearest_mode"}},
       resize},
  };
  return rows;
}

}  // namespace systile::host
