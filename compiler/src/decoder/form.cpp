#include "decoder/form.h"

#include <systile/isa/error.h>

#include "import/source.h"
#include "simplify/passes.h"

namespace systile::decoder {
namespace {

Shape resized(Shape shape, int64_t tokens) {
  for (int64_t& extent : shape) {
    if (extent % Form::kTokens == 0) extent = extent / Form::kTokens * tokens;
  }
  return shape;
}

}  // namespace

Graph Form::for_tokens(int64_t tokens) const {
  Graph sized = graph;
  for (const std::string& name : sized.inputs)
    sized.values.at(name).shape = resized(graph.values.at(name).shape, tokens);
  in_context(graph.source + ": cannot take any number of tokens", [&] {
    Editor::rewrite(sized, [&](Editor& editor, Node& node) {
      if (node.op == "Reshape" || node.op == "Expand")
        node.inputs[1] =
            editor.add_integers(node.name + "/shape", resized(editor.shape(node.outputs[0]), tokens));
      editor.add(node);
      return true;
    });
  });
  ensure(sized.nodes.size() == graph.nodes.size(), "resizing a decoder changed its nodes");
  return sized;
}

Graph Form::with_cache(int64_t tokens, int64_t capacity) const {
  Graph cached = for_tokens(tokens);
  NamePool names = names_in(cached);
  std::multimap<size_t, Node> appends;
  int64_t elements = 0;
  for (const size_t operand : {1, 2}) {
    for (const AttentionMaps& maps : attentions) {
      Node& attention = cached.nodes[maps.attention];
      const std::string name = names.fresh(attention.name + (operand == 1 ? "/keys" : "/values"));
      Shape shape = cached.values.at(attention.inputs[operand]).shape;
      shape[2] = capacity;
      const Attributes attributes{{"offset", elements}, {"transposed", int64_t{operand == 1}}};
      appends.emplace(maps.attention,
                      Node{name, "AppendToCache", "Concat", {attention.inputs[operand]}, {name}, attributes});
      cached.values[name] = {DType::Float32, shape, {}, {}};
      attention.inputs[operand] = name;
      cached.values.at(attention.inputs[3]).shape[3] = capacity;
      elements += element_count(shape);
    }
  }
  cached.values.at(DecoderPass::kVisible).shape[3] = capacity;
  for (auto append = appends.rbegin(); append != appends.rend(); ++append) {
    append->second.attributes["elements"] = elements;
    cached.nodes.insert(cached.nodes.begin() + static_cast<std::ptrdiff_t>(append->first), append->second);
  }
  return cached;
}

void set_map(Graph& graph, const Node& map, const std::vector<float>& shifts,
             const std::vector<float>& factors, const std::vector<float>& offsets) {
  for (size_t input = 1; const std::vector<float>* reals : {&factors, &offsets, &shifts})
    graph.values.at(map.inputs[input++]).constant = Tensor::of(DType::Float32, {std::ssize(*reals)}, *reals);
}

}  // namespace systile::decoder
