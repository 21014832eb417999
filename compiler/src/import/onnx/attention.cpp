// Attention is spelt with products, which run on the accelerator, and a Softmax.

#include <systile/isa/error.h>

#include <cmath>

#include "import/nodes.h"
#include "import/onnx/converters.h"

namespace systile {
namespace {

/// Batch x sequence x (heads x size) as batch x heads x sequence x size.
std::string split_heads(const Composer& c, const std::string& name, int64_t heads) {
  const Shape& shape = c.shape(name);
  if (shape.size() == 4) return name;
  require(shape.size() == 3 && heads > 0,
          "it needs inputs of 4 dimensions, or of 3 and the numbers of heads");
  return c.transpose(c.reshape(name, {shape[0], shape[1], heads, -1}), {0, 2, 1, 3});
}

std::string join_heads(const Composer& c, const std::string& name) {
  return c.reshape(c.transpose(name, {0, 2, 1, 3}), {c.shape(name)[0], c.shape(name)[2], -1});
}

std::string share_heads(const Composer& c, const std::string& name, int64_t heads) {
  const int64_t own = c.shape(name)[1];
  if (own == heads) return name;
  require(own > 0 && heads % own == 0, "its {} query heads are no multiple of its {} others", heads, own);
  const Shape& shape = c.shape(name);
  const std::string apart = c.reshape(name, {shape[0], own, 1, shape[2], shape[3]});
  return c.reshape(c.op("Expand", {apart, c.list({1, 1, heads / own, 1, 1})}),
                   {shape[0], heads, shape[2], shape[3]});
}

/// A scale of 0 stands for the usual one.
std::string scores_of(const Composer& c, const std::string& queries, const std::string& keys, float scale) {
  if (scale == 0) scale = 1 / std::sqrt(static_cast<float>(c.shape(queries)[3]));
  return c.op("Mul", {c.matmul(queries, c.swap_last_axes(keys)), c.number(scale, queries)});
}

/// Hides the keys that lie further to that side of each query.
std::string hide_beyond(const Composer& c, const std::string& scores, bool is_left, int64_t reach) {
  const Shape& shape = c.shape(scores);
  const std::string all = c.op("ConstantOfShape", {c.list({shape[2], shape[3]})},
                               {{"value", Tensor::of<uint8_t>(DType::Bool, {1}, {1})}});
  const std::string seen =
      c.op("Trilu", {all, c.index(is_left ? -reach : reach)}, {{"upper", int64_t{is_left}}});
  return c.op("Where", {seen, scores, c.number(-HUGE_VAL, scores)});
}

std::string mask_scores(Editor& editor, const Node& node, std::string scores) {
  const Composer c(editor, node);
  if (const float cap = node.real("softcap", 0); cap != 0)
    scores =
        c.op("Mul", {c.op("Tanh", {c.op("Div", {scores, c.number(cap, scores)})}), c.number(cap, scores)});
  if (const std::string& mask = input_at(node, 3); !mask.empty()) {
    require(c.rank(mask) > 0 && c.shape(mask).back() == c.shape(scores)[3], "its mask must cover every key");
    scores = editor.value(mask).type == DType::Bool
                 ? c.op("Where", {mask, scores, c.number(-HUGE_VAL, scores)})
                 : c.op("Add", {scores, mask});
  }
  require(c.rank(scores) == 4, "its mask has too many dimensions");
  const int64_t left = node.integer("left_window_size", -1);
  const int64_t right = node.integer("is_causal", 0) != 0 ? 0 : node.integer("right_window_size", -1);
  if (left >= 0) scores = hide_beyond(c, scores, true, left);
  return right >= 0 ? hide_beyond(c, scores, false, right) : scores;
}

void attention(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 4,
              {"is_causal", "kv_num_heads", "left_window_size", "q_num_heads", "qk_matmul_output_mode",
               "right_window_size", "scale", "softcap", "softmax_precision"});
  const Composer c(editor, node);
  const std::string queries = split_heads(c, required_input(node, 0), node.integer("q_num_heads", 0));
  const auto per_query_head = [&](size_t index) {
    return share_heads(c, split_heads(c, required_input(node, index), node.integer("kv_num_heads", 0)),
                       c.shape(queries)[1]);
  };
  std::string scores = scores_of(c, queries, per_query_head(1), node.real("scale", 0));
  if (node.real("scale", 1) == 0) scores = c.zeros(c.shape(scores), scores);
  // A query that may see no key gets zeros.
  const std::string shares = c.op("Softmax", {mask_scores(editor, node, scores)});
  const std::string weights = c.op("Where", {c.op("IsNaN", {shares}), c.number(0, shares), shares});
  const std::string result = editor.substitute(node, "MatMul", {weights, per_query_head(2)});
  c.finish(c.rank(node.inputs[0]) == 3 ? join_heads(c, result) : result);
}

/// ONNX Runtime's mask has each sequence's length, or a 1 for each key that a sequence or a query sees.
std::string seen_keys(const Composer& c, const std::string& mask, const Shape& scores) {
  const Shape& shape = c.shape(mask);
  const std::string given = c.cast(mask, DType::Int64);
  if (shape == Shape{scores[0]})
    return c.op("Less", {c.range(scores[3]), c.reshape(given, {scores[0], 1, 1, 1})});
  require(shape.size() == 2 || shape.size() == 3, "a mask of shape {} is not supported", to_string(shape));
  return c.op("Greater", {c.reshape(given, {shape[0], 1, -1, shape.back()}), c.index(0)});
}

/// `parts` are the queries, keys and values. Input 5 is added to the scores.
void attend_as_runtime(Editor& editor, const Node& node, Names parts, const std::string& mask) {
  const Composer c(editor, node);
  for (std::string& part : parts) part = split_heads(c, part, node.integer("num_heads", 0));
  std::string scores = scores_of(c, parts[0], parts[1], node.real("scale", 0));
  const Shape& shape = c.shape(scores);
  if (!mask.empty()) {
    scores = c.op("Add", {scores, c.op("Where", {seen_keys(c, mask, shape), c.number(0, scores),
                                                 c.number(node.real("mask_filter_value", -10000), scores)})});
  }
  if (!input_at(node, 5).empty()) scores = c.op("Add", {scores, node.inputs[5]});
  require(c.shape(scores) == shape, "its masks do not suit scores of shape {}", to_string(shape));
  if (node.integer("unidirectional", 0) != 0) {
    require(shape[2] == shape[3], "it is unidirectional, with other keys than queries");
    scores = hide_beyond(c, scores, false, 0);
  }
  c.finish(join_heads(c, editor.substitute(node, "MatMul", {c.op("Softmax", {scores}), parts[2]})));
}

void projecting_attention(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 6,
              {"do_rotary", "mask_filter_value", "num_heads", "qkv_hidden_sizes", "scale", "unidirectional"});
  require(input_at(node, 4).empty() && node.integer("do_rotary", 0) == 0,
          "past keys and do_rotary are not supported");
  const Composer c(editor, node);
  require(c.rank(required_input(node, 1)) == 2, "its weights must have 2 dimensions");
  const Integers sizes = node.integers("qkv_hidden_sizes", Integers(3, c.shape(node.inputs[1])[1] / 3));
  require(sizes.size() == 3, "qkv_hidden_sizes must have 3 entries");
  const Names weights = c.split(node.inputs[1], 1, sizes);
  const Names biases = input_at(node, 2).empty() ? Names(3) : c.split(node.inputs[2], 0, sizes);
  Names parts;
  for (size_t i = 0; i < 3; ++i) parts.push_back(c.matmul(required_input(node, 0), weights[i], biases[i]));
  attend_as_runtime(editor, node, parts, input_at(node, 3));
}

void multi_head_attention(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 6, {"mask_filter_value", "num_heads", "scale", "unidirectional"});
  const Composer c(editor, node);
  Names parts;
  Integers sizes;
  for (size_t i = 0; i < 3; ++i) {
    require(c.rank(parts.emplace_back(required_input(node, i))) == 3, "'{}' must have 3 dimensions",
            node.inputs[i]);
    sizes.push_back(c.shape(parts[i])[2]);
  }
  if (!input_at(node, 3).empty()) {
    const Names biases = c.split(node.inputs[3], 0, sizes);
    for (size_t i = 0; i < 3; ++i) parts[i] = c.op("Add", {parts[i], biases[i]});
  }
  attend_as_runtime(editor, node, parts, input_at(node, 4));
}

}  // namespace

std::span<const OnnxConverter> attention_converters() {
  static const OnnxConverter kConverters[] = {
      {"Attention", attention, "Becomes MatMul and Softmax. No past keys or further outputs"},
      {"com.microsoft.Attention", projecting_attention, "As Attention. No rotary embedding"},
      {"com.microsoft.MultiHeadAttention", multi_head_attention, "As Attention. No packed inputs"},
  };
  return kConverters;
}

}  // namespace systile
