#include <systile/compiler/simplify.h>
#include <systile/isa/error.h>

#include "ir/graph_text.h"
#include "simplify/passes.h"

namespace systile {

void simplify(Graph& graph, const IrLog& log) {
  static constexpr std::pair<std::string_view, void (*)(Graph&)> kPasses[] = {
      {"narrow-products", narrow_products},
      {"remove-identities", remove_identities},
      {"fuse-normalizations", fuse_normalizations},
      {"sink-transposes", sink_transposes},
      {"merge-reshapes", merge_reshapes},
      {"remove-identities", remove_identities},
      {"cancel-concats", cancel_concats},
      {"remove-identities", remove_identities},
      {"hoist-searches", hoist_searches},
      {"remove-identities", remove_identities},
      {"gather-selections", gather_selections},
      {"skip-fills", skip_fills},
      {"remove-identities", remove_identities},
      {"fold-pads", fold_pads},
      {"unfold-convolutions", unfold_convolutions},
      {"split-zero-points", split_zero_points},
      {"normalize-products", normalize_products},
      {"merge-reshapes", merge_reshapes},
      {"remove-identities", remove_identities},
      {"fold-affine", fold_affine},
      {"split-projections", split_projections},
      {"fold-frames", fold_frames},
      {"split-epsilons", split_epsilons},
      {"fold-shuffles", fold_shuffles},
      {"hoist-sigmoids", hoist_sigmoids},
      {"remove-identities", remove_identities},
      {"sink-reshapes", sink_reshapes},
      {"propagate-quantization", propagate_quantization},
  };
  try {
    remove_unused(graph);
    ir::log_graph(log, "import", graph);
    for (const auto& [name, pass] : kPasses) {
      pass(graph);
      remove_unused(graph);  // The next pass counts each value's readers.
      ir::log_graph(log, name, graph);
    }
    if (graph.states.empty()) return;
    mark_states(graph);
    remove_unused(graph);
    ir::log_graph(log, "mark-states", graph);
  } catch (const Error& error) {
    fail("{}: {}", graph.source, error.what());
  }
}

}  // namespace systile
