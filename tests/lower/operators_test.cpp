// Each operator, lowered and run on ref in both number formats, against the float interpreter.

#include <systile/compiler/interpret.h>

#include "lower/networks.h"

namespace systile::test {
namespace {

using Name = Net::Name;
using Attributes = Net::Attributes;
using Text = std::string;

struct Case {
  const char* name;
  Name (*build)(Net&);
  /// The operators that head the accelerator's layers, and those that run on the host.
  const char* layers;
  const char* host_ops = "";
  double int8_decibels = 32;
};

Attributes::value_type pads(int64_t each) { return {"pads", Ints(4, each)}; }
Attributes::value_type strides(int64_t y, int64_t x) { return {"strides", Ints{y, x}}; }
Attributes::value_type kernel(int64_t y, int64_t x) { return {"kernel_shape", Ints{y, x}}; }
Attributes::value_type set(const char* key, int64_t value) { return {key, value}; }

Name image(Net& n) { return n.in({1, 5, 7, 9}); }
/// 1 x 6 x 7 x 9
Name features(Net& n) { return n.conv(image(n), {6, 5, 1, 1}); }
Name mix(Net& n, const Name& x, int64_t channels) { return n.conv(x, {4, channels, 1, 1}); }
Name deconv(Net& n, const Shape& x, const Shape& weights, const Attributes& attributes) {
  return n.node("ConvTranspose", {n.in(x), n.weights(weights)}, attributes);
}
Name norm(Net& n, const Name& x, int64_t channels) {
  return n.node("BatchNormalization", {x, n.weights({channels}), n.weights({channels}), n.weights({channels}),
                                       n.weights({channels}, 0.5, 2)});
}
Name pad(Net& n, const Text& mode, const Ints& amounts, float filler = 0) {
  return n.node("Pad", {features(n), n.integers(amounts), n.scalar(filler)}, {{"mode", mode}});
}
Name reduce(Net& n, const char* op, const Name& x, const Ints& axes, int64_t keep) {
  return n.node(op, {x, n.integers(axes)}, {set("keepdims", keep)});
}

Name gelu(Net& n, const Name& x) {
  const Name erf = n.node("Erf", {n.node("Div", {x, n.scalar(1.4142135F)})});
  return n.node("Mul", {n.node("Mul", {x, n.scalar(0.5)}), n.node("Add", {erf, n.scalar(1)})});
}

Name squeeze_and_excite(Net& n) {
  const Name x = features(n);
  return n.node("Mul", {x, n.node("HardSigmoid", {n.conv(n.node("GlobalAveragePool", {x}), {6, 6, 1, 1})})});
}

Name channel_shuffle(Net& n) {
  const Name halves = n.reshape(n.transpose(n.reshape(features(n), {3, 2, 63}), {1, 0, 2}), {2, 1, 3, 7, 9});
  const auto half = [&](float index) { return n.node("Gather", {halves, n.scalar(index, DType::Int64)}); };
  return n.concat({half(0), mix(n, half(1), 3)}, 1);
}

Name attention(Net& n) {
  const Name x = n.in({1, 9, 12});
  const auto heads = [&](const Ints& order) {
    return n.transpose(n.reshape(n.node("MatMul", {x, n.weights({12, 12}, -0.5, 0.5)}), {1, 9, 2, 6}), order);
  };
  const Name scores =
      n.node("Div", {n.node("MatMul", {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})}), n.scalar(2.5)});
  const Name mask =
      n.node("Mul", {n.in(tensor_of({1, 1, 1, 9}, {0, 0, 0, 0, 0, 0, 0, 1, 1})), n.scalar(-3e38F)});
  const Name mixed =
      n.node("MatMul", {n.node("Softmax", {n.node("Add", {scores, mask})}), heads({0, 2, 1, 3})});
  return n.node("MatMul", {n.reshape(n.transpose(mixed, {0, 2, 1, 3}), {1, 9, 12}), n.weights({12, 5})});
}

/// With its epsilon outside the root, it is no LayerNormalization.
Name layer_norm_in_pieces(Net& n) {
  const Name x = n.node("MatMul", {n.in({5, 8}), n.weights({8, 12})});
  const Name centred = n.node("Sub", {x, reduce(n, "ReduceMean", x, {-1}, 1)});
  const Name variance = reduce(n, "ReduceMean", n.node("Pow", {centred, n.scalar(2)}), {-1}, 1);
  const Name deviation = n.node("Add", {n.node("Sqrt", {variance}), n.scalar(1e-3)});
  return n.node("MatMul", {n.node("Div", {centred, deviation}), n.weights({12, 4})});
}

// clang-format off
const Case kCases[] = {
    {"Conv", [](Net& n) { return n.conv(image(n), {11, 5, 3, 3}, {pads(1)}); }, "Conv"},
    {"ConvStridedDilated", [](Net& n) { return n.conv(image(n), {4, 5, 2, 3}, {strides(2, 1), {"dilations", Ints{1, 2}}, {"pads", Ints{0, 2, 1, 1}}}); }, "Conv"},
    {"ConvSameLower", [](Net& n) { return n.conv(image(n), {4, 5, 2, 2}, {{"auto_pad", Text("SAME_LOWER")}}); }, "Conv"},
    {"ConvBatch", [](Net& n) { return n.conv(n.in({3, 2, 5, 5}), {4, 2, 3, 3}, {pads(1)}); }, "Conv"},
    {"ConvBatchAsRows", [](Net& n) { return n.conv(n.in({3, 2, 5, 5}), {4, 2, 1, 3}); }, "Conv"},
    {"Conv1d", [](Net& n) { return n.conv(n.in({2, 4, 19}), {6, 4, 3}, {{"pads", Ints{1, 2}}}); }, "Conv"},
    {"ConvGroups", [](Net& n) { return n.conv(n.in({1, 6, 5, 5}), {9, 2, 3, 3}, {set("group", 3)}); }, "Conv"},
    {"Depthwise", [](Net& n) { return n.conv(image(n), {5, 1, 3, 3}, {set("group", 5), pads(1), strides(2, 2)}); }, "Conv"},
    {"DepthwiseMultiplier", [](Net& n) { return n.conv(image(n), {10, 1, 3, 3}, {set("group", 5)}); }, "Conv"},
    {"ConvOfDeadChannel", [](Net& n) { return n.node("Conv", {n.in({1, 1, 4, 4}), n.constant(tensor_of({3, 1, 1, 1}, {1, 0, 1e-20F})), n.weights({3})}); }, "Conv"},
    {"ConvOfZeros", [](Net& n) { return n.conv(n.in({1, 2, 4, 4}, 0, 0), {3, 2, 1, 1}); }, "Conv"},
    {"ConvTranspose", [](Net& n) { return deconv(n, {2, 3, 4, 5}, {3, 4, 3, 3}, {strides(2, 2), pads(1), {"output_padding", Ints{1, 0}}}); }, "ConvTranspose"},
    {"ConvTransposeSparse", [](Net& n) { return deconv(n, {1, 4, 3, 3}, {4, 3, 2, 3}, {strides(3, 2), {"dilations", Ints{2, 2}}, set("group", 2)}); }, "ConvTranspose"},
    {"ConvTranspose1d", [](Net& n) { return deconv(n, {2, 3, 7}, {3, 2, 4}, {{"strides", Ints{2}}}); }, "ConvTranspose"},

    {"Gemm", [](Net& n) { return n.node("Gemm", {n.in({7, 3}), n.weights({5, 7}), n.weights({5})}, {set("transA", 1), set("transB", 1), {"alpha", -0.5F}, {"beta", 2.0F}}); }, "Gemm"},
    {"GemmMatrixC", [](Net& n) { return n.node("Gemm", {n.in({3, 7}), n.weights({7, 5}), n.weights({3, 5})}); }, "Gemm"},
    {"GemmComputedC", [](Net& n) { return n.node("Gemm", {n.in({3, 7}), n.weights({7, 5}), n.in({3, 1})}, {{"beta", -2.0F}}); }, "Gemm"},
    {"GemmAllComputed", [](Net& n) { return n.node("Gemm", {n.in({7, 3}), n.in({11, 7}), n.in({11})}, {set("transA", 1), set("transB", 1), {"alpha", 0.5F}}); }, "Gemm"},
    {"GemmNegativeAlpha", [](Net& n) { return n.node("Gemm", {n.in({3, 7}), n.in({7, 5})}, {{"alpha", -0.5F}}); }, "Gemm Gemm"},
    {"FlattenGemm", [](Net& n) { return n.node("Gemm", {n.node("Flatten", {n.conv(n.in({2, 3, 4, 5}), {6, 3, 1, 1})}), n.weights({120, 9})}); }, "Conv Gemm"},
    {"MatMulComputed", [](Net& n) { return n.node("MatMul", {n.in({2, 1, 5, 7}), n.in({3, 7, 10})}); }, "MatMul"},
    {"MatMulBatchedConstant", [](Net& n) { return n.node("MatMul", {n.in({2, 5, 7}), n.weights({2, 7, 10})}); }, "MatMul"},
    {"MatMulConstantLeft", [](Net& n) { return n.node("MatMul", {n.weights({5, 7}), n.in({2, 7, 10})}); }, "MatMul"},
    {"MatMulByVector", [](Net& n) { return n.node("MatMul", {n.in({2, 5, 7}), n.weights({7})}); }, "MatMul"},
    {"MatMulOfVector", [](Net& n) { return n.node("MatMul", {n.in({7}), n.in({2, 7, 5})}); }, "MatMul"},

    {"ConvRelu", [](Net& n) { return n.node("Relu", {features(n)}); }, "Conv"},
    {"ConvClip", [](Net& n) { return n.node("Clip", {features(n), n.scalar(-0.5), n.scalar(0.75)}); }, "Conv"},
    {"ConvSilu", [](Net& n) { const Name x = features(n); return n.node("Mul", {x, n.node("Sigmoid", {x})}); }, "Conv"},
    {"ConvGelu", [](Net& n) { return gelu(n, features(n)); }, "Conv"},
    {"SharedSilu", [](Net& n) { const Name x = features(n); return n.concat({n.node("Mul", {x, n.node("Sigmoid", {x})}), x}, 1); }, "Conv Sigmoid"},
    {"Residual", [](Net& n) { const Name x = features(n); return n.node("Relu", {n.node("Add", {x, n.conv(x, {6, 6, 3, 3}, {pads(1)})})}); }, "Conv Conv"},
    {"ResidualOfGemm", [](Net& n) { const Name x = n.in({3, 8}); return n.node("Add", {n.node("MatMul", {x, n.weights({8, 8})}), x}); }, "MatMul"},
    {"TinyResidual", [](Net& n) { return n.node("Add", {features(n), n.in({1, 6, 7, 9}, -1e-5F, 1e-5F)}); }, "Conv"},
    {"HugeResidual", [](Net& n) { return n.node("Add", {features(n), n.in({1, 6, 7, 9}, -1e7F, 1e7F)}); }, "Conv"},

    {"Add", [](Net& n) { return n.node("Add", {image(n), image(n)}); }, "Add"},
    {"SubBothBroadcast", [](Net& n) { return n.node("Sub", {n.in({3, 1, 5}), n.in({4, 1})}); }, "Sub"},
    {"MulByPixel", [](Net& n) { return n.node("Mul", {features(n), n.in({1, 1, 7, 9})}); }, "Conv Mul"},
    {"SqueezeAndExcite", squeeze_and_excite, "Conv GlobalAveragePool Conv Mul"},
    {"SubFromChannels", [](Net& n) { return n.node("Sub", {n.weights({5, 1, 1}), image(n)}); }, "Sub"},
    {"MulByChannels", [](Net& n) { return n.node("Mul", {image(n), n.weights({5, 1, 1})}); }, "Mul"},
    {"DivByColumns", [](Net& n) { return n.node("Div", {n.chip({1, 5, 7, 9}), n.weights({9}, 1, 2)}); }, "Neg Div"},
    {"AddFullConstant", [](Net& n) { return mix(n, n.node("Add", {image(n), n.weights({5, 7, 9})}), 5); }, "Add Conv"},
    {"ScalarChain", [](Net& n) { return n.node("Mul", {n.node("Sub", {n.in({300}), n.scalar(0.5)}), n.scalar(3)}); }, "Sub"},
    {"OneScalar", [](Net& n) { return n.node("Add", {n.in(Shape{}), n.in(Shape{})}); }, "Add"},
    {"NormRelu", [](Net& n) { return n.node("Relu", {norm(n, image(n), 5)}); }, "BatchNormalization"},
    {"Norm3d", [](Net& n) { return norm(n, n.in({2, 3, 2, 4, 5}), 3); }, "BatchNormalization"},
    {"PRelu", [](Net& n) { return n.node("PRelu", {image(n), n.weights({5, 1, 1})}); }, "PRelu"},
    {"PReluScalar", [](Net& n) { return n.node("PRelu", {features(n), n.weights({1})}); }, "Conv"},

    {"MaxPool", [](Net& n) { return n.node("MaxPool", {image(n)}, {kernel(3, 2), strides(2, 2), pads(1), set("ceil_mode", 1)}); }, "MaxPool"},
    {"MaxPoolOfNegatives", [](Net& n) { return n.node("MaxPool", {n.in({2, 3, 6, 6}, -2, -1)}, {kernel(2, 2), pads(1), {"dilations", Ints{2, 1}}}); }, "MaxPool"},
    {"AveragePool", [](Net& n) { return n.node("AveragePool", {image(n)}, {kernel(3, 3), pads(1)}); }, "AveragePool"},
    {"AveragePoolCountingPads", [](Net& n) { return n.node("AveragePool", {image(n)}, {kernel(4, 3), strides(2, 3), pads(1), set("ceil_mode", 1), set("count_include_pad", 1)}); }, "AveragePool"},
    {"MaxPoolLargerThanTheChip", [](Net& n) { return n.node("MaxPool", {n.in({1, 9, 70, 80})}, {kernel(3, 4), strides(2, 3), pads(1), {"dilations", Ints{30, 20}}}); }, "MaxPool"},
    {"AveragePoolLargerThanTheChip", [](Net& n) { return n.node("AveragePool", {n.in({1, 9, 70, 80}, 0, 1)}, {kernel(51, 61), strides(7, 9), pads(1)}); }, "AveragePool"},
    {"LargeGlobalAveragePool", [](Net& n) { return n.node("GlobalAveragePool", {n.in({2, 9, 75, 80}, 0, 1)}); }, "GlobalAveragePool"},
    {"LargeGlobalMaxPool", [](Net& n) { return n.node("GlobalMaxPool", {n.in({1, 9, 3000}, -2, -1)}); }, "GlobalMaxPool"},
    {"ReduceMean", [](Net& n) { return reduce(n, "ReduceMean", n.in({2, 5, 3, 4}, 0, 1), {2, 3}, 0); }, "ReduceMean"},
    {"ReduceMeanChannelsLast", [](Net& n) { return reduce(n, "ReduceMean", n.in({2, 5, 3, 4}, 0, 1), {1, -2}, 1); }, "ReduceMean"},
    {"ReduceMaxOfChannels", [](Net& n) { return reduce(n, "ReduceMax", features(n), {1}, 1); }, "Conv ReduceMax"},

    {"Transposes", [](Net& n) { return n.transpose(n.reshape(n.transpose(n.node("Relu", {features(n)}), {0, 3, 1, 2}), {14, 27}), {1, 0}); }, "Conv Transpose"},
    {"TransposeThenConv", [](Net& n) { return mix(n, n.transpose(features(n), {0, 3, 1, 2}), 9); }, "Conv Conv"},
    {"RaggedReshapeThenConv", [](Net& n) { return mix(n, n.reshape(features(n), {1, 7, 27, 2}), 7); }, "Conv Conv"},
    {"SliceThenConv", [](Net& n) { return mix(n, n.slice(n.slice(features(n), 1, 1, 4), 3, 1, 9, 3), 3); }, "Conv Conv"},
    {"SliceBackwards", [](Net& n) { return n.slice(n.node("Relu", {features(n)}), 2, -1, -100, -2); }, "Conv Slice"},
    {"Split", [](Net& n) { return n.node("Mul", n.node_with_outputs("Split", {features(n)}, 2, {set("axis", 1), set("num_outputs", 2)})); }, "Conv Mul"},
    {"Concat", [](Net& n) { const Name x = features(n); return n.concat({n.concat({x, mix(n, x, 6)}, 1), features(n)}, 1); }, "Conv Conv Conv"},
    {"ConcatOfEveryKind", [](Net& n) { const Name x = features(n); return n.concat({x, n.in({1, 6, 2, 9}), x, n.weights({1, 6, 1, 9})}, -2); }, "Conv Concat"},
    {"PartReadBeforeTheConcatIsWhole", [](Net& n) { const Name x = n.conv(image(n), {1, 5, 1, 1}); return n.node("Relu", {n.concat({x, n.node("Tanh", {x})}, 1)}); }, "Conv Tanh Concat Relu"},
    {"ChannelShuffle", channel_shuffle, "Conv Conv Concat"},
    {"GatherChannels", [](Net& n) { return n.node("Gather", {features(n), n.integers({5, 3, 0, -2, 2, 1, 5, 0, 4, 3})}, {set("axis", 1)}); }, "Conv Gather"},
    {"DepthToSpace", [](Net& n) { return mix(n, n.node("DepthToSpace", {n.chip({1, 12, 3, 4})}, {set("blocksize", 2)}), 3); }, "Neg Conv"},
    {"PixelShuffle", [](Net& n) { return mix(n, n.node("DepthToSpace", {n.chip({2, 12, 3, 4})}, {set("blocksize", 2), {"mode", Text("CRD")}}), 3); }, "Neg Conv"},
    {"SpaceToDepth", [](Net& n) { return mix(n, n.node("SpaceToDepth", {n.chip({1, 3, 4, 6})}, {set("blocksize", 2)}), 12); }, "Neg Conv"},
    {"Expand", [](Net& n) { return n.node("Expand", {n.chip({3, 1}), n.integers({2, 3, 5})}); }, "Neg Expand"},
    {"PadConstant", [](Net& n) { return pad(n, "constant", {0, 1, 2, -1, 0, 2, 0, 3}, 3); }, "Conv Pad"},
    {"PadReflect", [](Net& n) { return pad(n, "reflect", {0, 0, 2, 3, 0, 0, 1, 2}); }, "Conv Pad"},
    {"PadEdge", [](Net& n) { return pad(n, "edge", {0, 2, 2, 3, 0, 0, 1, 2}); }, "Conv Pad"},
    {"ResizeNearest", [](Net& n) { return n.resize(image(n), {1, 5, 14, 27}, {{"mode", Text("nearest")}}); }, "Resize"},
    {"ResizeNearestRagged", [](Net& n) { return n.resize(image(n), {1, 5, 10, 4}, {{"mode", Text("nearest")}}); }, "Resize"},
    {"ResizeLinear", [](Net& n) { return n.resize(image(n), {1, 5, 14, 18}, {{"mode", Text("linear")}}); }, "Resize"},
    {"ResizeAlignedCorners", [](Net& n) { return n.resize(image(n), {1, 5, 4, 20}, {{"mode", Text("linear")}, {"coordinate_transformation_mode", Text("align_corners")}}); }, "Resize"},

    {"ChannelShuffleBeforeAPool", [](Net& n) { return n.node("MaxPool", {n.reshape(n.transpose(n.reshape(features(n), {1, 2, 3, 7, 9}), {0, 2, 1, 3, 4}), {1, 6, 7, 9})}, {kernel(2, 2)}); }, "Conv MaxPool"},
    {"PixelShuffleOfASum", [](Net& n) { return mix(n, n.node("DepthToSpace", {n.chip({1, 12, 4, 5})}, {set("blocksize", 2), {"mode", Text("CRD")}}), 3); }, "Neg Conv"},
    {"MaxPoolThatLeavesOutItsIndices", [](Net& n) { const Name y = n.node("MaxPool", {features(n)}, {kernel(2, 2)}); n.graph().mutable_node()->rbegin()->add_output(""); return n.node("Tanh", {y}); }, "Conv MaxPool"},
    {"WideMaxPool", [](Net& n) { return n.node("MaxPool", {features(n)}, {kernel(7, 7), pads(3), strides(2, 1)}); }, "Conv MaxPool"},

    {"MaskAsAnInput", [](Net& n) { return n.node("Softmax", {n.node("Add", {features(n), n.in({1, 6, 7, 9})})}); }, "Conv", "Add Softmax"},
    {"EpsilonBeforeARoot", [](Net& n) { return n.node("Sqrt", {n.node("Add", {n.node("Relu", {features(n)}), n.scalar(0.5)})}); }, "Conv", "Add Sqrt"},
    {"HostBetweenLayers", [](Net& n) { return mix(n, n.node("LogSoftmax", {features(n)}, {set("axis", 1)}), 6); }, "Conv Conv", "LogSoftmax"},
    {"WorkAfterSoftmax", [](Net& n) { return n.node("Tanh", {n.node("Softmax", {features(n)})}); }, "Conv", "Softmax Tanh"},
    {"ResidualAcrossHost", [](Net& n) { const Name x = features(n); return n.node("Add", {x, n.conv(n.node("LogSoftmax", {x}), {6, 6, 1, 1})}); }, "Conv Conv", "LogSoftmax"},
    {"Ceil", [](Net& n) { return n.node("Ceil", {n.in({40}, -9, 9)}); }, "", "Ceil"},
    {"FloorThenConv", [](Net& n) { return mix(n, n.node("Floor", {n.in({1, 3, 4, 4}, -9, 9)}), 3); }, "Floor Conv"},
    {"Attention", attention, "MatMul MatMul MatMul MatMul MatMul MatMul", "Mul Add Softmax", 28},
    {"LayerNormInPieces", layer_norm_in_pieces, "MatMul MatMul", "ReduceMean Sub Pow ReduceMean Sqrt Add Div"},
};
// clang-format on

void expect_close(const Net& net, const char* layers, const char* host_ops, double int8_decibels) {
  const Tensor expected = interpret(net.import(), net.sample())[0];
  const Graph graph = net.simplified();
  for (const Architecture& architecture : both_formats()) {
    SCOPED_TRACE(architecture.name);
    const Network network = lower_for(graph, net.sample(), architecture);
    EXPECT_EQ(layers_of(network), layers);
    EXPECT_EQ(host_ops_of(network), host_ops);
    EXPECT_GT(decibels(run_on_ref(network, architecture, net.sample())[0], expected),
              architecture.format == NumberFormat::Int8 ? int8_decibels : 62);
    EXPECT_EQ(structure_of(lower(graph, {}, architecture, {.assume_ranges = true})), structure_of(network));
  }
}

class Operator : public testing::TestWithParam<Case> {};

TEST_P(Operator, MatchesTheInterpreter) {
  Net net;
  net.output(GetParam().build(net));
  expect_close(net, GetParam().layers, GetParam().host_ops, GetParam().int8_decibels);
}

INSTANTIATE_TEST_SUITE_P(Lower, Operator, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

class Function : public testing::TestWithParam<const char*> {};

TEST_P(Function, IsATableAloneAndAfterAConvolution) {
  Net alone;
  alone.output(alone.node(GetParam(), {alone.in({5, 70}, -5, 5)}));
  expect_close(alone, GetParam(), "", 32);
  Net fused;
  fused.output(fused.node(GetParam(), {features(fused)}));
  expect_close(fused, "Conv", "", 32);
}

INSTANTIATE_TEST_SUITE_P(Lower, Function,
                         testing::Values("Abs", "Celu", "Cos", "Elu", "Erf", "Gelu", "HardSigmoid",
                                         "HardSwish", "LeakyRelu", "Mish", "Neg", "Relu", "Selu", "Sigmoid",
                                         "Sin", "Softplus", "Softsign", "Tanh"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace systile::test
