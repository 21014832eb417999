#pragma once

#include <systile/compiler/graph.h>
#include <systile/isa/program.h>

namespace systile {

/// Ends a graph's program with its tail, so that its outputs are the model's.
void append_tail(const Tail& tail, Program& program);

}  // namespace systile
