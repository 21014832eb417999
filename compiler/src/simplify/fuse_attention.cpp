// Attention is found from its second product backwards: the Softmax, what masks and scales the scores, and
// the first product. Any of these may see the scores with their last two axes swapped.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/uses.h"
#include "simplify/attention_masks.h"
#include "simplify/passes.h"
#include "simplify/patterns.h"
#include "simplify/rearrangement.h"

namespace systile {
namespace {

using Kind = MaskStep::Kind;

/// How many nodes may lie between the two products.
constexpr int kLongestPattern = 16;

/// The pattern from some value on to the second product.
struct Match {
  /// Whether that value's last axis is the queries'.
  bool is_swapped = false;
  /// The axis before the scores' last two, if they ever have four. Otherwise 0.
  int64_t heads = 0;
  const Node* softmax = nullptr;
  std::vector<MaskStep> steps{};
  const Node* product = nullptr;
};

bool is_plain_product(const Node& node) {
  return node.op == "MatMul" || (node.op == "Gemm" && input_at(node, 2).empty());
}

bool transposes_operand(const Node& product, size_t index) {
  return product.integer(index == 0 ? "transA" : "transB", 0) != 0;
}

bool swaps_last_axes(Editor& editor, const Node& node) {
  Integers swap(editor.rank(node.outputs[0]));
  std::iota(swap.begin(), swap.end(), 0);
  std::iter_swap(swap.rbegin(), swap.rbegin() + 1);
  return node.op == "Transpose" && node.integers("perm", swap.size() == 2 ? swap : Integers()) == swap;
}

bool keeps_matrices(Editor& editor, const Node& node) {
  const Shape& from = editor.shape(node.inputs[0]);
  const Shape& to = editor.shape(node.outputs[0]);
  return node.op == "Reshape" && from.size() >= 2 && std::equal(to.end() - 2, to.end(), from.end() - 2);
}

/// The Softmax in Where(IsNaN(shares), 0, shares), which gives zeros to a query that sees no key.
const Node* guarded_softmax(Editor& editor, const ir::Uses& uses, const Node& node) {
  if (node.op != "Where" || uniform_value(editor, node.inputs[1]) != 0.0F) return nullptr;
  const std::string& shares = node.inputs[2];
  const Node* test = editor.producer(node.inputs[0], "IsNaN");
  const bool is_guard = test != nullptr && test->inputs[0] == shares &&
                        editor.has_one_reader(node.inputs[0]) && uses.reads(shares) == 2 &&
                        !editor.value(shares).quantization &&
                        editor.shape(shares) == editor.shape(node.outputs[0]);
  return is_guard ? editor.producer(shares, "Softmax") : nullptr;
}

/// What the node does to its input `scores`, if a mask can do the same.
std::optional<MaskStep> step_of(Editor& editor, const Node& node, size_t scores, bool is_swapped) {
  const Shape& shape = editor.shape(node.outputs[0]);
  if (editor.constant(node.inputs[scores]) != nullptr || node.inputs[scores].empty() ||
      editor.shape(node.inputs[scores]) != shape)
    return std::nullopt;
  if (const std::optional<Scaled> scaled = scaling_of(editor, node))
    return MaskStep{Kind::Scale, "", scaled->factor, shape, is_swapped};
  if (node.op == "Add" || (node.op == "Sub" && scores == 0))
    return MaskStep{node.op == "Add" ? Kind::Add : Kind::Subtract, node.inputs[1 - scores], 1, shape,
                    is_swapped};
  if (node.op != "Where" || scores == 0) return std::nullopt;
  const std::optional<float> fill = uniform_value(editor, node.inputs[3 - scores]);
  if (!fill) return std::nullopt;
  return MaskStep{scores == 1 ? Kind::KeepWhere : Kind::HideWhere, node.inputs[0], *fill, shape, is_swapped};
}

std::optional<Match> match_back(Editor& editor, const ir::Uses& uses, const std::string& name, Match match,
                                int nodes_left) {
  const Node* node = private_producer(editor, name);
  const Shape& shape = editor.shape(name);
  if (node == nullptr || nodes_left == 0 || shape.size() < 2 || element_count(shape) == 0)
    return std::nullopt;
  if (shape.size() >= 4) match.heads = shape[shape.size() - 3];
  const auto go_on = [&](size_t input) {
    return match_back(editor, uses, node->inputs[input], match, nodes_left - 1);
  };
  if (keeps_matrices(editor, *node)) return go_on(0);
  if (swaps_last_axes(editor, *node)) {
    match.is_swapped = !match.is_swapped;
    return go_on(0);
  }
  if (match.softmax == nullptr) {
    node = node->op == "Softmax" ? node : guarded_softmax(editor, uses, *node);
    const int64_t rank = std::ssize(shape);
    if (node == nullptr || resolve_axis(node->integer("axis", -1), rank) != rank - (match.is_swapped ? 2 : 1))
      return std::nullopt;
    match.softmax = node;
    return go_on(0);
  }
  if (is_plain_product(*node)) {
    match.product = node;
    return match;
  }
  match.steps.insert(match.steps.begin(), MaskStep());
  for (size_t input = 0; input < node->inputs.size(); ++input) {
    const std::optional<MaskStep> step = step_of(editor, *node, input, match.is_swapped);
    if (!step) continue;
    match.steps.front() = *step;
    if (std::optional<Match> whole = go_on(input)) return whole;
  }
  return std::nullopt;
}

bool multiplies_matrices(Editor& editor, const Node& product) {
  return std::all_of(product.inputs.begin(), product.inputs.begin() + 2, [&](const std::string& name) {
    return editor.rank(name) >= 2 && element_count(editor.shape(name)) > 0;
  });
}

/// One of a product's operands, with a matrix for each of the result's, and transposed if `swapped`. Numbers
/// that multiply it go into `scale`, unless that is null.
Rearrangement operand_of(Editor& editor, const Composer& c, const Node& product, size_t index, bool swapped,
                         double* scale) {
  const Path path = path_to(editor, product.inputs[index], [&](const Node& node) {
    return rearranges(node) || (scale != nullptr && scaling_of(editor, node));
  });
  Rearrangement view(c, path.source);
  for (const Node* node : path.nodes) {
    if (rearranges(*node)) {
      view.apply(editor.graph(), *node);
    } else if (scale != nullptr) {
      *scale *= scaling_of(editor, *node).value().factor;
    }
  }
  if (swapped != transposes_operand(product, index)) view.swap_last_axes();
  Shape shape = editor.shape(product.outputs[0]);
  std::copy(view.shape().end() - 2, view.shape().end(), shape.end() - 2);
  return view.broadcast(shape);
}

/// Where batch and heads share one axis, the heads are the matrices that lie evenly in the source.
int64_t heads_of(Rearrangement queries) {
  if (queries.shape().size() == 2) return 1;
  const Rearrangement::Runs stack = queries.axes()[0];
  return stack.empty() ? 1 : stack.back().extent;
}

/// `side` is the second product's operand that has the shares.
bool fuse(Editor& editor, const ir::Uses& uses, const Node& second, size_t side, MaskMaker& masks) {
  const bool is_swapped = (side == 1) != transposes_operand(second, side);
  const std::optional<Match> match =
      match_back(editor, uses, second.inputs[side], {is_swapped}, kLongestPattern);
  if (!match || !can_be_added(editor, match->steps) || !multiplies_matrices(editor, second) ||
      !multiplies_matrices(editor, *match->product))
    return false;
  const auto matrices = [&](const std::string& name) {
    return element_count({editor.shape(name).begin(), editor.shape(name).end() - 2});
  };
  const int64_t count = matrices(second.inputs[side]);
  if (count != matrices(second.outputs[0]) || second.real("alpha", 1) != 1) return false;

  const Node origin{match->softmax->name, "ScaledAttention", "Attention", {}, second.outputs, {}};
  const Composer c(editor, origin);
  const Node& first = *match->product;
  double scale = first.real("alpha", 1);
  for (const MaskStep& step : match->steps) scale *= step.kind == Kind::Scale ? step.number : 1;
  Rearrangement left = operand_of(editor, c, first, 0, false, &scale);
  Rearrangement right = operand_of(editor, c, first, 1, true, &scale);
  Rearrangement values = operand_of(editor, c, second, 1 - side, side == 1, nullptr);
  if (scale < 0 || !std::isnormal(static_cast<float>(scale))) return false;
  Rearrangement& queries = match->is_swapped ? right : left;
  Rearrangement& keys = match->is_swapped ? left : right;

  const int64_t heads = match->heads != 0 ? match->heads : heads_of(queries);
  for (Rearrangement* view : {&queries, &keys, &values})
    view->reshape({count / heads, heads, view->shape().rbegin()[1], view->shape().back()});
  const Shape scores{count / heads, heads, queries.shape()[2], keys.shape()[2]};
  const int64_t sharers = std::gcd(keys.repeats(1), values.repeats(1));
  Names inputs{queries.spell(), keys.drop_repeats(1, sharers).spell(),
               values.drop_repeats(1, sharers).spell()};
  const std::string mask = masks.make(editor, origin, match->steps, scores);
  if (!mask.empty()) inputs.push_back(mask);
  std::string result = editor.substitute(origin, origin.op, inputs, {{"scale", static_cast<float>(scale)}});
  if (side == 1) result = c.swap_last_axes(result);
  editor.reshape(origin, result, editor.shape(second.outputs[0]), second.outputs[0]);
  return true;
}

/// However the model puts the heads of a result side by side, it becomes one Transpose and one Reshape.
bool join_heads(Editor& editor, const Node& node) {
  if (node.op != "Reshape") return false;
  const Path path = path_to(editor, node.inputs[0]);
  const bool is_direct = path.nodes.size() <= 1;
  if (is_direct || editor.producer(path.source, "ScaledAttention") == nullptr) return false;
  const Composer c(editor, node);
  const Integers by_token{0, 2, 1, 3};
  Rearrangement view(c, path.source);
  for (const Node* step : path.nodes) view.apply(editor.graph(), *step);
  const bool is_joined =
      view.source() == path.source && view.runs() == Rearrangement(c, path.source).transpose(by_token).runs();
  if (is_joined)
    editor.reshape(node, c.transpose(path.source, by_token), editor.shape(node.outputs[0]), node.outputs[0]);
  return is_joined;
}

}  // namespace

void fuse_attention(Graph& graph) {
  const ir::Uses uses(graph);
  MaskMaker masks;
  bool has_fused = false;
  Editor::rewrite(graph, [&](Editor& editor, const Node& node) {
    const bool fuses =
        is_plain_product(node) && (fuse(editor, uses, node, 0, masks) || fuse(editor, uses, node, 1, masks));
    has_fused |= fuses;
    return fuses;
  });
  remove_unused(graph);
  if (!has_fused) return;
  Editor::rewrite(graph, join_heads);
  for (const auto pass : {merge_reshapes, remove_identities, propagate_quantization, remove_unused})
    pass(graph);
}

}  // namespace systile
