// Functions, branches, and models that are cut short.

#include "import/graphs.h"
#include "support/onnx_builder.h"

namespace systile::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

onnx::NodeProto& fill(onnx::NodeProto& node, const std::string& op, const OnnxBuilder::Names& inputs,
                      const std::string& output) {
  node.set_op_type(op);
  for (const std::string& name : inputs) node.add_input(name);
  node.add_output(output);
  return node;
}

/// "local.<name>", from "in" to "out".
onnx::FunctionProto& add_function(OnnxBuilder& model, const std::string& name) {
  onnx::FunctionProto& function = *model.proto().add_functions();
  function.set_domain("local");
  function.set_name(name);
  function.add_input("in");
  function.add_output("out");
  return function;
}

Floats result_of(const Graph& graph, const Tensor& input) {
  expect_well_formed(graph);
  return floats_of(interpret(graph, std::vector{input})[0]);
}

/// What PyTorch makes of squeeze(0) when the batch is symbolic, but with a Neg to tell the branches apart.
OnnxBuilder squeeze_or_negate(bool reads_data = false) {
  OnnxBuilder model;
  const std::string x = model.input("x", {-1, 2});
  const std::string axes = model.integers({0});
  const std::string measured = reads_data
                                   ? model.node("ArgMax", {model.node("Reshape", {x, model.integers({-1})})})
                                   : model.node("Gather", {model.node("Shape", {x}), axes});
  model.output(model.node("If", {model.node("Equal", {measured, model.integers({1})})}));
  for (const bool squeezes : {true, false}) {
    onnx::AttributeProto& branch = *model.graph().mutable_node()->rbegin()->add_attribute();
    branch.set_name(squeezes ? "then_branch" : "else_branch");
    branch.set_type(onnx::AttributeProto::GRAPH);
    onnx::NodeProto& node =
        fill(*branch.mutable_g()->add_node(), squeezes ? "Squeeze" : "Neg", {x}, "result");
    if (squeezes) node.add_input(axes);
    branch.mutable_g()->add_output()->set_name("result");
  }
  return model;
}

TEST(Structure, FunctionsAreInlinedWithEachCallsAttributes) {
  OnnxBuilder model;
  onnx::FunctionProto& leak = add_function(model, "Leak");
  fill(*leak.add_node(), "Neg", {"in"}, "x");
  onnx::AttributeProto& alpha = *fill(*leak.add_node(), "LeakyRelu", {"x"}, "out").add_attribute();
  alpha.set_name("alpha");
  alpha.set_ref_attr_name("slope");
  const std::string first = model.node("local.Leak", {model.input("x", {2})}, {{"slope", 0.5F}});
  model.output(model.node("local.Leak", {first}, {{"slope", 0.25F}}));
  EXPECT_THAT(result_of(model.import(), tensor_of({2}, {8, -8})), ElementsAre(4, -2));
}

TEST(Structure, AFunctionThatCallsItselfIsRefused) {
  OnnxBuilder model;
  fill(*add_function(model, "Again").add_node(), "Again", {"in"}, "out").set_domain("local");
  model.output(model.node("local.Again", {model.input("x", {2})}));
  EXPECT_THAT(refusal_of([&] { model.import(); }), HasSubstr("nested more than"));
}

TEST(Structure, ShapesPickTheBranchAndTheOtherNeedNotFitThem) {
  const OnnxBuilder model = squeeze_or_negate();
  const Graph single = model.import();
  EXPECT_EQ(single.values.at(single.outputs[0]).shape, Shape{2});
  EXPECT_THAT(result_of(single, tensor_of({1, 2}, {1, 2})), ElementsAre(1, 2));
  EXPECT_THAT(result_of(model.import({.shapes = {{"x", {2, 2}}}}), tensor_of({2, 2}, {1, 2, 3, 4})),
              ElementsAre(-1, -2, -3, -4));
}

TEST(Structure, AShapeThatTheDataPicksIsRefused) {
  EXPECT_THAT(refusal_of([] { squeeze_or_negate(true).import(); }),
              HasSubstr("both branches must suit the shapes"));
}

TEST(Structure, AModelCanStopBeforeWhatIsNotSupported) {
  OnnxBuilder model;
  const std::string scores = model.node("Relu", {model.input("x", {2})});
  model.output(model.node("Unique", {scores}), DType::Float16);
  EXPECT_THAT(refusal_of([&] { model.import(); }), HasSubstr("--stop-at"));
  EXPECT_THAT(result_of(model.import({.outputs = {scores}}), tensor_of({2}, {-1, 3})), ElementsAre(0, 3));
  EXPECT_THAT(refusal_of([&] { model.import({.outputs = {"typo"}}); }), HasSubstr("'typo'"));
}

}  // namespace
}  // namespace systile::test
