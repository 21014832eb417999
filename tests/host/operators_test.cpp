// Every operator against values worked out from its definition.

#include <systile/host/operators.h>

#include <cmath>
#include <set>

#include "host/helpers.h"

namespace systile::test {
namespace {

constexpr auto kNone = std::nullopt;
constexpr double kInf = HUGE_VAL;

struct Case {
  std::string op;
  Attributes attributes;
  Operands inputs;
  std::vector<Tensor> outputs;
};
using Cases = std::vector<Case>;

Tensor flags(const Numbers& values) { return typed(DType::Bool, {std::ssize(values)}, values); }
Tensor u8(const Shape& shape, const Numbers& values) { return typed(DType::UInt8, shape, values); }
Tensor i8(const Shape& shape, const Numbers& values) { return typed(DType::Int8, shape, values); }
Tensor i32(const Shape& shape, const Numbers& values) { return typed(DType::Int32, shape, values); }

Case at_three_points(const std::string& op, const Numbers& values, const Attributes& attributes = {}) {
  return {op, attributes, {floats({-2, 0, 1})}, {floats(values)}};
}

Cases one_input_cases() {
  return {
      at_three_points("Abs", {2, 0, 1}),
      at_three_points("Acos", {NAN, 1.570796, 0}),
      at_three_points("Asin", {NAN, 0, 1.570796}),
      at_three_points("Atan", {-1.107149, 0, 0.785398}),
      at_three_points("Celu", {-1.264241, 0, 1}, {{"alpha", 2.0F}}),
      at_three_points("Cos", {-0.416147, 1, 0.540302}),
      at_three_points("Cosh", {3.762196, 1, 1.543081}),
      at_three_points("Elu", {-0.864665, 0, 1}),
      at_three_points("Erf", {-0.995322, 0, 0.842701}),
      at_three_points("Exp", {0.135335, 1, 2.718282}),
      at_three_points("Gelu", {-0.045500, 0, 0.841345}),
      at_three_points("Gelu", {-0.045402, 0, 0.841192}, {{"approximate", "tanh"}}),
      at_three_points("HardSigmoid", {0.1, 0.5, 0.7}),
      at_three_points("HardSwish", {-0.333333, 0, 0.666667}),
      at_three_points("Identity", {-2, 0, 1}),
      at_three_points("LeakyRelu", {-0.02, 0, 1}),
      at_three_points("Log", {NAN, -kInf, 0}),
      at_three_points("Mish", {-0.252501, 0, 0.865098}),
      at_three_points("Neg", {2, 0, -1}),
      at_three_points("Reciprocal", {-0.5, kInf, 1}),
      at_three_points("Relu", {0, 0, 1}),
      at_three_points("Selu", {-1.520166, 0, 1.050701}),
      at_three_points("Sigmoid", {0.119203, 0.5, 0.731059}),
      at_three_points("Sign", {-1, 0, 1}),
      at_three_points("Sin", {-0.909297, 0, 0.841471}),
      at_three_points("Sinh", {-3.626860, 0, 1.175201}),
      at_three_points("Softplus", {0.126928, 0.693147, 1.313262}),
      at_three_points("Softsign", {-0.666667, 0, 0.5}),
      at_three_points("Swish", {-0.238406, 0, 0.731059}),
      at_three_points("Tan", {2.185040, 0, 1.557408}),
      at_three_points("Tanh", {-0.964028, 0, 0.761594}),
      at_three_points("ThresholdedRelu", {0, 0, 1}, {{"alpha", 0.5F}}),
      {"Softplus", {}, {floats({1000, -1000})}, {floats({1000, 0})}},
      {"Sqrt", {}, {floats({9, -1})}, {floats({3, NAN})}},
      {"Ceil", {}, {floats({-1.5, 1.25})}, {floats({-1, 2})}},
      {"Round", {}, {floats({0.5, 1.5, -2.5})}, {floats({0, 2, -2})}},
      {"Floor",
       {},
       {typed(DType::Float16, {3}, {-0x1p-24, 2.5, kInf})},
       {typed(DType::Float16, {3}, {-1, 2, kInf})}},
      {"Clip", {}, {floats({-9, 7, NAN}), kNone, floats({}, {6})}, {floats({-9, 6, NAN})}},
      {"Clip", {}, {ints({-9, INT64_MAX}), ints({}, {0})}, {ints({0, INT64_MAX})}},
      {"Cast", {{"to", 6}}, {floats({-1.9, 2.9})}, {i32({2}, {-1, 2})}},
      {"IsInf", {{"detect_negative", 0}}, {floats({-kInf, NAN, kInf})}, {flags({0, 0, 1})}},
      {"DynamicQuantizeLinear",
       {},
       {floats({-1, 0, 1.55})},
       {u8({3}, {0, 100, 255}), floats({}, {0.01}), u8({}, {100})}},
      {"IsNaN", {}, {floats({NAN, kInf})}, {flags({1, 0})}},
      {"Not", {}, {flags({1, 0})}, {flags({0, 1})}},
  };
}

Cases broadcasting_cases() {
  const Operands around_two{ints({1, 2, 3}), ints({}, {2})};
  const Operands truths{flags({0, 0, 1, 1}), flags({0, 1, 0, 1})};
  return {
      {"Add", {}, {counting({2, 1}), floats({10, 20})}, {floats({2, 2}, {11, 21, 12, 22})}},
      {"Add", {}, {ints({INT64_MAX - 1}), ints({1})}, {ints({INT64_MAX})}},
      {"Add", {}, {zeros({0, 2}), zeros({2})}, {zeros({0, 2})}},
      {"Sub", {}, {u8({1}, {1}), u8({1}, {2})}, {u8({1}, {255})}},
      {"Mul", {}, {counting({2, 2}), floats({2, 1}, {10, -1})}, {floats({2, 2}, {10, 20, -3, -4})}},
      {"Div", {}, {ints({-7, INT64_MIN}), ints({2, -1})}, {ints({-3, INT64_MIN})}},
      {"Mod", {}, {ints({-7, 7}), ints({3, -3})}, {ints({2, -2})}},
      {"Mod", {{"fmod", 1}}, {floats({-7.5}), floats({3})}, {floats({-1.5})}},
      {"Pow", {}, {floats({4, 2}), ints({2, -1})}, {floats({16, 0.5})}},
      {"Pow", {}, {ints({3}), ints({39})}, {ints({4052555153018976267})}},
      {"Max", {}, {floats({1, NAN, 5}), floats({2}), floats({3})}, {floats({3, NAN, 5})}},
      {"Min", {}, around_two, {ints({1, 2, 2})}},
      {"Sum", {}, {floats({1, 2}), floats({10}), floats({100})}, {floats({111, 112})}},
      {"Mean", {}, {floats({1, 2}), floats({4})}, {floats({2.5, 3})}},
      {"PRelu", {}, {floats({2, 2}, {-1, -1, 2, 2}), floats({0.5, 3})}, {floats({2, 2}, {-0.5, -3, 2, 2})}},
      {"Equal", {}, around_two, {flags({0, 1, 0})}},
      {"Less", {}, around_two, {flags({1, 0, 0})}},
      {"LessOrEqual", {}, around_two, {flags({1, 1, 0})}},
      {"Greater", {}, around_two, {flags({0, 0, 1})}},
      {"GreaterOrEqual", {}, around_two, {flags({0, 1, 1})}},
      {"And", {}, truths, {flags({0, 0, 0, 1})}},
      {"Or", {}, truths, {flags({0, 1, 1, 1})}},
      {"Xor", {}, truths, {flags({0, 1, 1, 0})}},
      {"Where", {}, {flags({1, 0}), ints({2, 1}, {7, 8}), ints({0})}, {ints({2, 2}, {7, 0, 8, 0})}},
  };
}

Cases product_and_pool_cases() {
  const Tensor square = counting({1, 1, 3, 3});
  const Tensor line = counting({1, 1, 4});
  const Attributes overhanging{
      {"kernel_shape", Ints{3}}, {"strides", Ints{2}}, {"pads", Ints{1, 1}}, {"ceil_mode", 1}};
  Attributes counting_pads = overhanging;
  counting_pads["count_include_pad"] = 1;
  return {
      {"Conv",
       {},
       {square, counting({1, 1, 2, 2}), floats({100})},
       {floats({1, 1, 2, 2}, {137, 147, 167, 177})}},
      {"Conv",
       {{"auto_pad", "SAME_LOWER"}},
       {line, floats({1, 1, 2}, {10, 1})},
       {floats({1, 1, 4}, {1, 12, 23, 34})}},
      {"ConvTranspose",
       {{"strides", Ints{2}}, {"output_padding", Ints{1}}},
       {counting({1, 1, 2}), counting({1, 1, 3})},
       {floats({1, 1, 6}, {1, 2, 5, 4, 6, 0})}},
      {"ConvInteger",
       {{"pads", Ints{1, 0}}},
       {u8({1, 1, 2}, {11, 13}), i8({2, 1, 2}, {1, 2, 1, 2}), u8({}, {10}), i8({2}, {0, 1})},
       {i32({1, 2, 2}, {2, 7, 1, 3})}},
      {"Gemm",
       {{"transB", 1}, {"alpha", 2.0F}, {"beta", 0.5F}},
       {counting({1, 2}), counting({2, 2}), floats({2, 4})},
       {floats({1, 2}, {11, 24})}},
      {"MatMul", {}, {counting({2, 1, 2}), floats({10, 1})}, {floats({2, 1}, {12, 34})}},
      {"MatMul", {}, {zeros({2, 0}), zeros({0, 1})}, {zeros({2, 1})}},
      {"ScaledAttention",
       {{"scale", 0.5F}},
       {floats({1, 2, 1, 1}, {2.1972246, 1}), floats({1, 1, 2, 1}, {0, 1}), floats({1, 1, 2, 1}, {4, 8}),
        floats({1, 2, 1, 1}, {7, -HUGE_VAL})},
       {floats({1, 2, 1, 1}, {7, 0})}},
      {"MatMulInteger",
       {},
       {u8({2, 2}, {1, 2, 3, 4}), i8({2, 1}, {-1, 5}), u8({2}, {0, 3}), i8({}, {1})},
       {i32({2, 1}, {6, 4})}},
      {"MaxPool",
       {{"kernel_shape", Ints{2, 2}}},
       {square},
       {floats({1, 1, 2, 2}, {5, 6, 8, 9}), ints({1, 1, 2, 2}, {4, 5, 7, 8})}},
      {"MaxPool", overhanging, {i8({1, 1, 4}, {-5, -6, -7, -8})}, {i8({1, 1, 3}, {-5, -6, -8})}},
      {"AveragePool", overhanging, {line}, {floats({1, 1, 3}, {1.5, 3, 4})}},
      {"AveragePool", counting_pads, {line}, {floats({1, 1, 3}, {1, 3, 2})}},
      {"AveragePool",
       {{"kernel_shape", Ints{2}}, {"dilations", Ints{2}}},
       {line},
       {floats({1, 1, 2}, {2, 3})}},
      {"GlobalAveragePool", {}, {counting({1, 2, 1, 2})}, {floats({1, 2, 1, 1}, {1.5, 3.5})}},
      {"GlobalMaxPool", {}, {line}, {floats({1, 1, 1}, {4})}},
  };
}

Cases statistics_cases() {
  const Tensor table = counting({2, 3});
  const Attributes exact{{"epsilon", 0.0F}};
  const Attributes dropping{{"keepdims", 0}};
  return {
      {"BatchNormalization",
       {{"epsilon", 1.0F}},
       {counting({1, 2}), floats({4, 3}), floats({10, 20}), floats({0, 1}), floats({3, 8})},
       {floats({1, 2}, {12, 21})}},
      {"InstanceNormalization",
       exact,
       {floats({1, 2, 2}, {1, 3, 9, 1}), floats({2, 3}), floats({0, 1})},
       {floats({1, 2, 2}, {-2, 2, 4, -2})}},
      {"LayerNormalization",
       exact,
       {floats({1, 2}, {1, 5}), floats({2, 3})},
       {floats({1, 2}, {-2, 3}), floats({1, 1}, {3}), floats({1, 1}, {0.5})}},
      {"Softmax",
       {{"axis", 0}},
       {floats({2, 2}, {1000, 0, 1001, -kInf})},
       {floats({2, 2}, {0.268941, 1, 0.731059, 0})}},
      {"LogSoftmax", {}, {floats({0, 1})}, {floats({-1.313262, -0.313262})}},
      {"ReduceSum", {}, {table, ints({0})}, {floats({1, 3}, {5, 7, 9})}},
      {"ReduceSum", {{"noop_with_empty_axes", 1}}, {table}, {table}},
      {"ReduceMean", dropping, {table, ints({-1})}, {floats({2, 5})}},
      {"ReduceMax", dropping, {table}, {floats({}, {6})}},
      {"ReduceMax", {}, {zeros({0})}, {floats({-kInf})}},
      {"ReduceMin", dropping, {table, ints({1})}, {floats({1, 4})}},
      {"ReduceProd", {}, {ints({2, 3, 4})}, {ints({24})}},
      {"ReduceLogSumExp", {}, {floats({1000, -kInf})}, {floats({1000})}},
      {"ReduceLogSumExp", {}, {floats({-kInf, -kInf})}, {floats({-kInf})}},
      {"ReduceLogSumExp", {}, {floats({0, 0})}, {floats({0.69314718})}},
      {"ReduceL1", {}, {floats({3, -4})}, {floats({7})}},
      {"ReduceL2", {}, {floats({3, -4})}, {floats({5})}},
      {"ReduceSumSquare", {}, {floats({3, -4})}, {floats({25})}},
      {"ArgMax", {{"select_last_index", 1}}, {floats({5, 1, 5})}, {ints({2})}},
      {"ArgMin", dropping, {floats({2, 2}, {1, 4, 1, 3})}, {ints({0, 1})}},
      {"TopK", {}, {floats({3, 9, 3, 1}), ints({3})}, {floats({9, 3, 3}), ints({1, 0, 2})}},
      {"CumSum",
       {{"exclusive", 1}, {"reverse", 1}},
       {table, ints({}, {1})},
       {floats({2, 3}, {5, 3, 0, 11, 6, 0})}},
      {"QuantizeLinear",
       {},
       {floats({1, 3, -999, 999}), floats({}, {2}), i8({}, {1})},
       {i8({4}, {1, 3, -128, 127})}},
      {"QuantizeLinear",
       {{"axis", 0}, {"block_size", 2}},
       {floats({4, 8, 8}), floats({1, 4})},
       {u8({3}, {4, 8, 2})}},
      {"DequantizeLinear",
       {{"axis", 0}},
       {u8({2, 1}, {0, 255}), floats({0.5, 2}), u8({2}, {128, 5})},
       {floats({2, 1}, {-64, 500})}},
  };
}

Cases layout_cases() {
  const Tensor table = counting({2, 3});
  const Tensor three = counting({3});
  const Tensor deep = counting({1, 8, 1, 1});
  const Tensor wide = floats({1, 2, 2, 2}, {1, 3, 5, 7, 2, 4, 6, 8});
  return {
      {"Reshape", {}, {table, ints({0, -1, 1})}, {counting({2, 3, 1})}},
      {"Flatten", {{"axis", 2}}, {table}, {counting({6, 1})}},
      {"Squeeze", {}, {deep, ints({-1})}, {counting({1, 8, 1})}},
      {"Unsqueeze", {}, {three, ints({-1, 0})}, {counting({1, 3, 1})}},
      {"Transpose", {}, {table}, {floats({3, 2}, {1, 4, 2, 5, 3, 6})}},
      {"Expand", {}, {counting({2, 1}), ints({2})}, {floats({2, 2}, {1, 1, 2, 2})}},
      {"Tile", {}, {counting({1, 2}), ints({2, 2})}, {floats({2, 4}, {1, 2, 1, 2, 1, 2, 1, 2})}},
      {"DepthToSpace", {{"blocksize", 2}}, {deep}, {wide}},
      {"DepthToSpace", {{"blocksize", 2}, {"mode", "CRD"}}, {deep}, {counting({1, 2, 2, 2})}},
      {"SpaceToDepth", {{"blocksize", 2}}, {wide}, {deep}},
      {"Concat",
       {{"axis", 1}},
       {counting({2, 1}), zeros({2, 0}), zeros({2, 1})},
       {floats({2, 2}, {1, 0, 2, 0})}},
      {"Split",
       {{"axis", 1}, {"num_outputs", 2}},
       {table},
       {floats({2, 2}, {1, 2, 4, 5}), floats({2, 1}, {3, 6})}},
      {"Slice",
       {},
       {table, ints({-1}), ints({INT64_MIN}), ints({1}), ints({-2})},
       {floats({2, 2}, {3, 1, 6, 4})}},
      {"Slice", {}, {three, ints({1}), ints({INT64_MAX}), kNone, ints({INT64_MAX})}, {floats({2})}},
      {"Gather", {{"axis", 1}}, {table, ints({}, {-1})}, {floats({3, 6})}},
      {"GatherElements", {}, {table, ints({1, 2}, {1, 0})}, {floats({1, 2}, {4, 2})}},
      {"Pad", {}, {three, ints({-1, 2}), floats({}, {9})}, {floats({2, 3, 9, 9})}},
      {"Pad", {{"mode", "reflect"}}, {three, ints({3, 1})}, {floats({2, 3, 2, 1, 2, 3, 2})}},
      {"Pad", {{"mode", "edge"}}, {three, ints({2, 1})}, {floats({1, 1, 1, 2, 3, 3})}},
      {"Pad",
       {{"mode", "wrap"}},
       {table, ints({1, 0}), kNone, ints({1})},
       {floats({2, 4}, {3, 1, 2, 3, 6, 4, 5, 6})}},
      {"Resize", {{"mode", "linear"}}, {i8({2}, {-7, 0}), kNone, floats({2})}, {i8({4}, {-7, -5, -2, 0})}},
      {"Resize", {}, {three, kNone, floats({2})}, {floats({1, 1, 2, 2, 3, 3})}},
      {"Resize",
       {{"mode", "linear"}},
       {counting({2, 2}), kNone, kNone, ints({1, 4})},
       {floats({1, 4}, {2, 2.25, 2.75, 3})}},
      {"Shape", {{"start", -1}}, {table}, {ints({3})}},
      {"Size", {}, {table}, {ints({}, {6})}},
      {"ConstantOfShape", {{"value", ints({7})}}, {ints({1, 2})}, {ints({1, 2}, {7, 7})}},
      {"Range", {}, {ints({}, {10}), ints({}, {3}), ints({}, {-3})}, {ints({10, 7, 4})}},
  };
}

Cases normalisation_cases() {
  return {
      {"GroupNormalization",
       {{"num_groups", 1}, {"epsilon", 0.0F}},
       {floats({1, 2, 1}, {1, 3}), floats({2, 3}), floats({1, 0})},
       {floats({1, 2, 1}, {-1, 3})}},
      {"LRN",
       {{"size", 3}, {"alpha", 3.0F}, {"beta", 1.0F}},
       {floats({1, 3, 1, 1}, {1, 2, 3})},
       {floats({1, 3, 1, 1}, {1.0 / 6, 2.0 / 15, 3.0 / 14})}},
      {"LpNormalization", {}, {floats({3, -4})}, {floats({0.6, -0.8})}},
      {"LpNormalization", {{"p", 1}}, {floats({1, -3})}, {floats({0.25, -0.75})}},
      {"RMSNormalization",
       {{"epsilon", 0.0F}},
       {floats({3, 4}), floats({1, 2})},
       {floats({0.848528, 2.262742})}},
  };
}

Cases scattered_cases() {
  const Tensor square = floats({2, 2}, {1, 2, 3, 4});
  return {
      {"GatherND", {}, {square, ints({2, 2}, {1, 0, 0, -1})}, {floats({3, 2})}},
      {"GridSample",
       {{"align_corners", 1}},
       {floats({1, 1, 2, 2}, {1, 2, 3, 4}), floats({1, 1, 3, 2}, {1, -1, 0, 0, 2, 1})},
       {floats({1, 1, 1, 3}, {2, 2.5, 2})}},
      {"OneHot", {}, {ints({1, -1}), ints({}, {3}), floats({5, 7})}, {floats({2, 3}, {5, 7, 5, 5, 5, 7})}},
      {"ScatterElements", {}, {floats({1, 2, 3}), ints({2, -3}), floats({7, 8})}, {floats({8, 2, 7})}},
      {"ScatterND", {}, {square, ints({1, 1}, {1}), floats({1, 2}, {8, 9})}, {floats({2, 2}, {1, 2, 8, 9})}},
      {"Trilu", {}, {square, ints({}, {1})}, {floats({2, 2}, {0, 2, 0, 0})}},
      {"Trilu", {{"upper", 0}}, {square}, {floats({2, 2}, {1, 0, 3, 4})}},
  };
}

Cases selection_cases() {
  // The second box nearly covers the first.
  const Attributes post_process{{"max_detections", 3},
                                {"max_classes_per_detection", 1},
                                {"num_classes", 1},
                                {"nms_score_threshold", 0.1F},
                                {"nms_iou_threshold", 0.5F},
                                {"y_scale", 10.0F},
                                {"x_scale", 10.0F},
                                {"h_scale", 5.0F},
                                {"w_scale", 5.0F}};
  return {
      {"NonZero", {}, {floats({2, 2}, {0, 3, -1, 0})}, {ints({2, 2}, {0, 1, 1, 0})}},
      {"NonMaxSuppression",
       {},
       {floats({1, 3, 4}, {0, 0, 2, 2, 0.1, 0, 2.1, 2, 4, 4, 6, 6}), floats({1, 1, 3}, {0.5, 0.9, 0.7}),
        ints({3}), floats({0.5})},
       {ints({2, 3}, {0, 0, 1, 0, 0, 2})}},
      {"TFLite_Detection_PostProcess",
       post_process,
       {floats({1, 3, 4}, {0, 0, 0, 0, 0.5, 0, 0, 0, 0, 0, 0, 0}), floats({1, 3, 1}, {0.5, 0.9, 0.7}),
        floats({3, 4}, {1, 1, 2, 2, 1, 1, 2, 2, 5, 5, 2, 2})},
       {floats({1, 3, 4}, {0.1, 0, 2.1, 2, 4, 4, 6, 6, 0, 0, 0, 0}), floats({1, 3}, {0, 0, 0}),
        floats({1, 3}, {0.9, 0.7, 0}), floats({2})}},
  };
}

TEST(HostOperators, EachGivesTheValuesOfItsDefinition) {
  std::set<std::string, std::less<>> covered;
  for (const auto family : {one_input_cases, broadcasting_cases, product_and_pool_cases, statistics_cases,
                            layout_cases, normalisation_cases, scattered_cases, selection_cases}) {
    for (const Case& example : family()) {
      SCOPED_TRACE(example.op);
      const auto outputs =
          run(node_of(example.op, example.attributes, example.outputs.size()), example.inputs);
      ASSERT_EQ(outputs.size(), example.outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) expect_close(outputs[i], example.outputs[i]);
      covered.insert(example.op);
    }
  }
  for (const host::Operator& known : host::operators()) {
    EXPECT_TRUE(covered.contains(known.name)) << known.name << " has no case";
  }
}

TEST(HostOperators, TheTableCanBeQueried) {
  EXPECT_EQ(host::find_operator("LSTM"), nullptr);
  const host::Operator* conv = host::find_operator("Conv");
  ASSERT_NE(conv, nullptr);
  EXPECT_TRUE(conv->has_attribute("dilations"));
  EXPECT_FALSE(conv->has_attribute("output_shape"));
}

}  // namespace
}  // namespace systile::test
