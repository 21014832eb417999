// Takes the past and the mask out of a decoder, having checked that they are what a cache can stand for.

#include <systile/compiler/import.h>
#include <systile/compiler/interpret.h>
#include <systile/compiler/simplify.h>
#include <systile/isa/error.h>

#include <cmath>
#include <numeric>

#include "decoder/form.h"
#include "import/source.h"
#include "ir/uses.h"
#include "simplify/composer.h"
#include "simplify/movement.h"
#include "simplify/passes.h"

namespace systile::decoder {
namespace {

constexpr const char* kMask = "attention_mask";
constexpr const char* kWayOut = "export it with Optimum's task text-generation-with-past";
/// A score with this added has no share.
constexpr float kHiding = -9999;
const Integers kByToken{0, 2, 1, 3};

bool is_past(const std::string& name) { return name.starts_with("past_key_values."); }

ImportOptions shapes_for(const std::filesystem::path& model, int64_t past) {
  ImportOptions options{.outputs = {DecoderPass::kLogits}};
  const std::vector<InputDescription> inputs = describe_inputs(model);
  std::map<std::string, Shape> missing{{DecoderPass::kTokens, {1, Form::kTokens}},
                                       {DecoderPass::kPositions, {1, Form::kTokens}},
                                       {kMask, {1, past + Form::kTokens}}};
  for (const InputDescription& input : inputs) {
    const Shape& shape = input.shape;
    if (const auto found = missing.extract(input.name); found && input.type == DType::Int64) {
      options.shapes[input.name] = found.mapped();
      continue;
    }
    require(
        is_past(input.name) && shape.size() == 4 && shape[1] > 0 && shape[3] > 0,
        "{}: its input '{}' is none of a decoder's, which are input_ids, attention_mask and position_ids in "
        "int64, and past_key_values.N.key and .value of batch x heads x past x size; {}",
        model.string(), input.name, kWayOut);
    options.shapes[input.name] = {1, shape[1], past, shape[3]};
  }
  if (!missing.empty()) fail("{}: has no input '{}'; {}", model.string(), missing.begin()->first, kWayOut);
  return options;
}

Tensor counting(int64_t first, int64_t count) {
  Integers integers(count);
  std::iota(integers.begin(), integers.end(), first);
  return Tensor::of(DType::Int64, {1, count}, integers);
}

/// For the last tokens of a full context.
bool is_causal(const Tensor& mask, int64_t past, int64_t context) {
  const int64_t keys = past + Form::kTokens;
  if (mask.shape()[2] != Form::kTokens || mask.shape()[3] != keys) return false;
  for (int64_t index = 0; const float added : mask.values<float>()) {
    const int64_t age = past + index / keys % Form::kTokens - index % keys;
    if (age < 0 ? added > kHiding : age < context && added != 0) return false;
    ++index;
  }
  return true;
}

void check_masks(Graph graph, int64_t past, int64_t context) {
  std::map<std::string, std::string> readers;
  for (const Node& node : graph.nodes) {
    if (node.op != "ScaledAttention") continue;
    require(!input_at(node, 3).empty(), "{}: lets a token see those after it", host::describe(node));
    readers.emplace(node.inputs[3], host::describe(node));
  }
  require(!readers.empty(), "has no attention that Systile recognises; {}", kWayOut);
  graph.outputs.clear();
  for (const auto& [mask, reader] : readers) graph.outputs.push_back(mask);
  remove_unused(graph);
  graph.inputs = {DecoderPass::kTokens, DecoderPass::kPositions, kMask};
  for (const Node& node : graph.nodes)
    require(std::ranges::none_of(node.inputs, is_past), "{}: makes a mask of the past", host::describe(node));
  const Sample inputs{Tensor(DType::Int64, {1, Form::kTokens}), counting(past, Form::kTokens),
                      Tensor::of(DType::Int64, {1, past + Form::kTokens}, Integers(past + Form::kTokens, 1))};
  const std::vector<Tensor> masks = interpret(graph, inputs);
  for (size_t index = 0; const auto& [mask, reader] : readers) {
    require(
        is_causal(masks[index++], past, context),
        "{}: its mask is not the plain causal one over {} tokens; if the model has a sliding window, make "
        "the context no longer than that",
        reader, context);
  }
}

/// A learned position is a row of a table.
void check_positions(const Graph& graph, int64_t context) {
  std::unordered_set<std::string> positions{DecoderPass::kPositions};
  for (const Node& node : graph.nodes) {
    if (only_reshapes(node) && positions.contains(node.inputs[0])) positions.insert(node.outputs[0]);
    if (node.op != "Gather" || !positions.contains(node.inputs[1])) continue;
    const Shape& table = graph.values.at(node.inputs[0]).shape;
    const int64_t rows = table[resolve_axis(node.integer("axis", 0), std::ssize(table))];
    require(context <= rows, "{}: has {} positions, and the context is {}; make it no longer than that",
            host::describe(node), rows, context);
  }
}

bool casts_floats(Editor& editor, const Node& node) {
  return node.op == "Cast" && is_float(editor.value(node.inputs[0]).type) &&
         is_float(editor.value(node.outputs[0]).type);
}

class Rewriter {
 public:
  bool operator()(Editor& editor, Node& node) {
    rename(node.inputs, repeats_);
    if (node.op == "Reshape" && node.outputs[0] != DecoderPass::kLogits) {
      // Each layer reshapes the rotations for itself, and the host would send them to each.
      const auto [first, is_new] =
          reshapes_.try_emplace({node.inputs[0], editor.shape(node.outputs[0])}, node.outputs[0]);
      if (!is_new && !editor.value(node.outputs[0]).quantization) repeats_[node.outputs[0]] = first->second;
    }
    if (node.op != "ScaledAttention") return false;
    const Composer c(editor, node);
    if (mask_.empty()) {
      mask_ = c.op("Where", {DecoderPass::kVisible, editor.add_real("shown", 0),
                             editor.add_real("hidden", -HUGE_VALF)});
    }
    Names inputs{mapped(editor, node, node.inputs[0])};
    for (const size_t operand : {1, 2})
      inputs.push_back(mapped(editor, node, without_past(editor, node, node.inputs[operand])));
    inputs.push_back(mask_);
    made.push_back(editor.substitute(node, node.op, inputs, node.attributes));
    c.finish(mapped(editor, node, made.back()));
    return true;
  }

  /// For each attention, the results of the nodes of its AttentionMaps.
  Names made;

 private:
  /// Goes back over what only permutes axes, and gathers that into `permutation`.
  static std::string untransposed(Editor& editor, std::string name, Integers& permutation) {
    for (const Node* node = nullptr; (node = editor.producer(name)) != nullptr; name = node->inputs[0]) {
      const Shape& from = editor.shape(node->inputs[0]);
      if (node->op == "Transpose") {
        permutation = permuted(permutation_of(editor.graph(), *node), permutation);
      } else if (node->op == "Reshape" && from.size() == 4 && !moves_data(from, kByToken) &&
                 permuted(from, kByToken) == editor.shape(name)) {
        permutation = permuted(kByToken, permutation);  // With one head.
      } else if (node->inputs.size() != 1 || (node->op != "Concat" && !casts_floats(editor, *node))) {
        break;
      }
    }
    return name;
  }

  static std::string without_past(Editor& editor, const Node& attention, const std::string& name) {
    const Integers plain{0, 1, 2, 3};
    Integers permutation = plain;
    const Node* concat = editor.producer(untransposed(editor, name, permutation), "Concat");
    Integers of_past = permutation;
    require(concat != nullptr && concat->inputs.size() == 2 &&
                is_past(untransposed(editor, concat->inputs[0], of_past)) && of_past == plain &&
                resolve_axis(concat->integer("axis", 0), 4) == permutation[2],
            "{}: '{}' is not the past with the new tokens after it; {}", host::describe(attention), name,
            kWayOut);
    return permutation == plain ? concat->inputs[1]
                                : editor.transpose(attention, concat->inputs[1], permutation);
  }

  std::string mapped(Editor& editor, const Node& attention, const std::string& heads) {
    const Composer c(editor, attention);
    const Shape shape = permuted(editor.shape(heads), kByToken);
    require(shape[0] == 1 && shape[1] == Form::kTokens, "{}: '{}' is not 1 x heads x tokens x size",
            host::describe(attention), heads);
    const int64_t channels = shape[2] * shape[3];
    const auto all = [&](float real) {
      return editor.add_constant(attention.name + "/map",
                                 Tensor::of(DType::Float32, {channels}, std::vector(channels, real)));
    };
    const std::string rows = c.reshape(c.transpose(heads, kByToken), {Form::kTokens, channels});
    made.push_back(editor.derive(attention, "BatchNormalization", {rows, all(1), all(0), all(0), all(1)},
                                 {{"epsilon", 0.0F}}));
    return c.transpose(c.reshape(made.back(), shape), kByToken);
  }

  std::string mask_;
  std::map<std::pair<std::string, Shape>, std::string> reshapes_;
  Renaming repeats_;
};

Form rewritten(Graph graph) {
  require(!graph.values.contains(DecoderPass::kVisible), "has a value named '{}'; rename it",
          DecoderPass::kVisible);
  graph.values[DecoderPass::kVisible] = {DType::Bool, {1, 1, Form::kTokens, Form::kTokens}, {}, {}};
  graph.inputs.emplace_back(DecoderPass::kVisible);
  Rewriter rewriter;
  Editor::rewrite(graph, std::ref(rewriter));
  remove_unused(graph);
  const ir::Uses uses(graph);
  for (const std::string& name : graph.inputs) {
    if ((!is_past(name) && name != kMask) || uses.readers(name).empty()) continue;
    fail("{}: reads '{}', which only an attention may; {}",
         host::describe(graph.nodes[uses.readers(name)[0]]), name, kWayOut);
  }
  graph.inputs = {DecoderPass::kTokens, DecoderPass::kPositions, DecoderPass::kVisible};
  const Shape& logits = graph.values.at(DecoderPass::kLogits).shape;
  require(logits.size() == 3 && logits[0] == 1 && logits[1] == Form::kTokens,
          "its logits are {} for {} tokens, and not 1 x tokens x vocabulary", to_string(logits),
          Form::kTokens);

  std::vector<AttentionMaps> attentions;
  for (auto name = rewriter.made.begin(); name != rewriter.made.end();) {
    const auto next = [&] { return uses.producer(*name++).value(); };
    attentions.push_back({next(), next(), next(), next(), next()});
  }
  return {std::move(graph), std::move(attentions)};
}

}  // namespace

Form read_decoder(const std::filesystem::path& model, int64_t context) {
  // A past of one token would have its Transposes spelt as Reshapes.
  const int64_t past = std::max<int64_t>(context - Form::kTokens, 2);
  Graph graph = import_model(model, shapes_for(model, past));
  simplify(graph);
  Form form;
  in_context(model.string(), [&] {
    fuse_attention(graph);
    check_masks(graph, past, context);
    check_positions(graph, context);
    form = rewritten(std::move(graph));
  });
  return form;
}

}  // namespace systile::decoder
