#pragma once

// Each pass is one file of the same name. None changes the inputs or outputs that a user sees.

#include <systile/compiler/graph.h>

namespace systile {

/// Drops the nodes that no output needs, and the values that no node uses.
void remove_unused(Graph& graph);

/// Turns QuantizeLinear and DequantizeLinear nodes into quantisations on float values, so that a quantised
/// model looks like a float one to every later step. Leaves an Identity where each one was.
void absorb_quantization(Graph& graph);

/// Spreads quantisations, both ways, across operators that only move values, so that these need no
/// calibration.
void propagate_quantization(Graph& graph);

/// Drops each Identity, unless it rounds to another quantisation or is needed to give an output its name.
void remove_identities(Graph& graph);

/// Casts a float64 model's convolutions and matrix products to float32, with the work that lies between them.
void narrow_products(Graph& graph);

/// Makes one LayerNormalization, RMSNormalization or Softmax of the arithmetic that spells it out. The first
/// two work along the last axis, between Transposes if need be.
void fuse_normalizations(Graph& graph);

/// Moves Transposes past operators that work in any layout, until they cancel or reach an input or an output.
void sink_transposes(Graph& graph);

/// Spells every change of shape as one Reshape.
void merge_reshapes(Graph& graph);

/// Has a Slice or a Split read what a Concat joined, where nothing else needs the whole.
void cancel_concats(Graph& graph);

/// Has ReduceMax and ArgMax search the parts of what was joined or scaled only for them.
void hoist_searches(Graph& graph);

/// The graph's outputs become what the tail reads and leaves to it. Those of the `states` stay last.
void set_tail(Graph& graph, Tail tail, size_t states);

/// Adds to the tail the selections of a fixed length, and the decisions that lead up to any.
void gather_selections(Graph& graph);

/// Moves a Sigmoid up to the convolutions whose results were only rearranged for it, so that they fuse.
void hoist_sigmoids(Graph& graph);

/// Keeps a Pad's fill out of the maximum or the function that follows it, so that it sets no range.
void skip_fills(Graph& graph);

/// Makes zero padding part of the convolution or pool that follows it, where hardware does it for free.
void fold_pads(Graph& graph);

/// Spells a convolution whose weights or bias are computed as a product of two activations, or with an Add.
void unfold_convolutions(Graph& graph);

/// Leaves each ConvInteger and MatMulInteger only the zero points that the array takes. The others, which
/// dynamic quantisation computes, become an exact correction of its result.
void split_zero_points(Graph& graph);

/// Gives every product with a constant matrix one form: a Gemm with nothing left to do to its constants.
void normalize_products(Graph& graph);

/// Folds batch norms and per-channel arithmetic into the weights and bias of the layer before them, or
/// into the scale and bias of a normalisation along the last axis.
void fold_affine(Graph& graph);

/// Gives attention's queries, keys and values a Gemm each, where one made them all.
void split_projections(Graph& graph);

/// Folds the scale, the mean and the channel order of a frame into the convolution that reads it.
void fold_frames(Graph& graph);

/// Takes a small constant back out of a product's bias where a logarithm, a root or a division follows:
/// rounding the sum would lose it.
void split_epsilons(Graph& graph);

/// Has a convolution's weights do the work of a channel shuffle before it, or of a PixelShuffle's after it.
void fold_shuffles(Graph& graph);

/// Keeps the results of Gemms in two dimensions through the arithmetic and the normalisations that follow, so
/// that these can fuse with them.
void sink_reshapes(Graph& graph);

/// Makes one ScaledAttention of two products and the Softmax between them, with their scales and masks. It is
/// no part of simplify, and takes a graph that has been through that.
void fuse_attention(Graph& graph);

/// Puts an Identity after each state's input and before its output, where the accelerator can fetch and store
/// it. A state that is only converted to integers or float16 to be carried becomes the floats that it stands
/// for.
void mark_states(Graph& graph);

}  // namespace systile
