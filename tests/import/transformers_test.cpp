// The spellings of normalisations, softmaxes and projections that simplify brings to one form.

#include <iterator>
#include <sstream>

#include "import/spellings.h"

namespace systile::test {
namespace {

/// Two axes of its input have one length, so that taking the wrong one changes no shape.
struct Lanes : Speller {
  std::string x = input("x", {2, 6, 6});

  std::string reduce(Name op, Name y, int64_t axis = -1, int64_t keeps = 1) {
    if (op == "ReduceSum") return node(op, {y, integers({axis})}, {{"keepdims", keeps}});
    return node(op, {y}, {{"axes", Ints{axis}}, {"keepdims", keeps}});
  }
  std::string mean(Name y, int64_t axis = -1) { return reduce("ReduceMean", y, axis); }
  std::string centred(int64_t axis = -1) { return node("Sub", {x, mean(x, axis)}); }
  std::string squared(Name y) { return node("Pow", {y, scalar(2)}); }
  std::string root(Name variance) { return node("Sqrt", {node("Add", {variance, scalar(0.01)})}); }
  std::string deviation(Name y, int64_t axis = -1) { return root(mean(squared(y), axis)); }
  std::string inverse(Name y) { return node("Reciprocal", {y}); }
  std::string affine(Name y, const Shape& shape = {6}) {
    return node("Add", {node("Mul", {values(shape), y}), values(shape)});
  }
  std::string standard(int64_t axis = -1) {
    const std::string y = centred(axis);
    return node("Div", {y, deviation(y, axis)});
  }
  /// Keras's x * gains + (shifts - mean * gains).
  std::string keras(const char* op) {
    const std::string means = mean(x);
    const std::string y = node("Sub", {x, means});
    const std::string gains = node("Mul", {inverse(root(mean(node("Mul", {y, y})))), values({6})});
    return node("Add", {node("Mul", {x, gains}), node(op, {values({6}), node("Mul", {means, gains})})});
  }
  std::string l2(float floor) {
    const std::string norms = node("Clip", {reduce("ReduceL2", x), scalar(floor)});
    return node("Div", {x, node("Expand", {norms, integers({2, 6, 6})})});
  }
  std::string slice(Name y, int64_t axis, int64_t begin, int64_t end) {
    return node("Slice", {y, integers({begin}), integers({end}), integers({axis})});
  }
  /// With the tokens on the last axis but one.
  std::string attend(const Names& parts) {
    const std::string scores = node("MatMul", {parts[0], transpose(parts[1], {0, 1, 3, 2})});
    return node("MatMul", {node("Softmax", {scores}), parts[2]});
  }
};

struct Spelling {
  const char* name;
  std::string (*build)(Lanes&);
  /// The operators that remain, in any order, but for Reshapes. Null if they must be those of the model.
  const char* ops;
};

constexpr char kThreeGemms[] = "Gemm Gemm Gemm Transpose Transpose Transpose MatMul Softmax MatMul";

// clang-format off
const std::vector<Spelling> kSpellings{
    {"LayerNormBeforeOpset17", [](Lanes& m) { return m.affine(m.standard()); }, "LayerNormalization"},
    {"LayerNormThenAffine", [](Lanes& m) { return m.affine(m.node("LayerNormalization", {m.x, m.values({6})}), {1, 1, 6}); },
     "LayerNormalization"},
    {"Keras", [](Lanes& m) { return m.keras("Sub"); }, "LayerNormalization"},
    {"MeanOfSquaresLessSquareOfMean", [](Lanes& m) {
       const auto mean = [&](Name y) { return m.node("Div", {m.reduce("ReduceSum", y, 2, 0), m.scalar(6)}); };
       const auto column = [&](Name y) { return m.node("Unsqueeze", {y, m.integers({2})}); };
       const std::string means = mean(m.x);
       const std::string variance = m.node("Max", {m.scalar(0), m.node("Sub", {mean(m.squared(m.x)), m.squared(means)})});
       const std::string gains = m.node("Mul", {m.inverse(m.root(column(variance))), m.values({6})});
       return m.node("Mul", {m.node("Sub", {m.x, column(means)}), gains}); }, "LayerNormalization"},
    {"ChannelsFirst", [](Lanes& m) {
       return m.affine(m.node("Div", {m.centred(1), m.deviation(m.centred(1), 1)}), {6, 1}); },
     "Transpose LayerNormalization Transpose"},
    {"RmsNormOfCentredValues", [](Lanes& m) {
       return m.node("Add", {m.node("SimplifiedLayerNormalization", {m.centred(), m.values({6})}), m.values({6})}); },
     "LayerNormalization"},
    {"RmsNormOfCentredChannels", [](Lanes& m) {
       return m.node("SimplifiedLayerNormalization", {m.transpose(m.centred(1), {0, 2, 1}), m.values({6})}); },
     "Transpose LayerNormalization"},
    {"NotCentredAlongAnotherAxis", [](Lanes& m) { return m.node("SimplifiedLayerNormalization", {m.centred(1), m.values({6})}); },
     nullptr},
    {"Llama", [](Lanes& m) {
       const std::string y = m.node("Cast", {m.x}, {{"to", 1}});
       const std::string normed = m.node("Mul", {y, m.node("Div", {m.scalar(1), m.deviation(y)})});
       return m.node("Mul", {m.values({6}), m.node("Cast", {normed}, {{"to", 10}})}); }, "RMSNormalization"},
    {"GemmaOfAProduct", [](Lanes& m) {
       const std::string y = m.times(m.x, 3);
       const std::string variance = m.node("Add", {m.mean(m.squared(y)), m.scalar(0.1)});
       const std::string normed = m.node("Mul", {y, m.node("Pow", {variance, m.scalar(-0.5)})});
       return m.node("Mul", {normed, m.node("Add", {m.scalar(1), m.values({6})})}); }, "Mul RMSNormalization"},
    {"RmsNormKeepsItsBiasApart", [](Lanes& m) { return m.affine(m.node("Div", {m.x, m.deviation(m.x)})); },
     "RMSNormalization Add"},
    {"L2", [](Lanes& m) { return m.l2(1e-12); }, "RMSNormalization"},
    {"LpNormalization", [](Lanes& m) { return m.node("LpNormalization", {m.x}); }, "RMSNormalization"},

    {"NotL1", [](Lanes& m) { return m.node("LpNormalization", {m.x}, {{"p", 1}}); }, nullptr},
    {"NotAFloorThatMatters", [](Lanes& m) { return m.l2(1.5); }, nullptr},
    {"NotKerasWithAnotherSign", [](Lanes& m) { return m.keras("Add"); }, nullptr},
    {"NotAcrossTwoAxes", [](Lanes& m) { return m.node("Div", {m.centred(1), m.deviation(m.centred(2))}); }, nullptr},
    {"NotUncentredOverADeviation", [](Lanes& m) { return m.node("Div", {m.x, m.deviation(m.centred())}); }, nullptr},
    {"NotOverAVariance", [](Lanes& m) { return m.node("Div", {m.x, m.mean(m.squared(m.x))}); }, nullptr},
    {"NotAnEpsilonOutsideTheRoot", [](Lanes& m) {
       return m.node("Div", {m.x, m.node("Add", {m.deviation(m.x), m.scalar(0.1)})}); }, nullptr},
    {"NotBroadcastAcross", [](Lanes& m) { return m.node("Div", {m.x, m.reshape(m.deviation(m.x), {2, 1, 6})}); }, nullptr},
    {"NotAcrossARounding", [](Lanes& m) { return m.node("Div", {m.x, m.quantized(m.deviation(m.x), 0.1)}); }, nullptr},

    {"Softmax", [](Lanes& m) {
       const std::string powers = m.node("Exp", {m.node("Sub", {m.x, m.reduce("ReduceMax", m.x, 1)})});
       return m.node("Div", {powers, m.reduce("ReduceSum", powers, 1)}); }, "Softmax"},
    {"SoftmaxLessAnotherMaximum", [](Lanes& m) {
       const std::string powers = m.node("Exp", {m.node("Sub", {m.x, m.reduce("ReduceMax", m.x, 1)})});
       return m.node("Mul", {m.inverse(m.reduce("ReduceSum", powers)), powers}); }, "ReduceMax Sub Softmax"},
    {"NotOverAnotherSum", [](Lanes& m) {
       return m.node("Div", {m.node("Exp", {m.x}), m.reduce("ReduceSum", m.node("Exp", {m.node("Neg", {m.x})}))}); }, nullptr},

    {"ProjectionsSplit", [](Lanes& m) {
       Lanes::Names parts = m.node_with_outputs("Split", {m.linear(m.x, 6, 24)}, 3, {{"axis", -1}});
       for (std::string& part : parts) part = m.transpose(m.reshape(part, {2, 6, 2, 4}), {0, 2, 1, 3});
       return m.attend(parts); }, kThreeGemms},
    {"ProjectionsGathered", [](Lanes& m) {
       const std::string all = m.transpose(m.reshape(m.linear(m.x, 6, 24), {2, 6, 3, 2, 4}), {2, 0, 3, 1, 4});
       const auto part = [&](float index) { return m.node("Gather", {all, m.scalar(index, DType::Int64)}); };
       return m.attend({part(0), part(1), part(-1)}); },
     "Gemm Gemm Gemm Transpose Transpose Transpose Transpose MatMul Softmax MatMul"},
    {"ProjectionsSlicedFromEachHead", [](Lanes& m) {
       const std::string all = m.transpose(m.reshape(m.linear(m.x, 6, 24), {2, 6, 2, 12}), {0, 2, 1, 3});
       return m.attend({m.slice(all, 3, 0, 3), m.slice(all, 3, 3, 6), m.slice(all, -1, -6, 99)}); }, kThreeGemms},
    {"NotPartsThatOverlap", [](Lanes& m) {
       const std::string all = m.reshape(m.linear(m.x, 6, 8), {2, 1, 6, 8});
       return m.attend({m.slice(all, 3, 0, 4), m.slice(all, 3, 2, 6), m.slice(all, 3, 4, 8)}); },
     "Gemm Slice Slice Slice Transpose MatMul Softmax MatMul"},
    {"NotPartsOfTheTokens", [](Lanes& m) {
       return m.attend(m.node_with_outputs("Split", {m.reshape(m.linear(m.x, 6, 8), {2, 1, 6, 8})}, 3, {{"axis", 2}})); },
     "Gemm Split Transpose MatMul Softmax MatMul"},
    {"NotPartsWithNoAttention", [](Lanes& m) {
       return m.node("Mul", m.node_with_outputs("Split", {m.linear(m.x, 6, 8)}, 2, {{"axis", -1}})); }, "Gemm Split Mul"},
};
// clang-format on

std::multiset<std::string> work_in(const std::string& ops) {
  std::istringstream words(ops);
  std::multiset<std::string> work{std::istream_iterator<std::string>(words), {}};
  work.erase("Reshape");
  work.erase("Identity");
  return work;
}

class Recognise : public ::testing::TestWithParam<Spelling> {};

TEST_P(Recognise, ComputesTheSameWithTheseNodes) {
  Lanes model;
  model.output(GetParam().build(model));
  const Graph graph = model.checked([](Graph& changed) { simplify(changed); });
  const char* ops = GetParam().ops;
  EXPECT_EQ(work_in(ops_of(graph)), work_in(ops != nullptr ? ops : ops_of(model.import())));
}

INSTANTIATE_TEST_SUITE_P(, Recognise, ::testing::ValuesIn(kSpellings), ByName());

}  // namespace
}  // namespace systile::test
