#pragma once

// Takes the nodes whose lengths vary out of the graph, as its Tail.

#include "import/source.h"

namespace systile {

/// Whether the length of the node's result depends on the data.
bool has_varying_result(Editor& editor, const Node& node);

/// Makes a tail of the nodes that were set aside because their lengths vary, with the converter of the
/// others.
void convert_varying_nodes(SourceModel& model, const std::function<void(Editor&, Node&)>& convert);

}  // namespace systile
