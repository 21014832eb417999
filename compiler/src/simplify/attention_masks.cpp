#include "simplify/attention_masks.h"

#include <algorithm>
#include <set>

#include "simplify/movement.h"
#include "simplify/patterns.h"
#include "simplify/rearrangement.h"

namespace systile {
namespace {

using Kind = MaskStep::Kind;

/// Beside this, a score is lost to rounding, so even a row that is wholly hidden comes out the same.
constexpr double kSwampsScores = -1e9;
/// This leaves a key no share, so long as another key is seen.
constexpr double kHidesScores = -1e4;
/// How many nodes back a mask's repeats are looked for.
constexpr int kDeepestMask = 16;

bool works_by_element(const Node& node) {
  static const std::set<std::string_view> kLogic{"And",  "Cast",        "Equal", "Greater", "GreaterOrEqual",
                                                 "Less", "LessOrEqual", "Not",   "Or",      "Where",
                                                 "Xor"};
  return kLogic.contains(node.op) || is_elementwise(node);
}

bool repeats_along(const Tensor& tensor, int64_t axis) {
  const Shape& shape = tensor.shape();
  const int64_t slice = element_count({shape.begin() + axis + 1, shape.end()}) * size_of(tensor.type());
  const int64_t block = slice * shape[axis];
  for (auto at = tensor.bytes().begin(); at != tensor.bytes().end(); at += block) {
    if (!std::equal(at + slice, at + block, at)) return false;
  }
  return true;
}

std::string without_repeats(Editor& editor, const Composer& c, std::string constant) {
  for (int64_t axis = 0; axis < c.rank(constant); ++axis) {
    if (c.shape(constant)[axis] > 1 && repeats_along(*editor.constant(constant), axis))
      constant = c.slice(constant, axis, 0, 1);
  }
  return constant;
}

bool shows_every_query_a_key(Editor& editor, const MaskStep& where) {
  const Tensor* condition = editor.constant(where.operand);
  if (condition == nullptr || condition->shape().empty() || where.is_swapped) return false;
  const std::span<const uint8_t> flags = condition->values<uint8_t>();
  const int64_t length = condition->shape().back();
  const auto is_seen = [&](uint8_t flag) { return (flag != 0) == (where.kind == Kind::KeepWhere); };
  for (auto row = flags.begin(); row != flags.end(); row += length) {
    if (std::none_of(row, row + length, is_seen)) return false;
  }
  return true;
}

}  // namespace

bool can_be_added(Editor& editor, const std::vector<MaskStep>& steps) {
  const bool has_one_mask = std::ranges::count(steps, Kind::Scale, &MaskStep::kind) + 1 == std::ssize(steps);
  return std::ranges::all_of(steps, [&](const MaskStep& step) {
    if ((step.kind != Kind::KeepWhere && step.kind != Kind::HideWhere) || step.number <= kSwampsScores)
      return true;
    return step.number <= kHidesScores && has_one_mask && shows_every_query_a_key(editor, step);
  });
}

/// A value that broadcasts to this one, and is as small as can be seen.
std::string MaskMaker::narrowed(Editor& editor, const Node& origin, const std::string& name, int depth) {
  if (const auto found = narrowed_.find(name); found != narrowed_.end()) return found->second;
  const Composer c(editor, origin);
  const Node* node = depth > 0 && !editor.value(name).quantization ? editor.producer(name) : nullptr;
  std::string result = name;
  if (editor.constant(name) != nullptr) {
    result = without_repeats(editor, c, name);
  } else if (node != nullptr && rearranges(*node)) {
    result = spread(editor, origin, name, c.shape(name), c.shape(name), depth - 1);
  } else if (node != nullptr && works_by_element(*node)) {
    Names inputs = node->inputs;
    for (std::string& input : inputs) {
      if (!input.empty()) input = narrowed(editor, origin, input, depth - 1);
    }
    if (inputs != node->inputs) result = c.op(node->op, inputs, node->attributes);
  }
  if (c.shape(result) == c.shape(name)) result = name;
  return narrowed_[name] = result;
}

/// The value broadcast to `shape` and reshaped to `seen_as`, but with 1 for each axis that only repeats.
std::string MaskMaker::spread(Editor& editor, const Node& origin, const std::string& name, const Shape& shape,
                              const Shape& seen_as, int depth) {
  const Composer c(editor, origin);
  const Path path = path_to(editor, name);
  Rearrangement view(c, narrowed(editor, origin, path.source, depth));
  view.broadcast(c.shape(path.source));
  for (const Node* node : path.nodes) view.apply(editor.graph(), *node);
  view.broadcast(shape).reshape(seen_as);
  for (int64_t axis = 0; axis < std::ssize(seen_as); ++axis) {
    if (view.repeats(axis) == seen_as[axis]) view.drop_repeats(axis, seen_as[axis]);
  }
  return view.spell();
}

std::string MaskMaker::make(Editor& editor, const Node& origin, const std::vector<MaskStep>& steps,
                            const Shape& scores) {
  const auto [known, is_new] = masks_.try_emplace({steps, scores});
  std::string& mask = known->second;
  if (!is_new) return mask;
  const Composer c(editor, origin);
  const auto real = [&](double number) {
    return editor.add_real(origin.name + "/number", static_cast<float>(number));
  };
  for (const MaskStep& step : steps) {
    if (step.kind == Kind::Scale) {
      if (!mask.empty()) mask = c.op("Mul", {mask, real(step.number)});
      continue;
    }
    Shape seen_as = scores;
    if (step.is_swapped) std::swap(seen_as[2], seen_as[3]);
    std::string operand = spread(editor, origin, step.operand, step.shape, seen_as, kDeepestMask);
    if (step.is_swapped) operand = c.swap_last_axes(operand);
    if (step.kind == Kind::Add || step.kind == Kind::Subtract) {
      if (uniform_value(editor, operand) == 0.0F) continue;
      if (step.kind == Kind::Subtract) operand = c.op("Neg", {operand});
      mask = mask.empty() ? operand : c.op("Add", {mask, operand});
    } else {
      Names inputs{operand, mask.empty() ? real(0) : mask, real(step.number)};
      if (step.kind == Kind::HideWhere) std::swap(inputs[1], inputs[2]);
      mask = c.op("Where", inputs);
    }
    if (uniform_value(editor, mask) == 0.0F) mask.clear();
  }
  if (editor.constant(mask) != nullptr) mask = without_repeats(editor, c, mask);
  return mask;
}

}  // namespace systile
