// Groups the accelerator's nodes into layers. It works from the outputs backwards, so a layer runs where its
// last node stood, by when everything that it reads is ready.

#include <algorithm>

#include "lower/families/families.h"
#include "lower/levels.h"
#include "lower/rules.h"

namespace systile::lowering {
namespace {

/// Keeps the search for each activation short. A longer one becomes several layers.
constexpr size_t kMostActivationNodes = 32;

class Fuser {
 public:
  Fuser(const Graph& graph, const Uses& uses, const std::vector<Place>& places,
        const Architecture& architecture)
      : graph_(graph),
        uses_(uses),
        places_(places),
        architecture_(architecture),
        taken_(graph.nodes.size()) {}

  std::vector<Step> run() {
    std::vector<Step> steps;
    for (size_t index = graph_.nodes.size(); index-- > 0;) {
      if (!taken_[index]) steps.push_back(step_ending_at(index));
    }
    std::reverse(steps.begin(), steps.end());
    std::stable_sort(steps.begin(), steps.end(),
                     [](const Step& a, const Step& b) { return a.place.stage < b.place.stage; });
    return steps;
  }

 private:
  /// How often the nodes gathered so far read each value that none of them writes.
  using Frontier = std::map<std::string, size_t>;

  bool is_given(const std::string& name) const { return graph_.values.at(name).quantization.has_value(); }

  /// The accelerator's node that writes the value, if nothing else needs it than these `reads`.
  std::optional<size_t> private_producer(const std::string& name, size_t reads) const {
    const std::optional<size_t> producer = uses_.producer(name);
    const bool is_private = producer && !places_[*producer].on_host() && uses_.reads(name) == reads;
    return is_private ? producer : std::nullopt;
  }

  /// Finds the longest function of one value that ends at `last`. Returns how often it reads that value.
  size_t gather_activation(size_t last, Step& step) {
    Frontier frontier;
    std::vector<size_t> nodes;
    size_t kept = 0;
    size_t source_reads = 0;
    bool rounds_inside = false;
    for (std::optional<size_t> next = last; next && fits_table(graph_, graph_.nodes[*next]);) {
      const Node& node = graph_.nodes[*next];
      rounds_inside |= frontier.erase(node.outputs[0]) > 0 && is_given(node.outputs[0]);
      for (const std::string& name : computed_inputs(graph_, node)) ++frontier[name];
      nodes.push_back(*next);
      // A rounding is a staircase, which a table follows only from inputs that are rounded too.
      if (frontier.size() == 1 &&
          (!rounds_inside || has_byte_grid(graph_.values.at(frontier.begin()->first)))) {
        kept = nodes.size();
        std::tie(step.source, source_reads) = *frontier.begin();
      }
      const auto latest = std::max_element(
          frontier.begin(), frontier.end(),
          [&](const auto& a, const auto& b) { return uses_.producer(a.first) < uses_.producer(b.first); });
      next = nodes.size() < kMostActivationNodes ? private_producer(latest->first, latest->second)
                                                 : std::nullopt;
    }
    while (kept-- > 0) step.activation.push_back(take(nodes[kept]));
    return source_reads;
  }

  void attach_head(Step& step, size_t source_reads) {
    const std::optional<size_t> producer = private_producer(step.source, source_reads);
    if (!producer) return;
    const Node& node = graph_.nodes[*producer];
    // int16 tables interpolate, so a model's own rounding of the source has to come first.
    const bool keeps_rounding = !is_given(step.source) || architecture_.format == NumberFormat::Int8;
    const bool is_activation = fits_table(graph_, node) && computed_inputs(graph_, node).size() == 1;
    if (keeps_rounding && !is_activation && find_rule(node.op)->takes_activation) step.head = take(*producer);
  }

  /// Moves an Add into the later of the layers that write its operands.
  void attach_residual(Step& step) {
    const Node& add = *step.head;
    if (add.op != "Add" && add.op != "Sum") return;
    const Names operands = computed_inputs(graph_, add);
    if (operands.size() != 2 || !fits_table(graph_, add)) return;
    std::optional<size_t> chosen;
    for (size_t i = 0; i < 2; ++i) {
      const std::optional<size_t> producer = private_producer(operands[i], 1);
      if (producer > chosen && !is_given(operands[i]) && takes_residual(graph_, graph_.nodes[*producer])) {
        chosen = producer;
        step.residual = operands[1 - i];
      }
    }
    if (chosen) step.head = take(*chosen);
  }

  Step step_ending_at(size_t last) {
    const Node& node = graph_.nodes[last];
    Step step{places_[last], nullptr, "", node.outputs[0], {}, node.outputs[0]};
    const size_t source_reads = step.place.on_host() ? 0 : gather_activation(last, step);
    if (step.activation.empty()) {
      step.head = take(last);
    } else {
      attach_head(step, source_reads);
    }
    if (step.head != nullptr && !step.place.on_host()) attach_residual(step);
    return step;
  }

  const Node* take(size_t index) {
    taken_[index] = true;
    return &graph_.nodes[index];
  }

  const Graph& graph_;
  const Uses& uses_;
  const std::vector<Place>& places_;
  const Architecture& architecture_;
  std::vector<bool> taken_;
};

}  // namespace

std::vector<Step> fuse(const Graph& graph, const Uses& uses, const std::vector<Place>& places,
                       const Architecture& architecture) {
  return Fuser(graph, uses, places, architecture).run();
}

}  // namespace systile::lowering
