#pragma once

// Finds a model's Tail, and takes it out of the graph.

#include "import/source.h"

namespace systile {

/// Whether the length of the node's result depends on the data.
bool has_varying_result(Editor& editor, const Node& node);

/// Makes a tail of the nodes that were set aside because their lengths vary, with the converter of the
/// others.
void convert_varying_nodes(SourceModel& model, const std::function<void(Editor&, Node&)>& convert);

/// The graph's outputs become what the tail reads and leaves to it. Those of the `states` stay last.
void set_tail(Graph& graph, Tail tail, size_t states);

/// For a converted graph: adds the selections of a fixed length, and the decisions that lead up to any.
void gather_selections(Graph& graph);

}  // namespace systile
