#pragma once

#include <systile/compiler/compile.h>
#include <systile/compiler/lower.h>

#include "quality/check.h"

namespace systile::quality {

/// A search that stopped right at the floor would fit these samples, and fall below it on others.
inline constexpr double kSearchMarginDb = 3;

struct RepairTask {
  const Graph& graph;
  const Ranges& ranges;
  const Check& check;
  const CompileOptions& options;
  double floor_db;
};

/// Adds the cheapest remedies that it can find to bring every output up to the floor, and gives the
/// measurement with them. `before` is the one without.
Measurement repair(const RepairTask& task, const Measurement& before, Remedies& remedies);

/// Tiles do not change a program's results, so it has the heuristic's.
Program trial_program(const Graph& graph, const Ranges& ranges, const Architecture& architecture,
                      const Remedies& remedies);

/// Roughly what running the graph once costs the host, in multiply-adds.
double inference_work(const Graph& graph);

}  // namespace systile::quality
