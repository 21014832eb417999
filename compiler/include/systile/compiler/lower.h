#pragma once

// Quantises a simplified graph, fuses it, and divides it between the accelerator and the host:
//
//   simplify(graph);
//   const Ranges ranges = calibrate(graph, samples).ranges;
//   Program program = assemble(lower(graph, ranges, architecture), architecture);

#include <systile/compiler/calibrate.h>
#include <systile/compiler/ir_log.h>
#include <systile/compiler/network.h>

#include <set>

namespace systile {

/// What buys accuracy with time.
struct Remedies {
  /// Nodes that run in float, by name, each with its reason.
  std::map<std::string, std::string> on_host{};
  /// In int8: the nodes that read 16 bits of their first operand, and the attentions whose weights have as
  /// many, by their nodes' names.
  std::set<std::string> wide_inputs{};
  std::set<std::string> wide_weights{};
  /// Every product that can returns its sums whole, and not only where that is cheap.
  bool whole_sums = false;
  /// The other nodes run on the accelerator if they can, even where the host would suit better.
  bool pins_the_rest = false;
};

struct LowerOptions {
  /// Makes up a range for each value that has none. Layers and cycles are then right; the numbers are not.
  bool assume_ranges = false;
  /// After the graph's outputs, the network also gives the result of each layer and host node, as float32 and
  /// under its name in the graph.
  bool expose_layers = false;
  Remedies remedies{};
};

/// Whether `lower` needs ranges for this graph. It does not if the model arrived quantised, or if the
/// accelerator has nothing to round.
bool needs_ranges(const Graph& graph, const Architecture& architecture);

/// A value's given quantisation comes before its range. Throws Error, naming the file and the node, if a
/// range is missing or if the accelerator cannot run a convolution or a matrix product.
Network lower(const Graph& graph, const Ranges& ranges, const Architecture& architecture,
              const LowerOptions& options = {}, const IrLog& log = {});

}  // namespace systile
