// A normalisation is found at the node that completes it. Its arithmetic is read as a sum of products, since
// exporters order and bracket that in many ways.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "simplify/composer.h"
#include "simplify/movement.h"
#include "simplify/passes.h"
#include "simplify/patterns.h"
#include "simplify/statistics.h"

namespace systile {
namespace {

/// How deeply products, and sums, may be nested.
constexpr int kDeepestNesting = 3;

/// sign * value * gains / a standard deviation
struct Term {
  float sign = 1;
  Names values{};
  Names gains{};
  std::vector<Spread> spreads{};
};

void gather_factors(Editor& editor, const Node& node, Term& term, int depth);

void gather_factor(Editor& editor, const std::string& name, Term& term, int depth) {
  const Node* node = depth > 0 ? exact_producer(editor, name) : nullptr;
  const bool is_product = node != nullptr && (node->op == "Mul" || node->op == "Neg");
  if (editor.constant(name) != nullptr) {
    term.gains.push_back(name);
  } else if (const std::optional<Spread> spread = spread_of(editor, name)) {
    term.spreads.push_back(*spread);
  } else if (is_product && (term.spreads.empty() || term.spreads[0].lanes.value != name)) {
    gather_factors(editor, *node, term, depth - 1);
  } else {
    term.values.push_back(name);
  }
}

void gather_factors(Editor& editor, const Node& node, Term& term, int depth) {
  if (node.op == "Neg") term.sign = -term.sign;
  if (node.op != "Div") {
    for (const std::string& name : node.inputs) gather_factor(editor, name, term, depth);
  } else if (std::optional<Spread> divisor = spread_of(editor, node.inputs[1])) {
    divisor->factor = 1 / divisor->factor;
    divisor->power = -divisor->power;
    term.spreads.push_back(*divisor);
    gather_factor(editor, node.inputs[0], term, depth);
  }
}

/// The node as one value, times constants, over one standard deviation.
std::optional<Term> term_of(Editor& editor, const Node& node) {
  if (node.op != "Mul" && node.op != "Div") return std::nullopt;
  // The normalised value may itself be a product. The first reading finds which it is, for the second.
  Term first;
  gather_factors(editor, node, first, kDeepestNesting);
  if (first.spreads.empty()) return std::nullopt;
  Term term{.spreads = {first.spreads[0]}};
  gather_factors(editor, node, term, kDeepestNesting);
  term.spreads.erase(term.spreads.begin());
  if (term.values.size() != 1 || term.spreads.size() != 1) return std::nullopt;
  const Spread& spread = term.spreads[0];
  const bool is_usable = spread.power == -0.5 && std::isnormal(static_cast<float>(spread.factor)) &&
                         std::isfinite(static_cast<float>(spread.epsilon));
  return is_usable ? std::optional(term) : std::nullopt;
}

/// The constants among the summands go to `shifts`, as terms with one gain. False if another is no term.
bool gather_terms(Editor& editor, const Node& sum, float sign, std::vector<Term>& terms,
                  std::vector<Term>& shifts, int depth) {
  for (size_t i = 0; i < 2; ++i) {
    const float own = sum.op == "Sub" && i == 1 ? -sign : sign;
    const Node* node = exact_producer(editor, sum.inputs[i]);
    if (editor.constant(sum.inputs[i]) != nullptr) {
      shifts.push_back({own, {}, {sum.inputs[i]}});
    } else if (node != nullptr && (node->op == "Add" || node->op == "Sub")) {
      if (depth == 0 || !gather_terms(editor, *node, own, terms, shifts, depth - 1)) return false;
    } else if (const std::optional<Term> term = node != nullptr ? term_of(editor, *node) : std::nullopt) {
      terms.push_back(*term);
      terms.back().sign *= own;
    } else {
      return false;
    }
  }
  return true;
}

/// Defines the node's output. The gains and shifts get nodes of their own, which fold_affine takes in.
bool normalize(Editor& editor, const Node& node, const Term& term, const std::vector<Term>& shifts = {}) {
  const Spread& spread = term.spreads[0];
  const auto& [input, axis] = spread.lanes;
  if (editor.shape(input) != editor.shape(node.outputs[0])) return false;
  const std::string op = spread.is_centred ? "LayerNormalization" : "RMSNormalization";
  const Node origin{node.name, op, op, {}, node.outputs, {}};
  const Composer c(editor, origin);
  Integers order(c.rank(input));
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const bool is_last = axis + 1 == c.rank(input);

  const std::vector gains(c.shape(input)[axis], term.sign * static_cast<float>(spread.factor));
  const Names inputs{
      is_last ? input : c.transpose(input, order),
      editor.add_constant(node.name + "/scale", Tensor::of(DType::Float32, {std::ssize(gains)}, gains))};
  std::string result =
      editor.substitute(origin, op, inputs, {{"epsilon", static_cast<float>(spread.epsilon)}});
  if (!is_last) result = c.transpose(result, inverse(order));
  for (const std::string& gain : term.gains) result = c.op("Mul", {result, gain});
  for (const Term& shift : shifts) result = c.op(shift.sign > 0 ? "Add" : "Sub", {result, shift.gains[0]});
  c.finish(result);
  return true;
}

/// (x - mean) / deviation, or x / its root mean square.
bool fuse_product(Editor& editor, const Node& node) {
  const std::optional<Term> term = term_of(editor, node);
  if (!term) return false;
  const Spread& spread = term->spreads[0];
  const bool is_own = spread.is_centred ? centred_of(editor, term->values[0]) == spread.lanes
                                        : term->values[0] == spread.lanes.value;
  return is_own && normalize(editor, node, *term);
}

/// Keras's x / deviation - mean / deviation.
bool fuse_sum(Editor& editor, const Node& node) {
  std::vector<Term> terms;
  std::vector<Term> shifts;
  if (!gather_terms(editor, node, 1, terms, shifts, kDeepestNesting) || terms.size() != 2) return false;
  const Spread spread = terms[0].spreads[0];
  if (terms[0].values[0] != spread.lanes.value) std::swap(terms[0], terms[1]);
  const bool are_alike = terms[0].spreads == terms[1].spreads && terms[0].gains == terms[1].gains &&
                         terms[0].sign != terms[1].sign;
  return are_alike && spread.is_centred && terms[0].values[0] == spread.lanes.value &&
         mean_of(editor, terms[1].values[0]) == spread.lanes && normalize(editor, node, terms[0], shifts);
}

bool fuse_l2(Editor& editor, const Node& node) {
  const Value& input = editor.value(node.inputs[0]);
  if (node.integer("p", 2) != 2 || input.quantization || element_count(input.shape) == 0) return false;
  const int64_t axis = resolve_axis(node.integer("axis", -1), std::ssize(input.shape));
  const Spread inverse_norm{{node.inputs[0], axis}, false, 1 / std::sqrt(input.shape[axis]), 0, -0.5};
  return normalize(editor, node, {.spreads = {inverse_norm}});
}

/// ONNX Runtime's optimiser sometimes finds only the second half of a LayerNormalization.
bool fuse_centring(Editor& editor, const Node& node) {
  const Node* before = exact_producer(editor, node.inputs[0]);
  if (before == nullptr || !normalizes_rows(editor, node)) return false;
  const bool is_transposed = before->op == "Transpose";
  const Integers order = is_transposed ? permutation_of(editor.graph(), *before) : Integers();
  const std::optional<Lanes> lanes = centred_of(editor, is_transposed ? before->inputs[0] : node.inputs[0]);
  if (!lanes || lanes->axis != (is_transposed ? order.back() : editor.rank(lanes->value) - 1)) return false;
  Node whole = node;
  whole.op = "LayerNormalization";
  whole.inputs[0] = is_transposed ? editor.transpose(node, lanes->value, order) : lanes->value;
  editor.add(whole);
  return true;
}

/// `powers` over `sums`.
bool fuse_softmax(Editor& editor, const Node& node, const std::string& powers, const std::string& sums) {
  const Node* exp = exact_producer(editor, powers);
  if (exp == nullptr || exp->op != "Exp" || editor.shape(powers) != editor.shape(node.outputs[0]))
    return false;
  const std::optional<Lanes> lanes = reduction_of(editor, sums, "ReduceSum");
  if (!lanes || lanes->value != powers) return false;
  std::string input = exp->inputs[0];
  const Node* shift = exact_producer(editor, input);
  if (shift != nullptr && shift->op == "Sub" && editor.shape(shift->inputs[0]) == editor.shape(input) &&
      reduction_of(editor, shift->inputs[1], "ReduceMax") == Lanes{shift->inputs[0], lanes->axis})
    input = shift->inputs[0];
  editor.add({node.name, "Softmax", "Softmax", {input}, node.outputs, {{"axis", lanes->axis}}});
  return true;
}

bool fuse_softmax(Editor& editor, const Node& node) {
  if (node.op == "Div") return fuse_softmax(editor, node, node.inputs[0], node.inputs[1]);
  for (size_t i = 0; i < 2; ++i) {
    const Node* reciprocal = exact_producer(editor, node.inputs[i]);
    if (reciprocal != nullptr && reciprocal->op == "Reciprocal")
      return fuse_softmax(editor, node, node.inputs[1 - i], reciprocal->inputs[0]);
  }
  return false;
}

bool fuse(Editor& editor, const Node& node) {
  if (node.outputs[0].empty() || editor.value(node.outputs[0]).type != DType::Float32) return false;
  if (node.op == "Mul" || node.op == "Div") return fuse_product(editor, node) || fuse_softmax(editor, node);
  if (node.op == "Add" || node.op == "Sub") return fuse_sum(editor, node);
  if (node.op == "RMSNormalization") return fuse_centring(editor, node);
  return node.op == "LpNormalization" && fuse_l2(editor, node);
}

}  // namespace

void fuse_normalizations(Graph& graph) {
  Editor::rewrite(graph, fuse);
  remove_identities(graph);
}

}  // namespace systile
