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

/// Turns pairs at the start of each head, as Hugging Face's models spell it: x cos + (-second, first) sin.
/// The cosines and sines are batch x sequence x pairs.
std::string rotate(const Composer& c, const std::string& heads, const std::string& cosines,
                   const std::string& sines, bool are_neighbours) {
  const Shape& table = c.shape(cosines);
  const int64_t size = c.shape(heads)[3];
  require(table.size() == 3 && table == c.shape(sines) && table[2] > 0 && 2 * table[2] <= size,
          "its cosines and sines do not suit heads of {}", size);
  const int64_t turned = 2 * table[2];
  const std::string x = turned == size ? heads : c.slice(heads, 3, 0, turned);
  const auto paired = [&](const std::string& first, const std::string& second, const Shape& shape) {
    return are_neighbours ? c.reshape(c.stack({first, second}, 4), shape) : c.concat({first, second}, 3);
  };
  const auto doubled = [&](const std::string& name) {
    const std::string half = c.reshape(name, {table[0], 1, table[1], table[2]});
    return paired(half, half, {table[0], 1, table[1], turned});
  };
  const std::string first = are_neighbours ? c.slice(x, 3, 0, turned, 2) : c.slice(x, 3, 0, turned / 2);
  const std::string second = are_neighbours ? c.slice(x, 3, 1, turned, 2) : c.slice(x, 3, turned / 2, turned);
  const std::string across = paired(c.op("Neg", {second}), first, c.shape(x));
  const std::string straight = c.op("Mul", {x, doubled(cosines)});
  const std::string result = c.op("Add", {straight, c.op("Mul", {across, doubled(sines)})});
  require(c.shape(result) == c.shape(x), "its positions do not suit its input");
  return turned == size ? result : c.concat({result, c.slice(heads, 3, turned, size)}, 3);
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

/// A cap of 0 stands for none.
std::string capped(const Composer& c, const std::string& scores, float cap) {
  if (cap == 0) return scores;
  return c.op("Mul", {c.op("Tanh", {c.op("Div", {scores, c.number(cap, scores)})}), c.number(cap, scores)});
}

std::string mask_scores(Editor& editor, const Node& node, std::string scores) {
  const Composer c(editor, node);
  scores = capped(c, scores, node.real("softcap", 0));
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

/// A query that may see no key gets zeros.
std::string shares_of(const Composer& c, const std::string& scores) {
  const std::string shares = c.op("Softmax", {scores});
  return c.op("Where", {c.op("IsNaN", {shares}), c.number(0, shares), shares});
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
  const std::string weights = shares_of(c, mask_scores(editor, node, scores));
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

void group_query_attention(Editor& editor, Node& node, int64_t /*opset*/) {
  enum Input : uint8_t { kQueries, kKeys, kValues, kPastKeys, kPastValues, kLast, kTotal, kCosines, kSines };
  const Names outputs = node.outputs;
  require(!outputs.empty() && outputs.size() <= 3, "it gives 1 to 3 outputs");
  node.outputs.resize(1);
  expect_form(node, 9,
              {"do_rotary", "kv_num_heads", "local_window_size", "num_heads", "rotary_interleaved", "scale",
               "smooth_softmax", "softcap"});
  node.outputs = outputs;
  require(node.integer("smooth_softmax", 0) <= 0, "smooth_softmax is not supported");
  const Composer c(editor, node);
  for (const size_t past : {kPastKeys, kPastValues}) {
    require(input_at(node, past).empty() || element_count(c.shape(node.inputs[past])) == 0,
            "past keys are not supported; give '{}' a length of 0 with --shape", input_at(node, past));
  }
  const int64_t heads = node.integer("num_heads", 0);
  const int64_t groups = node.integer("kv_num_heads", 0);
  require(c.rank(required_input(node, kQueries)) == 3 && element_count({heads, groups}) > 0,
          "it needs queries of 3 dimensions, and the numbers of heads");
  Names parts{node.inputs[kQueries], input_at(node, kKeys), input_at(node, kValues)};
  if (parts[kKeys].empty() || parts[kValues].empty()) {
    const int64_t size = c.shape(parts[0])[2] / (heads + 2 * groups);
    parts = c.split(parts[0], 2, {heads * size, groups * size, groups * size});
  }
  const int64_t length = c.shape(parts[kQueries])[1];
  for (const size_t i : {kQueries, kKeys, kValues}) {
    parts[i] = split_heads(c, parts[i], i == kQueries ? heads : groups);
    require(c.shape(parts[i])[2] == length, "it has other keys than queries");
    if (i == kValues || node.integer("do_rotary", 0) == 0) continue;
    const std::string positions = c.reshape(c.range(length), {1, length});
    parts[i] = rotate(c, parts[i], c.gather(required_input(node, kCosines), 0, positions),
                      c.gather(required_input(node, kSines), 0, positions),
                      node.integer("rotary_interleaved", 0) != 0);
  }
  std::string scores =
      scores_of(c, parts[kQueries], share_heads(c, parts[kKeys], heads), node.real("scale", 0));
  scores = hide_beyond(c, capped(c, scores, node.real("softcap", 0)), false, 0);
  if (const int64_t window = node.integer("local_window_size", -1); window > 0)
    scores = hide_beyond(c, scores, true, window - 1);
  const std::string last =
      c.reshape(c.cast(required_input(node, kLast), DType::Int64), {c.shape(scores)[0], 1, 1, 1});
  const std::string shares = shares_of(
      c, c.op("Where", {c.op("LessOrEqual", {c.range(length), last}), scores, c.number(-HUGE_VAL, scores)}));
  c.finish(join_heads(c, editor.substitute(node, "MatMul", {shares, share_heads(c, parts[kValues], heads)})));
  c.finish(parts[kKeys], 1);
  c.finish(parts[kValues], 2);
}

/// Defines the output of either RotaryEmbedding.
void rotate_input(Editor& editor, const Node& node, int64_t heads, const std::string& cosines,
                  const std::string& sines) {
  const Composer c(editor, node);
  const std::string input = split_heads(c, required_input(node, 0), heads);
  const int64_t turned = node.integer("rotary_embedding_dim", 0);
  require(c.rank(cosines) == 3 && c.shape(cosines)[2] * 2 == (turned != 0 ? turned : c.shape(input)[3]),
          "its cosines must have an entry for each pair that it rotates");
  const std::string result = rotate(c, input, cosines, sines, node.integer("interleaved", 0) != 0);
  c.finish(c.rank(node.inputs[0]) == 3 ? join_heads(c, result) : result);
}

void rotary_embedding(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 4, {"interleaved", "num_heads", "rotary_embedding_dim"});
  const Composer c(editor, node);
  const auto table = [&](size_t index) {
    const std::string& name = required_input(node, index);
    return input_at(node, 3).empty() ? name : c.gather(name, 0, node.inputs[3]);
  };
  const std::string cosines = table(1);
  rotate_input(editor, node, node.integer("num_heads", 0), cosines, table(2));
}

void runtime_rotary_embedding(Editor& editor, Node& node, int64_t /*opset*/) {
  expect_form(node, 4, {"interleaved", "is_packed_batching", "num_heads", "rotary_embedding_dim", "scale"});
  require(node.integer("is_packed_batching", 0) == 0 && node.real("scale", 1) == 1,
          "packed batches and a scale are not supported");
  const Composer c(editor, node);
  const Shape& shape = c.shape(required_input(node, 0));
  const Shape& table = c.shape(required_input(node, 2));
  require(shape.size() >= 3 && table.size() == 2 && table[1] > 0,
          "it needs an input of 3 or 4 dimensions, and cosines of 2");
  std::string positions = required_input(node, 1);
  if (element_count(c.shape(positions)) == 1)  // The first token's.
    positions = c.op("Add", {c.reshape(positions, {1, 1}), c.range(shape[shape.size() - 2])});
  const int64_t heads = node.integer("num_heads", 0);
  const std::string cosines = c.gather(node.inputs[2], 0, positions);
  rotate_input(editor, node, heads != 0 ? heads : shape[2] / (2 * table[1]), cosines,
               c.gather(required_input(node, 3), 0, positions));
}

}  // namespace

std::span<const OnnxConverter> attention_converters() {
  static const OnnxConverter kConverters[] = {
      {"Attention", attention, "Becomes MatMul and Softmax. No past keys or further outputs"},
      {"RotaryEmbedding", rotary_embedding, "Becomes Slice, Concat, Mul and Add"},
      {"com.microsoft.Attention", projecting_attention, "As Attention. No rotary embedding"},
      {"com.microsoft.GroupQueryAttention", group_query_attention, "As Attention. No past keys or bias"},
      {"com.microsoft.MultiHeadAttention", multi_head_attention, "As Attention. No packed inputs"},
      {"com.microsoft.RotaryEmbedding", runtime_rotary_embedding, "As RotaryEmbedding"},
  };
  return kConverters;
}

}  // namespace systile
