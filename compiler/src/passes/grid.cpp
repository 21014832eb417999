#include "passes/grid.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/editor.h"

namespace systile {
namespace {

template <typename T>
std::pair<float, float> limits() {
  return {static_cast<float>(std::numeric_limits<T>::min()),
          static_cast<float>(std::numeric_limits<T>::max())};
}

std::pair<float, float> limits_of(DType type) {
  switch (type) {
    case DType::Int8:
      return limits<int8_t>();
    case DType::UInt8:
      return limits<uint8_t>();
    case DType::Int16:
      return limits<int16_t>();
    case DType::UInt16:
      return limits<uint16_t>();
    default:
      return limits<int32_t>();
  }
}

int64_t elements_after(const Shape& shape, int64_t axis) {
  return element_count(Shape(shape.begin() + axis + 1, shape.end()));
}

/// Replaces each element by change(element, its scale, its zero point).
template <typename Change>
void change_each(const GivenQuantization& grid, Tensor& tensor, Change change) {
  const std::span<float> values = tensor.mutable_values<float>();
  const size_t run = is_per_axis(grid) ? elements_after(tensor.shape(), grid.axis) : values.size();
  for (size_t start = 0; start < values.size(); start += run) {
    const size_t index = start / run % grid.scales.size();
    const float scale = grid.scales[index];
    const auto zero_point = static_cast<float>(grid.zero_points[index]);
    for (float& value : values.subspan(start, run)) value = change(value, scale, zero_point);
  }
}

}  // namespace

bool are_valid_scales(const std::vector<float>& scales) {
  const auto is_valid = [](float scale) { return scale > 0 && std::isfinite(scale); };
  return !scales.empty() && std::all_of(scales.begin(), scales.end(), is_valid);
}

bool same_grid(const GivenQuantization& a, const GivenQuantization& b) {
  return a.type == b.type && a.scales == b.scales && a.zero_points == b.zero_points &&
         (!is_per_axis(a) || a.axis == b.axis);
}

std::optional<GivenQuantization> grid_of(const Graph& graph, const Node& node) {
  const Value& integers = graph.values.at(node.op == "QuantizeLinear" ? node.outputs[0] : node.inputs[0]);
  const std::optional<Tensor>& scales = graph.values.at(node.inputs[1]).constant;
  if (!scales || node.integer("block_size", 0) != 0) return std::nullopt;
  GivenQuantization grid{integers.type, reals_of(*scales), std::vector<int32_t>(scales->size()), 0};
  if (!are_valid_scales(grid.scales)) return std::nullopt;
  if (!input_at(node, 2).empty()) {
    const std::optional<Tensor>& zero_points = graph.values.at(node.inputs[2]).constant;
    if (!zero_points || zero_points->size() != scales->size()) return std::nullopt;
    const Integers wide = integers_of(*zero_points);
    grid.zero_points.assign(wide.begin(), wide.end());
  }
  if (is_per_axis(grid)) {
    const int64_t axis = node.integer("axis", 1);
    grid.axis = axis < 0 ? axis + std::ssize(integers.shape) : axis;
  }
  return grid;
}

void round_onto(const GivenQuantization& grid, Tensor& reals) {
  const std::pair<float, float> ends = limits_of(grid.type);
  change_each(grid, reals, [ends](float value, float scale, float zero_point) {
    return scale *
           std::clamp(std::nearbyint(value / scale), ends.first - zero_point, ends.second - zero_point);
  });
}

Tensor dequantized(const GivenQuantization& grid, const Tensor& integers) {
  Tensor reals = integers.cast(DType::Float32);
  change_each(grid, reals,
              [](float value, float scale, float zero_point) { return scale * (value - zero_point); });
  return reals;
}

GivenQuantization transposed(GivenQuantization grid, const std::vector<int64_t>& permutation) {
  if (is_per_axis(grid)) {
    grid.axis = std::find(permutation.begin(), permutation.end(), grid.axis) - permutation.begin();
  }
  return grid;
}

std::optional<GivenQuantization> reshaped(GivenQuantization grid, const Shape& from, const Shape& to) {
  if (!is_per_axis(grid)) return grid;
  for (int64_t axis = 0; axis < std::ssize(to); ++axis) {
    if (to[axis] == from[grid.axis] && elements_after(to, axis) == elements_after(from, grid.axis)) {
      grid.axis = axis;
      return grid;
    }
  }
  return std::nullopt;
}

}  // namespace systile
