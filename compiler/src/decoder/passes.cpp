// A token's cost is the bytes of the weights, so every product reads 16 bits, and nothing is searched for.

#include <systile/compiler/lower.h>
#include <systile/isa/device.h>

#include "decoder/ranges.h"
#include "operators/operator.h"
#include "schedule/program.h"
#include "simplify/passes.h"

namespace systile {
namespace decoder {
namespace {

/// Beyond this, one token is more than any core can attend to.
constexpr int64_t kLongestContext = 1 << 13;

/// Whatever the number, a pass loads each weight once. The array takes a tile's weights in `rows` cycles, and
/// both bytes of this many tokens meanwhile.
int64_t block_tokens(const Architecture& architecture, int64_t context) {
  return std::min(std::max<int64_t>(architecture.rows / 2, 4), context);
}

Remedies remedies_for(const Graph& graph) {
  Remedies remedies{.whole_sums = true, .pins_the_rest = true};
  std::unordered_set<std::string> of_tokens{DecoderPass::kTokens};
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.inputs,
                             [&](const std::string& name) { return of_tokens.contains(name); })) {
      remedies.on_host[node.name] = "it depends only on the position";
      continue;
    }
    of_tokens.insert(node.outputs.begin(), node.outputs.end());
    if (ir::has_role(node, ir::Role::Array) || node.op == "BatchNormalization")
      remedies.wide_inputs.insert(node.name);
    if (node.op == "ScaledAttention") remedies.wide_weights.insert(node.name);
  }
  for (auto node = graph.nodes.rbegin(); !ir::has_role(*node, ir::Role::Array); ++node)
    remedies.on_host[node->name] = "it finishes the logits";
  return remedies;
}

class PassMaker {
 public:
  PassMaker(const Form& form, Decoder& decoder) : form_(form), decoder_(decoder) {}

  DecoderPass make(int64_t tokens, const Ranges& ranges, bool has_logits) {
    Graph graph = form_.with_cache(tokens, decoder_.capacity);
    find_regions(graph);
    if (!has_logits) {
      graph.outputs = form_.graph.nodes[form_.attentions.back().attention].outputs;
      remove_unused(graph);
    }
    Network network = lower(graph, ranges, decoder_.architecture, {.remedies = remedies_for(graph)});

    // The host's stages are not made into bytes, which would copy the table of embeddings for each pass.
    DecoderPass pass;
    pass.tokens = tokens;
    for (Stage& stage : network.stages) {
      auto* subgraph = std::get_if<host::Subgraph>(&stage);
      subgraph != nullptr ? pass.steps.emplace_back(std::exchange(*subgraph, {})) : pass.steps.emplace_back();
    }
    Program program = schedule::assemble_with(emitter_, std::move(network), kernels::default_tiling,
                                              decoder_.architecture, {});
    for (size_t index = 0; index < pass.steps.size(); ++index) {
      if (auto* segment = std::get_if<AcceleratorSegment>(&program.segments[index]))
        pass.steps[index] = movable(std::move(*segment));
    }
    pass.cycles = program.stats.cycles;
    pass.host_ops = std::move(program.host_ops);
    for (const RangeCheck& check : program.range_checks) {
      if (check.layer == RangeCheck::kOnHost) pass.checked_inputs.push_back(check.tensor);
    }
    decoder_.constants = std::move(program.constants);
    decoder_.variables_bytes = std::max(decoder_.variables_bytes, program.variables_bytes);
    return pass;
  }

 private:
  void find_regions(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      if (node.op != "AppendToCache") continue;
      const Shape& shape = graph.values.at(node.outputs[0]).shape;
      step_before_[node.integer("offset", 0) + element_count(shape)] =
          node.integer("transposed", 0) != 0 ? 1 : shape[3];
    }
  }

  /// The tokens need no change: an attention loads its keys in order, so the wait for position 0 comes first.
  MovableSegment movable(AcceleratorSegment segment) const {
    MovableSegment made{std::move(segment), {}};
    std::vector<uint64_t> code;
    for (const isa::Instruction& instruction : isa::decode(made.segment.code)) {
      const size_t body = code.size() + 1;
      isa::encode(instruction, code);
      const auto* store = std::get_if<isa::Store>(&instruction.action);
      const auto region =
          store != nullptr ? step_before_.upper_bound(store->transfer.dram_offset) : step_before_.end();
      if (region == step_before_.end()) continue;
      ensure(body < code.size(), "a store into the cache has no word for its offset");
      made.relocations.push_back({body, static_cast<uint64_t>(region->second)});
    }
    return made;
  }

  const Form& form_;
  Decoder& decoder_;
  kernels::Emitter emitter_{decoder_.architecture};
  /// By the end of each part of the cache: how far apart its positions lie.
  std::map<int64_t, int64_t> step_before_;
};

void check_attentions(const Form& form, const Decoder& decoder) {
  const Graph graph = form.with_cache(1, decoder.capacity);
  for (const Node& node : graph.nodes) {
    if (node.op != "ScaledAttention") continue;
    const std::string reason = ir::cannot_attend(graph, node, decoder.architecture);
    require(reason.empty(), "{}: {}: {} cannot run it, because {}; shorten the context", graph.source,
            host::describe(node), decoder.architecture.name, reason);
  }
}

}  // namespace
}  // namespace decoder

Decoder compile_decoder(const std::filesystem::path& model, const DecoderOptions& options) {
  const Architecture& architecture = options.architecture;
  validate(architecture);
  require(architecture.format == NumberFormat::Int8,
          "generation needs an int8 architecture, and {} is not one", architecture.name);
  require(options.context >= 2 && options.context <= decoder::kLongestContext,
          "the context must be from 2 to {} tokens, not {}", decoder::kLongestContext, options.context);
  require(!options.calibration.empty(),
          "{}: needs tokens of ordinary text to find its ranges; give a few hundred to calibrate with",
          model.string());
  decoder::Form form = decoder::read_decoder(model, options.context);
  Decoder made;
  made.source = model.string();
  made.architecture = architecture;
  made.context = options.context;
  made.capacity = round_up(options.context, architecture.columns);
  made.vocabulary = form.vocabulary();
  decoder::check_attentions(form, made);
  const decoder::DecoderRanges ranges = decoder::calibrate(form, options);

  decoder::PassMaker maker(form, made);
  int64_t done = 0;
  const auto make = [&](int64_t tokens, const Ranges& own, bool has_logits) {
    if (options.progress) options.progress("compiling", done++, ranges.first ? 3 : 2);
    return maker.make(tokens, own, has_logits);
  };
  made.token = make(1, ranges.usual, true);
  made.block = make(decoder::block_tokens(architecture, options.context), ranges.usual, false);
  if (ranges.first) made.first = make(1, *ranges.first, true);
  return made;
}

}  // namespace systile
