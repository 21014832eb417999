#include "schedule/emit.h"

#include <systile/kernels/builders.h>

#include "cost/sampling.h"

namespace systile::schedule {
namespace {

/// A chain is timed on at least this many tasks and strips.
constexpr int64_t kSampledTasks = 1024;
constexpr int64_t kSampledStrips = 12;

void copy_halo(const kernels::ImageView& output, Interval halo, const kernels::TilingContext& context,
               kernels::Emitter& emitter) {
  const Architecture& architecture = context.architecture;
  const int32_t buffer = output.buffer;
  kernels::VectorOp copy;
  copy.epilogue.low = static_cast<int32_t>(architecture.element_min());
  copy.epilogue.high = static_cast<int32_t>(architecture.element_max());
  for (const kernels::ViewPair& pair : kernels::elementwise_views(
           {buffer, halo.begin, {halo.size()}, {1}}, {buffer, 0, {halo.size()}, {1}}, architecture.columns)) {
    copy.input = pair.input;
    copy.output = pair.output;
    for (int64_t plane = 0; plane < output.planes(); ++plane) {
      emitter.emit(copy, {isa::kMaxCount, architecture.columns}, context);
      copy.input.offset += context.placements[buffer].plane;
      copy.output.offset += context.placements[buffer].plane;
    }
  }
}

cost::Sample sample_of(const Dataflow& dataflow, const Schedule& schedule, const Step& step) {
  const int64_t position = step.positions.begin;
  if (!step.chain)
    return cost::sample_of(kernels::TiledOperation(dataflow.at(position), schedule.tilings[position],
                                                   schedule.context(dataflow, position)));
  const std::vector<Task>& tasks = step.chain->tasks;
  const int64_t count =
      std::max(kSampledTasks, std::ssize(tasks) * kSampledStrips / step.chain->strips) / 2 * 2;
  if (2 * count > std::ssize(tasks)) return {};
  double second_half = 0;
  double rest = 0;
  for (int64_t index = count / 2; index < std::ssize(tasks); ++index)
    (index < count ? second_half : rest) += static_cast<double>(tasks[index].cycles);
  return {count, rest / second_half};
}

}  // namespace

void emit(const Dataflow& dataflow, const Schedule& schedule, const Step& step, kernels::Emitter& emitter,
          const std::function<bool(int64_t position)>& emitted) {
  std::vector<kernels::TileEmitter> members;
  for (int64_t position = step.positions.begin; position < step.positions.end; ++position)
    members.push_back(emitter.open(dataflow.at(position), schedule.tilings[position],
                                   schedule.context(dataflow, position)));
  if (!step.chain) {
    do members[0].emit_next();
    while (emitted(step.positions.begin) && !members[0].done());
    return;
  }
  for (const Task& task : step.chain->tasks) {
    const int64_t position = step.positions.begin + task.member;
    if (!task.halo.empty())
      copy_halo(kernels::output_of(dataflow.at(position)), task.halo, schedule.context(dataflow, position),
                emitter);
    members[task.member].emit_next(task.shifts);
    if (!emitted(position)) return;
  }
}

std::vector<int64_t> estimate_ends(const Dataflow& dataflow, const Schedule& schedule,
                                   std::span<const Step> steps) {
  std::vector<int64_t> ends;
  cost::SampledRun run(*dataflow.architecture);
  const auto finish_segment = [&] {
    const int64_t start = ends.empty() ? 0 : ends.back();
    for (const int64_t end : run.finish()) ends.push_back(start + end);
  };
  for (const Step& step : steps) {
    if (dataflow.operations[step.positions.begin] == nullptr) {
      finish_segment();
      ends.push_back(ends.empty() ? 0 : ends.back());
      continue;
    }
    run.begin(sample_of(dataflow, schedule, step));
    emit(dataflow, schedule, step, run.emitter(), [&](int64_t /*position*/) { return run.count_tile(); });
  }
  finish_segment();
  return ends;
}

}  // namespace systile::schedule
