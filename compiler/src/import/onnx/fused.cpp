// ONNX Runtime's fused operators are taken apart again. The compiler then fuses what suits the accelerator.

#include <systile/host/transpose.h>
#include <systile/isa/error.h>

#include <algorithm>
#include <numeric>

#include "import/nodes.h"
#include "import/onnx/converters.h"

namespace systile {
namespace {

std::string plus(const Composer& c, const std::string& value, const std::string& addend) {
  return addend.empty() ? value : c.op("Add", {value, addend});
}

/// Removes the attributes of a fused activation from the node, and returns them without their prefix.
Node take_activation(Node& node) {
  Node activation;
  activation.op = node.text("activation", "Identity");
  node.attributes.erase("activation");
  for (const std::string key : {"alpha", "beta", "gamma", "params"}) {
    if (auto entry = node.attributes.extract("activation_" + key))
      activation.attributes[key] = entry.mapped();
  }
  return activation;
}

std::string activate(const Composer& c, Node activation, const std::string& value) {
  static const std::set<std::string_view> kKnown{"Elu",      "HardSigmoid", "Identity", "LeakyRelu",
                                                 "Relu",     "Selu",        "Sigmoid",  "Softplus",
                                                 "Softsign", "Swish",       "Tanh",     "ThresholdedRelu"};
  const std::vector<float> listed =
      activation.attributes.contains("params") ? required_reals(activation, "params") : std::vector<float>();
  activation.attributes.erase("params");
  if (activation.op == "Clip" && listed.size() == 2) return c.clip(value, listed[0], listed[1]);
  if (activation.op == "Silu") activation.op = "Swish";
  require(kKnown.contains(activation.op) && listed.size() <= 2, "the activation '{}' is not supported",
          activation.op);
  for (size_t i = 0; i < listed.size(); ++i) activation.attributes[i == 0 ? "alpha" : "beta"] = listed[i];
  return c.op(activation.op, {value}, activation.attributes);
}

void fused_conv(Editor& editor, Node& node, int64_t /*opset*/) {
  require(node.inputs.size() <= 4 && node.outputs.size() == 1,
          "it takes up to 4 inputs, and gives one output");
  const Composer c(editor, node);
  const Node activation = take_activation(node);
  const std::string sums = editor.fresh_value(node.outputs[0] + "/conv");
  add_windowed(editor, {node.name,
                        "Conv",
                        node.source_op,
                        {required_input(node, 0), input_at(node, 1), input_at(node, 2)},
                        {sums},
                        node.attributes});
  c.finish(activate(c, activation, plus(c, sums, input_at(node, 3))));
}

void fused_gemm(Editor& editor, Node& node, int64_t /*opset*/) {
  const Composer c(editor, node);
  const Node activation = take_activation(node);
  expect_form(node, 3, {"alpha", "beta", "transA", "transB"});
  c.finish(activate(c, activation, editor.substitute(node, "Gemm", node.inputs, node.attributes)));
}

void fused_matmul(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 2, {"alpha", "transA", "transB", "transBatchA", "transBatchB"});
  const Composer c(editor, node);
  Names factors;
  for (const std::string side : {"A", "B"}) {
    std::string factor = required_input(node, factors.size());
    if (node.integer("transBatch" + side, 0) != 0) {  // The first axis holds the matrix's rows.
      Integers permutation(c.rank(factor));
      require(permutation.size() > 2, "'{}' has no batch to transpose", factor);
      std::iota(permutation.begin(), permutation.end(), 0);
      std::rotate(permutation.begin(), permutation.begin() + 1, permutation.end() - 1);
      factor = c.transpose(factor, permutation);
    }
    factors.push_back(node.integer("trans" + side, 0) != 0 && c.rank(factor) > 1 ? c.swap_last_axes(factor)
                                                                                 : factor);
  }
  const std::string product = editor.substitute(node, "MatMul", factors);
  const float alpha = node.real("alpha", 1);
  c.finish(alpha == 1 ? product : c.op("Mul", {product, c.number(alpha, product)}));
}

void gelu(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, node.source_op == "Gelu" ? 1 : 2, {});
  std::string input = required_input(node, 0);
  if (!input_at(node, 1).empty()) input = editor.derive(node, "Add", node.inputs);
  const Attributes form{{"approximate", node.source_op == "FastGelu" ? "tanh" : "none"}};
  editor.add({node.name, "Gelu", node.source_op, {input}, node.outputs, form});
}

void quick_gelu(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 1, {"alpha"});
  editor.add({node.name,
              "Swish",
              node.source_op,
              node.inputs,
              node.outputs,
              {{"alpha", node.real("alpha", 1.702F)}}});
}

void bias_add(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 3, {});
  const Composer c(editor, node);
  c.finish(plus(c, plus(c, required_input(node, 0), required_input(node, 1)), required_input(node, 2)));
}

void simplified_normalization(Editor& editor, Node& node, int64_t /*opset*/) {
  node.op = "RMSNormalization";
  editor.add(node);
}

Attributes epsilon_of(const Node& node) {
  for (const auto& attribute : node.attributes)
    require(attribute.first == "epsilon" || attribute.first == "mask_index_type",
            "the attribute '{}' is not supported", attribute.first);
  return {{"epsilon", node.real("epsilon", 1e-12F)}};
}

void skip_normalization(Editor& editor, Node& node, int64_t /*opset*/) {
  const bool is_simplified = node.source_op == "SkipSimplifiedLayerNormalization";
  require(node.inputs.size() <= (is_simplified ? 4U : 5U) && node.outputs.size() <= 4,
          "it has too many inputs or outputs");
  for (size_t i = 1; i < std::min<size_t>(node.outputs.size(), 3); ++i)
    require(node.outputs[i].empty(), "its mean and deviation, which are for training, are not supported");
  const Composer c(editor, node);
  const std::string biased = plus(c, required_input(node, 0), input_at(node, is_simplified ? 3 : 4));
  const std::string sum = plus(c, biased, required_input(node, 1));
  c.finish(is_simplified
               ? editor.substitute(node, "RMSNormalization", {sum, required_input(node, 2)}, epsilon_of(node))
               : editor.substitute(node, "LayerNormalization",
                                   {sum, required_input(node, 2), input_at(node, 3)}, epsilon_of(node)));
  c.finish(sum, 3);
}

void embed_normalization(Editor& editor, Node& node, int64_t /*opset*/) {
  enum Input : uint8_t {
    kWords,
    kSegments,
    kWordTable,
    kPositionTable,
    kSegmentTable,
    kGains,
    kShifts,
    kMask,
    kPositions
  };
  require(node.inputs.size() <= 9 && node.outputs.size() <= 3, "it has too many inputs or outputs");
  const Composer c(editor, node);
  const Shape& shape = c.shape(required_input(node, kWords));
  require(shape.size() == 2, "its tokens must have 2 dimensions");
  const auto look_up = [&](size_t table, const std::string& indices) {
    return c.gather(required_input(node, table), 0, indices);
  };
  std::string sum = look_up(kWordTable, node.inputs[kWords]);
  sum = plus(c, sum,
             look_up(kPositionTable,
                     input_at(node, kPositions).empty() ? c.range(shape[1]) : node.inputs[kPositions]));
  if (!input_at(node, kSegments).empty()) sum = plus(c, sum, look_up(kSegmentTable, node.inputs[kSegments]));
  c.finish(editor.substitute(node, "LayerNormalization",
                             {sum, required_input(node, kGains), input_at(node, kShifts)}, epsilon_of(node)));
  const std::string& mask = input_at(node, kMask);
  c.finish(mask.empty() ? c.zeros({shape[0]}, node.inputs[kWords])
                        : c.op("ReduceSum", {mask, c.list({1})}, {{"keepdims", int64_t{0}}}),
           1);
  c.finish(sum, 2);
}

/// Rows of `count` packed values, each row in whole bytes.
Tensor unpack_rows(const Tensor& packed, int64_t bits, int64_t rows, int64_t count) {
  return unpack_bits(packed.bytes(), static_cast<int>(bits), false,
                     {rows, (count * bits + 7) / 8 * 8 / bits});
}

/// In one step, since the editor keeps every constant that it folds, and these are most of a language model.
Tensor dequantize_blocks(Editor& editor, const Node& node, int64_t bits, const Shape& shape, int64_t size) {
  const int64_t depth = shape[0];
  const int64_t columns = shape[1];
  const int64_t blocks = (depth + size - 1) / size;
  const Tensor levels = unpack_rows(editor.required_constant(node, 1), bits, columns, blocks * size);
  const std::vector<float> scales = reals_of(editor.required_constant(node, 2).reshaped({columns, blocks}));
  std::vector<float> zeros(scales.size(), static_cast<float>(1 << (bits - 1)));
  if (!input_at(node, 3).empty()) {
    const Tensor& given = editor.required_constant(node, 3);
    zeros = reals_of(given.type() == DType::UInt8 ? unpack_rows(given, bits, columns, blocks)
                                                  : given.reshaped({columns, blocks}));
  }
  Tensor reals(DType::Float32, {columns, depth});
  float* real = reals.mutable_values<float>().data();
  for (int64_t column = 0; column < columns; ++column) {
    const uint8_t* level = &levels.values<uint8_t>()[column * levels.shape()[1]];
    for (int64_t block = 0; block < blocks; ++block) {
      const float zero = zeros[column * (std::ssize(zeros) / columns) + block];
      const float scale = scales[column * blocks + block];
      for (int64_t left = std::min(size, depth - block * size); left > 0; --left)
        *real++ = (static_cast<float>(*level++) - zero) * scale;
    }
  }
  return host::transpose(reals, {1, 0});
}

void matmul_of_blocks(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 6, {"K", "N", "accuracy_level", "bits", "block_size"});
  const Composer c(editor, node);
  const int64_t bits = node.integer("bits", 4);
  const int64_t depth = node.integer("K", 0);
  const int64_t columns = node.integer("N", 0);
  const int64_t size = node.integer("block_size", 0);
  require(bits == 2 || bits == 4 || bits == 8, "weights of {} bits are not supported", bits);
  require(element_count({depth, columns}) > 0 && element_count({size}) > 0,
          "K, N and block_size must be positive");
  require(input_at(node, 4).empty(), "g_idx is not supported");
  const std::string weights = editor.add_constant(
      node.name + "/weights", dequantize_blocks(editor, node, bits, {depth, columns}, size));
  c.finish(plus(c, editor.substitute(node, "MatMul", {required_input(node, 0), weights}), input_at(node, 5)));
}

void integer_product(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 7, {});
  const Composer c(editor, node);
  const std::string sums = editor.substitute(
      node, "MatMulInteger",
      {required_input(node, 0), required_input(node, 1), input_at(node, 4), input_at(node, 5)});
  const std::string unit = c.op("Mul", {required_input(node, 2), required_input(node, 3)});
  c.finish(plus(c, c.op("Mul", {c.cast(sums, DType::Float32), unit}), input_at(node, 6)));
}

void quantizing_product(Editor& editor, Node& node, int64_t opset) {
  expect_form(node, 5, {});
  const std::string op = "DynamicQuantizeLinear";
  Names made;
  for (const char* part : {"/bytes", "/scale", "/zero_point"})
    made.push_back(editor.fresh_value(node.name + part));
  editor.add({editor.fresh_node(node.name + "/" + op), op, op, {required_input(node, 0)}, made, {}});
  node.inputs = {made[0], input_at(node, 1), made[1],          input_at(node, 2),
                 made[2], input_at(node, 3), input_at(node, 4)};
  integer_product(editor, node, opset);
}

}  // namespace

std::span<const OnnxConverter> fused_converters() {
  static const OnnxConverter kConverters[] = {
      {"SimplifiedLayerNormalization", simplified_normalization, "ONNX Runtime's name for RMSNormalization"},
      {"com.microsoft.BiasAdd", bias_add, "Becomes Add"},
      {"com.microsoft.BiasGelu", gelu, "Becomes Add and Gelu"},
      {"com.microsoft.DynamicQuantizeMatMul", quantizing_product,
       "Becomes DynamicQuantizeLinear and MatMulInteger"},
      {"com.microsoft.EmbedLayerNormalization", embed_normalization,
       "Becomes Gather, Add and LayerNormalization"},
      {"com.microsoft.FastGelu", gelu, "Becomes Add and Gelu"},
      {"com.microsoft.FusedConv", fused_conv, "Becomes Conv, Add and its activation"},
      {"com.microsoft.FusedGemm", fused_gemm, "Becomes Gemm and its activation"},
      {"com.microsoft.FusedMatMul", fused_matmul, "Becomes Transpose and MatMul"},
      {"com.microsoft.Gelu", gelu, "As Gelu"},
      {"com.microsoft.MatMulIntegerToFloat", integer_product, "Becomes MatMulInteger"},
      {"com.microsoft.MatMulNBits", matmul_of_blocks,
       "Becomes MatMul, with [packed weights](generation.md#4-bit-weights) or 8-bit ones. No `g_idx`"},
      {"com.microsoft.QuickGelu", quick_gelu, "Becomes Swish"},
      {"com.microsoft.SkipLayerNormalization", skip_normalization, "Becomes Add and LayerNormalization"},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization,
       "Becomes Add and RMSNormalization"},
  };
  return kConverters;
}

}  // namespace systile
