#pragma once

#include <systile/compiler/graph.h>
#include <systile/compiler/ir_log.h>

namespace systile {

/// Rewrites the graph to compute the same with less. Its inputs and outputs keep their names and order.
///
/// Afterwards:
/// - Nothing is unused. An Identity remains only where it rounds to another quantisation, or where an
///   output is also an input or another output. An output may be a constant.
/// - Transposes have cancelled where they could, and otherwise lie as near the graph's ends as they can.
/// - Flatten, Squeeze, Unsqueeze, and a Transpose that moves no data, are spelt Reshape, and merged.
/// - Zero padding before a Conv or a pool is part of it, where that is exact.
/// - A maximum reads the input of a Pad before it, and not its fill.
/// - Convolutions and matrix products are not float64.
/// - A product with a constant matrix is a two-dimensional Gemm. A constant operand of a Gemm has taken its
///   transposition and its alpha or beta, and a constant C that is the same for each row is a vector.
/// - Batch norms and per-channel arithmetic after a Conv, ConvTranspose or Gemm are in its weights and bias,
///   except for an epsilon. So are shuffles of a Conv's channels.
/// - A normalisation or a softmax that was spelt out is one node. Attention's projections are a Gemm each.
/// - What works on each row of a Gemm's result does so in two dimensions, before any Reshape.
/// - An operator that only moves values has a quantisation on both sides if it had one on either.
/// - Each state's input is read by one Identity alone, and its output is written by another.
void simplify(Graph& graph, const IrLog& log = {});

}  // namespace systile
