#include <cmath>

#include "import/spellings.h"
#include "simplify/passes.h"

namespace systile::test {
namespace {

constexpr float kLowest = std::numeric_limits<float>::lowest();

/// Two samples of 5 tokens, of which the second sample's last two are padding.
struct Block : Speller {
  using Speller::Speller;

  std::string x = input("x", {2, 5, 12});

  std::string seen() {
    return data("seen", tensor_of({2, 1, 1, 5}, {1, 1, 1, 1, 1, 1, 1, 1, 0, 0}, DType::Bool));
  }
  std::string causal() {
    return node("Trilu", {constant(tensor_of({5, 5}, Floats(25, 1), DType::Bool))}, {{"upper", 0}});
  }
  std::string heads(int64_t count = 4, const Ints& order = {0, 2, 1, 3}) {
    return transpose(reshape(linear(x, 12, 3 * count), {2, 5, count, 3}), order);
  }
  std::string scores() { return node("MatMul", {heads(), heads(4, {0, 2, 3, 1})}); }
  std::string join(Name y) { return linear(reshape(transpose(y, {0, 2, 1, 3}), {2, 5, 12}), 12, 12); }
  std::string weigh(Name shares) { return join(node("MatMul", {shares, heads()})); }
  std::string finish(Name masked) { return weigh(node("Softmax", {masked})); }
  std::string guarded(Name masked) {
    const std::string shares = node("Softmax", {masked});
    return weigh(node("Where", {node("IsNaN", {shares}), scalar(0), shares}));
  }
  std::string repeated_heads() {
    const std::string apart = node("Unsqueeze", {heads(2), integers({2})});
    return reshape(node("Expand", {apart, integers({2, 2, 2, 5, 3})}), {2, 4, 5, 3});
  }
};

struct Spelling {
  const char* name;
  std::string (*build)(Block&);
  /// The shapes of the ScaledAttention's keys and mask, or "" if there must be none.
  const char* shapes;
  int64_t opset = 17;
};

// clang-format off
const std::vector<Spelling> kSpellings{
    {"Eager", [](Block& b) { return b.finish(b.node("Div", {b.scores(), b.scalar(1.7)})); }, "2x4x5x3"},
    {"DynamoWithItsDetour", [](Block& b) {
       const std::string keys = b.reshape(b.transpose(b.reshape(b.heads(), {8, 5, 3}), {0, 2, 1}), {2, 4, 3, 5});
       const std::string scores = b.node("MatMul", {b.times(b.heads(), 0.7), b.times(keys, 0.7)});
       const std::string all = b.constant(tensor_of({1, 1, 5, 1}, Floats(5, 1), DType::Bool));
       const std::string mask = b.node("Where", {b.node("And", {all, b.seen()}), b.scalar(0), b.scalar(kLowest)});
       return b.guarded(b.node("Add", {scores, mask})); }, "2x4x5x3 2x1x1x5"},
    {"ExpandedMask", [](Block& b) {
       const std::string wide = b.node("Cast", {b.node("Expand", {b.seen(), b.integers({2, 1, 5, 5})})}, {{"to", 1}});
       return b.finish(b.node("Add", {b.times(b.node("Sub", {b.scalar(1), wide}), -1e4), b.scores()})); }, "2x4x5x3 2x1x1x5"},
    {"MaskOfZeros", [](Block& b) { return b.finish(b.node("Add", {b.scores(), b.values({5, 5}, 0, 0)})); }, "2x4x5x3"},
    {"MaskedFill", [](Block& b) {
       return b.finish(b.node("Where", {b.node("Not", {b.seen()}), b.scalar(kLowest), b.scores()})); }, "2x4x5x3 2x1x1x5"},
    {"CausalPaddedAndBiasedThenScaled", [](Block& b) {
       const std::string biased = b.node("Sub", {b.scores(), b.values({4, 1, 5})});
       const std::string past = b.node("Where", {b.causal(), biased, b.scalar(kLowest)});
       return b.finish(b.times(b.node("Where", {b.seen(), past, b.scalar(-HUGE_VALF)}), 0.5)); }, "2x4x5x3 2x4x5x5"},
    {"CausalWithASmallFill", [](Block& b) { return b.finish(b.node("Where", {b.causal(), b.scores(), b.scalar(-1e4)})); },
     "2x4x5x3 1x1x5x5"},
    {"QueriesThatSeeNothing", [](Block& b) {
       return b.guarded(b.node("Where", {b.reshape(b.seen(), {2, 1, 5, 1}), b.scores(), b.scalar(-HUGE_VALF)})); },
     "2x4x5x3 2x1x5x1"},
    {"RepeatedKeyHeads", [](Block& b) {
       const std::string scores = b.node("MatMul", {b.heads(), b.transpose(b.repeated_heads(), {0, 1, 3, 2})});
       return b.join(b.node("MatMul", {b.node("Softmax", {scores}), b.repeated_heads()})); }, "2x2x5x3"},
    {"OneKeyHeadByBroadcasting", [](Block& b) {
       const std::string scores = b.node("MatMul", {b.heads(), b.heads(1, {0, 2, 3, 1})});
       return b.join(b.node("MatMul", {b.node("Softmax", {scores}), b.heads(1)})); }, "2x1x5x3"},
    {"StacksOfThreeDimensions", [](Block& b) {
       const auto stack = [&] { return b.reshape(b.heads(), {8, 5, 3}); };
       const std::string scores = b.node("MatMul", {stack(), b.transpose(stack(), {0, 2, 1})});
       const std::string seen = b.reshape(b.node("Expand", {b.seen(), b.integers({2, 4, 1, 5})}), {8, 1, 5});
       const std::string shares = b.node("Softmax", {b.node("Where", {seen, scores, b.scalar(-1e9)})});
       return b.join(b.reshape(b.node("MatMul", {shares, stack()}), {2, 4, 5, 3})); }, "2x4x5x3 2x1x1x5"},
    {"TwoDimensions", [](Block& b) {
       const std::string rows = b.reshape(b.x, {10, 12});
       const std::string scores = b.node("Gemm", {b.linear(rows, 12, 4), b.linear(rows, 12, 4)}, {{"transB", 1}, {"alpha", 0.5F}});
       return b.node("MatMul", {b.node("Softmax", {scores}), b.linear(rows, 12, 6)}); }, "1x1x10x4"},
    {"KeysTimesQueries", [](Block& b) {
       const std::string scores = b.node("Add", {b.transpose(b.scores(), {0, 1, 3, 2}), b.values({5})});
       return b.finish(scores); }, "2x4x5x3 1x1x1x5"},
    {"ValuesTimesShares", [](Block& b) {
       const std::string shares = b.transpose(b.node("Softmax", {b.scores()}), {0, 1, 3, 2});
       return b.join(b.transpose(b.node("MatMul", {b.heads(4, {0, 2, 3, 1}), shares}), {0, 1, 3, 2})); }, "2x4x5x3"},
    {"OnnxAttention", [](Block& b) {
       return b.join(b.node("Attention", {b.heads(), b.heads(2), b.heads(2)}, {{"is_causal", 1}})); }, "2x2x5x3 1x1x5x5", 23},
    {"RuntimeAttention", [](Block& b) {
       const std::string lengths = b.data("lengths", tensor_of({2}, {5, 3}, DType::Int32));
       return b.node("com.microsoft.Attention", {b.x, b.values({12, 36}), b.values({36}), lengths}, {{"num_heads", 4}}); },
     "2x4x5x3 2x1x1x5"},
    {"RuntimeGroupQueryAttention", [](Block& b) {
       const Block::Names inputs{b.linear(b.x, 12, 24), "", "", "", "", b.constant(tensor_of({2}, {4, 4}, DType::Int32)),
                                 b.scalar(5, DType::Int32)};
       return b.node("com.microsoft.GroupQueryAttention", inputs, {{"num_heads", 4}, {"kv_num_heads", 2}}); },
     "2x2x5x3 1x1x5x5"},

    {"NotAlongTheQueries", [](Block& b) { return b.weigh(b.node("Softmax", {b.scores()}, {{"axis", 2}})); }, ""},
    {"NotWithANegativeScale", [](Block& b) { return b.finish(b.times(b.scores(), -1)); }, ""},
    {"NotWithAMildFill", [](Block& b) { return b.finish(b.node("Where", {b.causal(), b.scores(), b.scalar(-2)})); }, ""},
    {"NotWhereAWholeRowMayBeFilled", [](Block& b) {
       return b.finish(b.node("Where", {b.reshape(b.seen(), {2, 1, 5, 1}), b.scores(), b.scalar(-1e4)})); }, ""},
    {"NotWithRoundedScores", [](Block& b) { return b.finish(b.quantized(b.scores(), 0.1)); }, ""},
    {"NotWithRoundedShares", [](Block& b) { return b.weigh(b.quantized(b.node("Softmax", {b.scores()}), 0.01)); }, ""},
    {"NotWhenTheSharesAreAnOutput", [](Block& b) {
       const std::string shares = b.node("Softmax", {b.scores()});
       b.output(shares);
       return b.weigh(b.node("Where", {b.node("IsNaN", {shares}), b.scalar(0), shares})); }, ""},
    {"NotWhenTheScoresAreAnOutput", [](Block& b) {
       const std::string scores = b.scores();
       b.output(scores);
       return b.finish(scores); }, ""},
};
// clang-format on

/// The operators between a value and the Gemm that it comes from, last first.
std::string way_from_gemm(const Graph& graph, std::string name) {
  std::string ops;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->outputs[0] != name) continue;
    if (node->op == "Gemm") break;
    ops += node->op;
    name = node->inputs[0];
  }
  return ops;
}

class FuseAttention : public ::testing::TestWithParam<Spelling> {};

TEST_P(FuseAttention, ComputesTheSameInOneForm) {
  Block block(GetParam().opset);
  block.output(GetParam().build(block));
  const Graph graph = block.checked([](Graph& changed) {
    simplify(changed);
    fuse_attention(changed);
  });
  std::string shapes;
  for (const host::Node& node : graph.nodes) {
    if (node.op != "ScaledAttention") continue;
    shapes += to_string(graph.values.at(node.inputs[1]).shape);
    if (node.inputs.size() > 3) shapes += " " + to_string(graph.values.at(node.inputs[3]).shape);
    for (size_t i = 0; i < 3; ++i)
      EXPECT_THAT(way_from_gemm(graph, node.inputs[i]), ::testing::AnyOf("TransposeReshape", "Reshape"));
    EXPECT_THAT(ops_of(graph),
                ::testing::ContainsRegex("ScaledAttention (Transpose )?Reshape( Gemm Reshape)?$"));
  }
  EXPECT_EQ(shapes, GetParam().shapes) << ops_of(graph);
}

INSTANTIATE_TEST_SUITE_P(, FuseAttention, ::testing::ValuesIn(kSpellings), ByName());

TEST(ScaledAttention, EqualsItsProductsOverSeveralBlocksOfQueries) {
  Speller model;
  const std::string keys = model.input("k", {1, 1, 4, 70});
  const std::string scores = model.node("MatMul", {model.input("q", {1, 2, 150, 4}), keys});
  const std::string shares =
      model.node("Softmax", {model.node("Add", {scores, model.input("mask", {150, 70})})});
  model.output(model.node("MatMul", {shares, model.input("v", {1, 1, 70, 6})}));
  EXPECT_THAT(ops_of(model.checked(fuse_attention)), ::testing::EndsWith("ScaledAttention"));
}

}  // namespace
}  // namespace systile::test
