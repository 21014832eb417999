// Exported models give `ref`'s bytes, whatever the host does at their edges, or are refused.

#include <systile/compiler/compile.h>
#include <systile/driver/runner.h>

#include "bitstreams/project.h"
#include "board.h"
#include "support/architectures.h"
#include "support/onnx_builder.h"

namespace systile::test {
namespace {

using testing::HasSubstr;

const Shape kPicture{1, 3, 4, 5};

std::vector<Tensor> sample(const std::vector<TensorSpec>& inputs, uint32_t seed) {
  std::vector<Tensor> values;
  for (const TensorSpec& input : inputs) {
    const float low = is_float(input.type) ? -1 : input.type == DType::UInt8 ? 0 : -128;
    values.push_back(
        random_tensor(input.shape, ++seed, low, is_float(input.type) ? 1 : low + 256).cast(input.type));
  }
  return values;
}

Program compiled(const OnnxBuilder& model, const Architecture& architecture = int8_square()) {
  const Graph graph = model.import();
  std::vector<TensorSpec> inputs;
  for (const std::string& name : graph.inputs)
    inputs.push_back({name, graph.values.at(name).type, graph.values.at(name).shape});
  CompileOptions options{.architecture = architecture, .tune = false};
  for (uint32_t seed = 0; seed < 40; seed += 5) options.calibration.push_back(sample(inputs, seed));
  const std::string bytes = model.bytes();
  return compile(std::as_bytes(std::span(bytes)), "model.onnx", options).program;
}

std::string conv(OnnxBuilder& model, const std::string& x) {
  return model.node("Conv", {x, model.constant(random_tensor({6, 3, 1, 1}, 1))});
}

std::string quantized_conv(OnnxBuilder& model, const std::string& x) {
  const std::string weights = model.constant(random_tensor({6, 3, 1, 1}, 1, -100, 100).cast(DType::Int8));
  return model.node("Conv", {x, model.node("DequantizeLinear", {weights, model.scalar(0.01F)})});
}

void integer_model(OnnxBuilder& m, DType type) {
  const std::string zero = m.scalar(9, type);
  const std::string x = m.node("DequantizeLinear", {m.input("x", kPicture, type), m.scalar(0.02F), zero});
  m.output(m.node("QuantizeLinear", {quantized_conv(m, x), m.scalar(0.05F), zero}), type);
}

struct Case {
  std::string name;
  void (*build)(OnnxBuilder&);
};

void PrintTo(const Case& test, std::ostream* out) { *out << test.name; }

const Case kCases[] = {
    {"Plain", [](OnnxBuilder& m) { m.output(conv(m, m.input("x", kPicture))); }},
    {"Rearranged",
     [](OnnxBuilder& m) {
       const std::string x = m.node("Transpose", {m.input("x", {1, 5, 3, 4})}, {{"perm", Ints{0, 2, 3, 1}}});
       const std::string split = m.node("Reshape", {conv(m, x), m.integers({2, 3, 20})});
       m.output(m.node("Transpose", {split}, {{"perm", Ints{1, 2, 0}}}));
     }},
    {"Pixels",
     [](OnnxBuilder& m) {
       m.output(conv(m, m.node("Cast", {m.input("x", kPicture, DType::UInt8)}, {{"to", int64_t{1}}})));
     }},
    {"Int8", [](OnnxBuilder& m) { integer_model(m, DType::Int8); }},
    {"UInt8", [](OnnxBuilder& m) { integer_model(m, DType::UInt8); }},
    {"QuantizedInside",
     [](OnnxBuilder& m) {
       const std::string x = m.quantized(m.input("x", kPicture), 0.005F, 100, DType::UInt8);
       m.output(m.quantized(quantized_conv(m, x), 0.01F, -3));
     }},
    {"Several",
     [](OnnxBuilder& m) {
       const std::string a = conv(m, m.input("a", kPicture));
       const std::string b = m.input("b", {1, 6, 4, 5});
       m.input("unused", {2});
       m.output(m.node("Add", {a, b}));
       m.output(m.node("MatMul", {b, m.constant(random_tensor({5, 2}, 3))}));
     }},
    {"Floats",
     [](OnnxBuilder& m) {
       m.output(m.node("Floor", {m.input("x", {3, 7})}));
     }},
};

class Exported : public testing::TestWithParam<std::tuple<Case, Architecture>> {};

TEST_P(Exported, GivesRefsBytes) {
  const auto& [test, architecture] = GetParam();
  OnnxBuilder model;
  test.build(model);
  const Program program = compiled(model, architecture);
  const auto ref = open_device("ref", architecture);
  Runner runner(program, *ref, std::nullopt, OutOfRange::Saturate);
  Board board(program);
  ASSERT_EQ(board.load(), SYSTILE_OK);
  for (const uint32_t seed : {0, 5}) {
    const std::vector<Tensor> inputs = sample(program.inputs, seed);
    for (size_t i = 0; i < inputs.size(); ++i) ASSERT_EQ(board.set(i, inputs[i]), SYSTILE_OK);
    ASSERT_EQ(CALL(board, systile_run), SYSTILE_OK);
    const std::vector<Tensor> outputs = runner.run(inputs).outputs;
    for (size_t i = 0; i < outputs.size(); ++i) EXPECT_EQ(board.get(i), outputs[i]) << "output " << i;
  }
}

INSTANTIATE_TEST_SUITE_P(
    , Exported, testing::Combine(testing::ValuesIn(kCases), testing::Values(int8_square(), int16_square())),
    [](const auto& info) { return std::get<0>(info.param).name + "_" + std::get<1>(info.param).name; });

TEST(Layouts, KeepEachChannelsScaleThroughATranspose) {
  OnnxBuilder model;
  const std::string sums =
      model.node("MatMul", {model.input("x", {3, 8}), model.constant(random_tensor({8, 5}, 1))});
  model.output(model.node("Transpose", {sums}));
  const driver::Layout layout = driver::edges_of(compiled(model)).outputs.at(0).layouts.at(0);
  EXPECT_EQ(layout.stored_type, DType::Int32);
  EXPECT_THAT(layout.scales, testing::SizeIs(5));
  EXPECT_THAT(layout.axes, testing::ElementsAre(testing::FieldsAre(5, testing::_, 1),
                                                testing::FieldsAre(3, testing::_, 0)));
}

class Export : public Project {
 protected:
  /// With a name that would end a string, a comment or a line of C.
  void save_classifier() {
    const std::string scores = conv(model_, model_.input(odd_name_, kPicture));
    model_.output(model_.node("Softmax", {scores}, {{"axis", int64_t{1}}}));
    save_program(compiled(model_), here_ / "net.stp");
  }

  const std::string odd_name_ = "a\"*/ %s ?\?/\n#error \xc3\xa9 7\\";
  OnnxBuilder model_;
};

TEST_F(Export, NamesTheHostsNodeAndTheValueToStopAt) {
  save_classifier();
  const Outcome refused = systile({"export", "net.stp", "-o", "c"});
  EXPECT_THAT(refused, FailsWith("net.stp: needs the host, which firmware lacks: node 'Softmax2' (Softmax)"));
  EXPECT_THAT(refused, FailsWith("add --stop-at 'Conv1_0'"));
  EXPECT_THAT(systile({"export", "net.stp", "--stop-at", "Conv", "-o", "c"}), FailsWith("the value 'Conv'"));
  EXPECT_FALSE(here_.has("c"));

  const nlohmann::json written = answer({"export", "net.stp", "--stop-at", "Conv1_0", "-o", "c"});
  EXPECT_EQ(written["outputs"][0]["shape"], Shape({1, 6, 4, 5}));
  const nlohmann::json inspected = answer({"inspect", "net.stp"}).at("inMemory");
  EXPECT_EQ(inspected["inputs"], written["inputs"]);
  EXPECT_EQ(inspected["hostInputs"], written["outputs"]);
  EXPECT_THAT(inspected["outputs"][0]["layouts"], testing::IsEmpty());
  EXPECT_THAT(systile({"inspect", "net.stp"}).out, testing::ContainsRegex("for the host +Conv1_0 +int"));
}

TEST_F(Export, KeepsANameAsText) {
  save_classifier();
  const Board board(load_program(here_ / "net.stp"), {"odd", {"Conv1_0"}});
  EXPECT_EQ(board.exported.inputs[0].name, odd_name_);
}

TEST_F(Export, RefusesHostWorkBeforeOrBetweenTheLayers) {
  const std::string x = model_.node("LogSoftmax", {model_.input("x", kPicture)});
  model_.output(conv(model_, x));
  save_program(compiled(model_), here_ / "net.stp");
  const Outcome refused = systile({"export", "net.stp", "-o", "c"});
  EXPECT_THAT(refused, FailsWith("node 'LogSoftmax1' (LogSoftmax) runs on the host; export a model that"));
}

TEST_F(Export, SharesAFolderButLosesNoFile) {
  model_.output(conv(model_, model_.input("x", kPicture)));
  save_program(compiled(model_), here_ / "net.stp");
  for (const char* name : {"../x", "1st", "Net", "systile", "_x", ""})
    EXPECT_EQ(systile({"export", "net.stp", "--name", name, "-o", "c"}).status, 2) << name;
  here_.write("mine/main.c", "mine");
  EXPECT_THAT(systile({"export", "net.stp", "-o", "mine"}), FailsWith("holds other files"));

  answer({"export", "net.stp", "-o", "c"});
  here_.write("c/main.c", "#include \"network.h\"\n#include \"second.h\"\nint main(void) { return 0; }\n");
  answer({"export", "net.stp", "--name", "second", "-o", "c"});
  EXPECT_EQ(here_.run({"sh", "-c", "cc -Werror c/*.c"}).err, "");
  EXPECT_THAT(systile({"export", "net.stp", "--name", "main", "-o", "c"}),
              FailsWith("main.c: would be replaced"));
}

TEST_F(Export, TheRuntimesRegistersAreTheKits) {
  answer({"rtl", "-o", "kit"});
  const std::string header = here_.read("kit/systile_registers.h");
  EXPECT_THAT(header, HasSubstr("#define SYSTILE_FAULT_DRAM_RANGE 0x002U\n"));
  std::istringstream runtime(read_file(SYSTILE_SOURCE_DIR "/firmware/systile.c", 1 << 20));
  int definitions = 0;
  for (std::string line; std::getline(runtime, line);) {
    if (!line.starts_with("#define SYSTILE_")) continue;
    EXPECT_THAT(header, HasSubstr(line + "\n"));
    ++definitions;
  }
  EXPECT_GT(definitions, 20);
}

TEST_F(Export, TheKitsBenchFitsItsCore) {
  here_.write("wide.json", R"({"rows": 4, "columns": 4, "port_bits": 256})");
  answer({"rtl", "--arch", "wide.json", "-o", "kit"});
  const Outcome lint = here_.run({"verilator", "--lint-only", "--timing", "--top-module", "systile_bench",
                                  "-F", "kit/files.f", "kit/bench/systile_bench.sv"});
  EXPECT_EQ(lint.err, "");
  EXPECT_THAT(here_.read("kit/bench/systile_bench.sv"), HasSubstr("PORT_BITS = 256"));
  EXPECT_EQ(here_.read("kit/LICENSE"), read_file(SYSTILE_SOURCE_DIR "/LICENSE", 1 << 20));
}

}  // namespace
}  // namespace systile::test
