#pragma once

// One emitter for each kind of problem. Each takes a plan that fits.

#include "emit/machine.h"
#include "tiling/plan.h"

namespace systile::kernels {

struct Job {
  Machine& machine;
  const Problem& problem;
  const Plan& plan;
  const Site& site;
};

/// One part of the operation, whose outputs start at `first_output`.
void emit_matrix(const Job& job, const MatrixOp& op, int64_t first_output);
void emit_vector(const Job& job, const VectorOp& op);
void emit_floor(const Job& job, FloatFloor type);
void emit_transpose(const Job& job);

}  // namespace systile::kernels
