
#include <cmath>

#include "import/graphs.h"
#include "support/onnx_builder.h"

namespace systile::test {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using Model = OnnxBuilder;
using Name = const std::string&;

std::string values(Model& m, const Shape& shape, float low = -1, float high = 1) {
  return m.constant(random_tensor(shape, m.graph().initializer_size() + 1, low, high));
}
std::string conv(Model& m, Name x) { return m.node("Conv", {x, values(m, {4, 4, 1, 1})}); }
std::string nhwc(Model& m, Name x) { return m.node("Transpose", {x}, {{"perm", Ints{0, 2, 3, 1}}}); }
std::string nchw(Model& m, Name x) { return m.node("Transpose", {x}, {{"perm", Ints{0, 3, 1, 2}}}); }
std::string pad(Model& m, Name x) { return m.node("Pad", {x, m.integers({0, 0, 1, 0, 0, 0, 0, 1})}); }
std::string pool(Model& m, Name op, Name x, const Ints& pads = {0, 0, 0, 0}) {
  return m.node(op, {x}, {{"kernel_shape", Ints{3, 3}}, {"pads", pads}});
}
std::string batch_norm(Model& m, Name x, float least_scale = -1) {
  return m.node("BatchNormalization", {x, values(m, {4}, least_scale, least_scale + 1), values(m, {4}),
                                       values(m, {4}), values(m, {4}, 0.5, 1)});
}
std::string shuffle(Model& m, Name x, const Ints& split, const Ints& order,
                    const Ints& shape = {1, 4, 5, 6}) {
  const std::string groups = m.node("Reshape", {x, m.integers(split)});
  return m.node("Reshape", {m.node("Transpose", {groups}, {{"perm", order}}), m.integers(shape)});
}
std::string quantized_conv(Model& m, Name x) {
  return m.node("Conv", {x, m.quantized(values(m, {4, 4, 1, 1}), 0.01)});
}

/// The input is 1x4x5x6.
struct Rewrite {
  const char* name;
  std::string (*build)(Model&, Name);
  const char* ops;
};

// clang-format off
const std::vector<Rewrite> kRewrites{
    {"Identities", [](Model& m, Name x) { return m.node("Identity", {m.node("Relu", {m.node("Identity", {x})})}); }, "Relu"},
    {"InputAsOutput", [](Model& m, Name x) { return m.node("Identity", {x}); }, "Identity"},
    {"TwoRoundings", [](Model& m, Name x) { return m.quantized(m.quantized(x, 0.03), 0.1); }, "Identity"},

    {"BatchNorm", [](Model& m, Name x) { return batch_norm(m, conv(m, x)); }, "Conv"},
    {"ArithmeticChain", [](Model& m, Name x) {
       const std::string scaled = m.node("Mul", {values(m, {4, 1, 1}), conv(m, x)});
       const std::string negated = m.node("Sub", {m.scalar(2), m.node("Sub", {scaled, values(m, {1, 4, 1, 1})})});
       return m.node("Div", {negated, m.scalar(3)}); }, "Conv"},
    {"GroupedConvTranspose", [](Model& m, Name x) {
       return batch_norm(m, m.node("ConvTranspose", {x, values(m, {4, 2, 2, 2}), values(m, {4})}, {{"group", 2}})); },
     "ConvTranspose"},
    {"SharedWeights", [](Model& m, Name x) {
       const std::string weights = values(m, {4, 4, 1, 1});
       return m.node("Conv", {batch_norm(m, m.node("Conv", {x, weights})), weights}); }, "Conv Conv"},
    {"NotAlongTheWidth", [](Model& m, Name x) { return m.node("Add", {conv(m, x), values(m, {6})}); }, "Conv Add"},
    {"NotAsADivisor", [](Model& m, Name x) { return m.node("Div", {m.scalar(1e-4), conv(m, x)}); }, "Conv Div"},
    {"NotWithASecondReader", [](Model& m, Name x) {
       const std::string y = conv(m, x);
       return m.node("Add", {batch_norm(m, y), y}); }, "Conv BatchNormalization Add"},
    {"NotAcrossARounding", [](Model& m, Name x) { return batch_norm(m, m.quantized(conv(m, x), 0.1)); },
     "Conv BatchNormalization"},
    {"IntoQuantisedWeights", [](Model& m, Name x) { return batch_norm(m, quantized_conv(m, x), 1); }, "Conv"},
    {"NotNegatingQuantisedWeights", [](Model& m, Name x) { return batch_norm(m, quantized_conv(m, x), -2); },
     "Conv BatchNormalization"},

    {"MatMulAndBias", [](Model& m, Name x) {
       return m.node("Add", {m.node("MatMul", {x, values(m, {6, 4})}), values(m, {4})}); }, "Reshape Gemm Reshape"},
    {"NotABiasOnAnotherAxis", [](Model& m, Name x) { return batch_norm(m, m.node("MatMul", {x, values(m, {6, 4})})); },
     "Reshape Gemm Reshape BatchNormalization"},
    {"GemmAttributes", [](Model& m, Name x) {
       const Model::Names inputs{m.node("Flatten", {x}), values(m, {4, 120}), m.scalar(3)};
       return batch_norm(m, m.node("Gemm", inputs, {{"transB", 1}, {"alpha", 0.5F}, {"beta", 2.0F}})); }, "Reshape Gemm"},
    {"Reshapes", [](Model& m, Name x) { return m.node("Flatten", {m.node("Unsqueeze", {x, m.integers({0})})}); }, "Reshape"},

    {"AnEpsilonStaysApart", [](Model& m, Name x) {
       return m.node("Sqrt", {m.node("Relu", {m.node("Add", {conv(m, x), m.scalar(1e-3)})})}); }, "Conv Add Relu Sqrt"},
    {"ButNotABias", [](Model& m, Name x) {
       return m.node("Sqrt", {m.node("Add", {conv(m, x), values(m, {4, 1, 1}, 5, 6)})}); }, "Conv Sqrt"},
    {"ReluBeforeAReshape", [](Model& m, Name x) { return m.node("Relu", {m.node("MatMul", {x, values(m, {6, 4})})}); },
     "Reshape Gemm Relu Reshape"},
    {"AStreamOfRows", [](Model& m, Name x) {
       const auto linear = [&](Name y) { return m.node("MatMul", {y, values(m, {6, 6})}); };
       const auto norm = [&](Name y) { return m.node("LayerNormalization", {y, values(m, {6})}, {{"axis", 3}}); };
       const std::string normed = norm(x);
       const std::string gate = m.node("Tanh", {linear(normed)});
       return norm(m.node("Add", {x, linear(m.node("Mul", {gate, linear(normed)}))})); },
     "Reshape LayerNormalization Gemm Tanh Gemm Mul Gemm Add LayerNormalization Reshape"},
    {"ProductsShareAReshape", [](Model& m, Name x) {
       return m.node("Sub", {m.node("MatMul", {x, values(m, {6, 4})}), m.node("MatMul", {x, values(m, {6, 4})})}); },
     "Reshape Gemm Gemm Sub Reshape"},
    {"NotANormOfSeveralRows", [](Model& m, Name x) {
       return m.node("LayerNormalization", {m.node("MatMul", {x, values(m, {6, 4})}), values(m, {4})}, {{"axis", 2}}); },
     "Reshape Gemm Reshape LayerNormalization"},

    {"ChannelShuffle", [](Model& m, Name x) {
       const std::string six = m.node("Conv", {x, values(m, {6, 4, 1, 1})});
       return m.node("Conv", {shuffle(m, six, {1, 2, 3, 5, 6}, {0, 2, 1, 3, 4}, {1, 6, 5, 6}), values(m, {3, 6, 2, 2})}); },
     "Conv Conv"},
    {"NhwcChannelShuffle", [](Model& m, Name x) {
       return conv(m, nchw(m, shuffle(m, nhwc(m, conv(m, x)), {1, 5, 6, 2, 2}, {0, 1, 2, 4, 3}, {1, 5, 6, 4}))); }, "Conv Conv"},
    {"NotAShuffleOfPixels", [](Model& m, Name x) { return conv(m, shuffle(m, x, {1, 2, 2, 5, 6}, {0, 2, 1, 4, 3})); },
     "Reshape Transpose Reshape Conv"},
    {"PixelShuffle", [](Model& m, Name x) {
       const std::string weights = m.node("DequantizeLinear",
           {m.constant(random_tensor({12, 4, 1, 1}, 1, -99, 99).cast(DType::Int8)), values(m, {12}, 0.001, 0.01)}, {{"axis", 0}});
       const std::string y = m.node("Relu", {m.node("Conv", {x, weights, values(m, {12})})});
       return m.node("DepthToSpace", {y}, {{"blocksize", 2}, {"mode", std::string("CRD")}}); }, "Conv Relu DepthToSpace"},

    {"PadBeforeConv", [](Model& m, Name x) { return conv(m, pad(m, x)); }, "Conv"},
    {"PadBeforeAverage", [](Model& m, Name x) { return pool(m, "AveragePool", pad(m, x)); }, "AveragePool"},
    {"NotBeforeAnAverageThatSkipsItsOwn", [](Model& m, Name x) { return pool(m, "AveragePool", pad(m, x), {1, 1, 1, 1}); },
     "Pad AveragePool"},
    {"PadBetweenReluAndMaximum", [](Model& m, Name x) { return pool(m, "MaxPool", pad(m, m.node("Relu", {x}))); },
     "Relu MaxPool"},
    {"NotBeforeAMaximumOfNegatives", [](Model& m, Name x) { return pool(m, "MaxPool", pad(m, x)); }, "Pad MaxPool"},
    {"NotPaddingWithOnes", [](Model& m, Name x) {
       return conv(m, m.node("Pad", {x, m.integers({0, 0, 1, 1, 0, 0, 1, 1}), m.scalar(1)})); }, "Pad Conv"},

    {"NhwcResidual", [](Model& m, Name x) {
       const std::string trunk = m.node("Relu", {m.node("Add", {nhwc(m, conv(m, x)), values(m, {4})})});
       return nchw(m, m.node("Add", {trunk, nhwc(m, conv(m, nchw(m, trunk)))})); }, "Conv Relu Conv Add"},
    {"NhwcAxes", [](Model& m, Name x) {
       const Model::Names halves = m.node_with_outputs("Split", {nhwc(m, conv(m, x))}, 2, {{"axis", 3}});
       const std::string swapped = m.node("Concat", {halves[1], halves[0]}, {{"axis", -1}});
       const std::string cut = m.node("Slice", {swapped, m.integers({0, 1}), m.integers({1, 4})});
       return nchw(m, m.node("Softmax", {m.node("Pad", {cut, m.integers({0, 1, 2, 3, 0, 0, 0, 1})})})); },
     "Conv Split Concat Slice Pad Softmax"},
    {"NhwcSqueezeAndExcite", [](Model& m, Name x) {
       const std::string y = nhwc(m, conv(m, x));
       const std::string mean = m.node("ReduceMean", {y}, {{"axes", Ints{1, 2}}, {"keepdims", 0}});
       return nchw(m, m.node("Mul", {y, m.node("MatMul", {mean, values(m, {4, 4})})})); },
     "Conv ReduceMean Reshape Gemm Reshape Mul"},
    {"TransposeRisesToTheInput", [](Model& m, Name x) {
       const std::string image = nchw(m, m.node("Mul", {x, values(m, {6})}));
       return m.node("Conv", {image, values(m, {2, 6, 1, 1})}); }, "Transpose Mul Conv"},
    {"TransposesAroundARounding", [](Model& m, Name x) { return nchw(m, m.quantized(nhwc(m, conv(m, x)), 0.1)); }, "Conv"},
};
// clang-format on

class Simplify : public ::testing::TestWithParam<Rewrite> {};

TEST_P(Simplify, ComputesTheSameWithTheseNodes) {
  Model model;
  model.output(GetParam().build(model, model.input("x", {1, 4, 5, 6})));
  const Graph original = model.import();
  Graph graph = original;
  simplify(graph);
  expect_well_formed(graph);
  EXPECT_EQ(ops_of(graph), GetParam().ops);
  EXPECT_EQ(graph.outputs, original.outputs);

  const std::vector inputs{random_tensor({1, 4, 5, 6}, 99)};
  const Tensor expected = interpret(original, inputs)[0];
  const Tensor result = interpret(graph, inputs)[0];
  EXPECT_EQ(result.shape(), expected.shape());
  EXPECT_THAT(floats_of(result), Pointwise(FloatNear(1e-5), floats_of(expected)));
}

INSTANTIATE_TEST_SUITE_P(, Simplify, ::testing::ValuesIn(kRewrites), ByName());

TEST(SimplifyQuantized, ScaledWeightsKeepTheirIntegers) {
  Model model;
  const std::string weights = model.node(
      "DequantizeLinear", {model.constant(tensor_of({2, 1, 1}, {-128, 3}, DType::Int8)), model.scalar(0.5)});
  model.output(model.node("Mul", {model.node("Conv", {model.input("x", {1, 1, 1}), weights}),
                                  model.constant(tensor_of({2, 1}, {3, 5}))}));
  Graph graph = model.import();
  simplify(graph);
  const Value& scaled = graph.values.at(graph.nodes[0].inputs[1]);
  EXPECT_THAT(scaled.quantization.value().scales, ElementsAre(1.5, 2.5));
  EXPECT_THAT(floats_of(scaled.constant.value()), ElementsAre(-128 * 1.5, 3 * 2.5));
}

TEST(Interpret, RoundsOnlyIfAskedAndChecksItsInputs) {
  Model model;
  model.output(model.quantized(model.node("Neg", {model.input("x", {3})}), 2, 120));
  const Graph graph = model.import();
  const std::vector inputs{tensor_of({3}, {-1, -3, -99})};
  EXPECT_THAT(floats_of(interpret(graph, inputs)[0]), ElementsAre(0, 4, 14));

  Model::Names seen;
  const InterpretOptions options{false, [&](Name name, const Tensor&) { seen.push_back(name); }};
  EXPECT_THAT(floats_of(interpret(graph, inputs, options)[0]), ElementsAre(1, 3, 99));
  EXPECT_THAT(seen, ElementsAre("x", graph.outputs[0]));
  EXPECT_THAT(refusal_of([&] { interpret(graph, std::vector{tensor_of({1}, {1})}); }),
              HasSubstr("input 'x' must be float32 3, but is float32 1"));
}

TEST(SkipFills, KeepsAFillOutOfAMaximumButForTheWindowsThatHoldIt) {
  for (const float fill : {-HUGE_VALF, -0.5F}) {
    OnnxBuilder model;
    const std::string padded = model.node(
        "Pad",
        {model.input("x", {1, 2, 7, 7}), model.integers({0, 0, 0, 0, 0, 0, 0, 1}), model.scalar(fill)});
    model.output(model.node("MaxPool", {padded}, {{"kernel_shape", Ints{2, 2}}}));
    Graph graph = model.import();
    const std::vector inputs{random_tensor({1, 2, 7, 7}, 1, -2, 0)};
    const Tensor expected = interpret(graph, inputs)[0];
    simplify(graph);
    EXPECT_EQ(ops_of(graph), std::isinf(fill) ? "MaxPool" : "MaxPool Slice Slice Max Concat");
    EXPECT_TRUE(interpret(graph, inputs)[0] == expected);
  }
}

TEST(NarrowProducts, NarrowsFloat64OnlyFromTheFirstProductToTheLast) {
  OnnxBuilder model;
  const std::string weights = model.constant(random_tensor({4, 4}, 1).cast(DType::Float64));
  const std::string epoch = model.scalar(1.7e9F, DType::Float64);
  const std::string x = model.node("Sub", {model.input("x", {1, 4}, DType::Float64), epoch});
  const std::string y =
      model.node("MatMul", {model.node("Relu", {model.node("MatMul", {x, weights})}), weights});
  model.output(model.node("Add", {y, epoch}), DType::Float64);
  Graph graph = model.import();
  simplify(graph);
  expect_well_formed(graph);
  EXPECT_EQ(ops_of(graph), "Sub Cast Gemm Relu Gemm Cast Add");
}

}  // namespace
}  // namespace systile::test
