#pragma once

// One emitter for each kind of problem. Each takes a plan that fits.

#include "emit/operands.h"

namespace systile::kernels {

/// One part of an operation.
struct Job {
  Machine& machine;
  Problem problem;
  Plan plan;
  const TilingContext& context;
};

/// Emits a job's tiles, in the order of its TileOrder. Other operations' tiles may come between them.
class PartEmitter {
 public:
  /// It borrows the job.
  explicit PartEmitter(const Job& job)
      : machine_(job.machine),
        problem_(job.problem),
        plan_(job.plan),
        operands_(machine_, problem_, plan_, job.context) {}
  PartEmitter(const PartEmitter&) = delete;
  PartEmitter& operator=(const PartEmitter&) = delete;
  virtual ~PartEmitter() = default;

  virtual void emit(const Box& tile) = 0;
  Operands& operands() { return operands_; }

 protected:
  Interval groups_of(const Box& tile) const {
    const int64_t columns = machine_.architecture.columns;
    return {tile.channels.begin / columns, ceil_div(tile.channels.end, columns)};
  }

  Machine& machine_;
  const Problem& problem_;
  const Plan& plan_;
  Operands operands_;
};

/// The part's outputs start at `first_output`.
std::unique_ptr<PartEmitter> matrix_emitter(const Job& job, const MatrixOp& op, int64_t first_output);
std::unique_ptr<PartEmitter> vector_emitter(const Job& job, const VectorOp& op);
std::unique_ptr<PartEmitter> floor_emitter(const Job& job, FloatFloor type);
std::unique_ptr<PartEmitter> transpose_emitter(const Job& job);
std::unique_ptr<PartEmitter> row_emitter(const Job& job, const RowOp& op);
std::unique_ptr<PartEmitter> attention_emitter(const Job& job, const AttentionOp& op);

}  // namespace systile::kernels
