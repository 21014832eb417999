#pragma once

// Arithmetic on the integer grids that quantised models bring with them.

#include <systile/compiler/graph.h>

namespace systile {

/// At least one, and all positive and finite.
bool are_valid_scales(const std::vector<float>& scales);

bool same_grid(const GivenQuantization& a, const GivenQuantization& b);

/// Whether the grid has more than one scale, so that its axis matters.
inline bool is_per_axis(const GivenQuantization& grid) { return grid.scales.size() > 1; }
inline bool has_per_axis_grid(const Value& value) {
  return value.quantization && is_per_axis(*value.quantization);
}

/// The grid of a checked QuantizeLinear or DequantizeLinear node. Nothing if its scales are computed, in
/// blocks, or not all positive and finite.
std::optional<GivenQuantization> grid_of(const Graph& graph, const host::Node& node);

/// Moves each float32 element to the nearest point of the grid, ties to even.
void round_onto(const GivenQuantization& grid, Tensor& reals);

/// The float32 values that the integers stand for.
Tensor dequantized(const GivenQuantization& grid, const Tensor& integers);

/// The grid after a Transpose by `permutation`.
GivenQuantization transposed(GivenQuantization grid, const std::vector<int64_t>& permutation);

/// The grid after a Reshape, or nothing if its axis is split or merged with another.
std::optional<GivenQuantization> reshaped(GivenQuantization grid, const Shape& from, const Shape& to);

}  // namespace systile
