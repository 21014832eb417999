#pragma once

#include <systile/compiler/graph.h>

namespace systile {

/// Rewrites the graph to compute the same with less. Its inputs and outputs keep their names and order.
///
/// Afterwards:
/// - Nothing is unused. An Identity remains only between two different grids, or where an output is also an
///   input, a constant or another output.
/// - Transposes have moved towards the outputs and cancelled where they met.
/// - Flatten, Squeeze, Unsqueeze, and a Transpose that moves no data, are spelt Reshape; none follows
/// another.
/// - Zero padding before a Conv or AveragePool is part of it.
/// - A product with a constant matrix is a two-dimensional Gemm, whose B is K x N, and whose alpha and beta
///   are 1 unless C is computed.
/// - Batch norms and per-channel arithmetic after a Conv, ConvTranspose or Gemm are in its weights and bias.
void simplify(Graph& graph);

}  // namespace systile
