// What each pass decides about a small graph, as the IR shows it.

#include <systile/compiler/simplify.h>
#include <systile/isa/error.h>

#include "lower/networks.h"

namespace systile::test {
namespace {

using Name = Net::Name;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string after(std::string_view wanted, const Net& net) {
  std::string shown;
  const IrLog log(
      [&](std::string_view pass, const std::string& text) { shown = pass == wanted ? text : shown; });
  lower(net.simplified(), {}, int8_square(), {.assume_ranges = true}, log);
  return shown;
}

Name pointwise(Net& net, const Name& x) { return net.conv(x, {4, 4, 1, 1}); }

TEST(Place, GivesTheProcessorsTurnsAndTheHostItsReasons) {
  Net net;
  net.output(pointwise(net, net.node("LogSoftmax", {pointwise(net, net.in({1, 4, 3, 3}))})));
  EXPECT_THAT(after("place", net),
              ContainsRegex("^accelerator 0\n.* = conv<1x1>.* -> sums\nhost 1\n.* = LogSoftmax.*# the "
                            "accelerator has no such operator\naccelerator 1\n.* = conv<1x1>"));
}

TEST(Place, TellsAMaskFromAResidual) {
  for (const bool is_mask : {true, false}) {
    Net net;
    const Name x = net.in({1, 4, 3, 3});
    net.output(
        net.node("Softmax", {net.node("Add", {pointwise(net, x), is_mask ? net.in({1, 4, 3, 3}) : x})}));
    EXPECT_EQ(after("place", net).find("it adds a mask") != std::string::npos, is_mask);
  }
}

TEST(Fuse, MakesOneLayerOfAProductItsResidualAndItsActivation) {
  Net net;
  const Name x = net.in({1, 4, 3, 3});
  const Name sum = net.node("Add", {pointwise(net, x), x});
  net.output(net.node("Mul", {sum, net.node("Sigmoid", {sum})}));
  EXPECT_THAT(after("fuse", net), testing::EndsWith(" = conv<1x1>(%x1) + %x1 | Sigmoid | Mul\n"));
}

TEST(ShareFormats, GivesAConcatsPartsItsFormatAndFactorsNoZeroPoint) {
  Net net;
  const Name x = net.in({1, 4, 3, 3});
  const Name part = net.node("Relu", {pointwise(net, x)});
  const Name whole = net.concat({part, net.node("Tanh", {x})}, 1);
  net.output(net.node("MatMul", {whole, net.in({3, 2})}));
  const std::string text = after("share-formats", net);
  EXPECT_THAT(text, HasSubstr("%" + part + ": as %" + whole));
  EXPECT_THAT(text, HasSubstr("%" + whole + ": own range, symmetric"));
  EXPECT_THAT(text, HasSubstr("%x1: own range\n"));
}

TEST(ChooseFormats, KeepsAGivenScaleAndTabulatesOnlyWhatNoClampCanDo) {
  for (const Name activation : {"Relu", "Tanh"}) {
    Net net;
    net.output(net.node(activation, {pointwise(net, net.quantized(net.in({1, 4, 3, 3}), 0.25))}));
    const std::string text = after("choose-formats", net);
    EXPECT_THAT(text, ContainsRegex("int8<scale=0.25 zero=.*> given"));
    EXPECT_EQ(text.find("table of") != std::string::npos, activation == "Tanh");
  }
}

TEST(ChooseLayouts, CopiesOnlyForAReaderThatNeedsAnotherOrder) {
  for (const Ints& order : {Ints{0, 1, 3, 2}, Ints{0, 2, 1, 3}}) {
    Net net;
    net.output(pointwise(net, net.transpose(pointwise(net, net.in({1, 4, 4, 4})), order)));
    EXPECT_EQ(after("choose-layouts", net).find("copy") != std::string::npos, order[1] != 1);
  }
}

TEST(IrLog, NamesThePassAfterWhichTheGraphIsWrong) {
  Net net;
  const Name y = net.node("Relu", {net.in({2, 3})});
  net.output(y);
  Graph graph = net.import();
  graph.values.at(y).shape = {3, 2};
  const auto run = [&] { simplify(graph, IrLog([](std::string_view, const std::string&) {})); };
  EXPECT_THAT(run, testing::ThrowsMessage<InternalError>(HasSubstr("after the pass 'import'")));
}

TEST(IrLog, QuotesANameThatCouldPassForIr) {
  Net net;
  const Name name = "x\nhost 9";
  net.output(net.node("Relu", {net.input(name, {2, 3})}));
  EXPECT_THAT(after("lower", net), testing::AllOf(HasSubstr(R"(%"x\nhost 9")"), Not(HasSubstr(name))));
}

}  // namespace
}  // namespace systile::test
