#pragma once

// A decoder as a graph with no past, which can be made for any number of tokens. Its values have the same
// names for every number, so one calibration serves them all.

#include <systile/compiler/decoder.h>

#include "simplify/editor.h"

namespace systile::decoder {

/// Nodes that shift and scale each channel of tokens x channels, by their places in the graph. They begin as
/// identities. Those of the keys and values fill 8 bits with each channel, and the other two undo that.
struct AttentionMaps {
  size_t queries = 0;
  size_t keys = 0;
  size_t values = 0;
  size_t attention = 0;
  size_t results = 0;
};

struct Form {
  /// For so many tokens. It is a prime, so the axes that count tokens are those that it divides.
  static constexpr int64_t kTokens = 127;

  Graph graph;
  std::vector<AttentionMaps> attentions;

  int64_t vocabulary() const { return graph.values.at(DecoderPass::kLogits).shape.back(); }
  /// Each token attends to these alone. The nodes keep their places.
  Graph for_tokens(int64_t tokens) const;
  /// Each attention appends to a cache with room for `capacity` tokens, and reads all of that. The keys of
  /// all layers come first.
  Graph with_cache(int64_t tokens, int64_t capacity) const;
};

/// Has a map give (x - shift) * factor + offset.
void set_map(Graph& graph, const Node& map, const std::vector<float>& shifts,
             const std::vector<float>& factors, const std::vector<float>& offsets);

Form read_decoder(const std::filesystem::path& model, int64_t context);

}  // namespace systile::decoder
