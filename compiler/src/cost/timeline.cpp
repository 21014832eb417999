// Follows the four engines from event to event. Between two events each streams at a steady pace, which is
// lowered where engines share the DRAM or a port of the activation memory.

#include <systile/compiler/cost_model.h>
#include <systile/isa/footprint.h>
#include <systile/kernels/emitter.h>

#include <cmath>
#include <limits>

#include "cost/work.h"

namespace systile {
namespace {

using cost::Work;

constexpr double kNever = std::numeric_limits<double>::infinity();
/// From the start to the first word of code, the memory's latency aside; and from the last token to done.
constexpr double kFetchStartup = 10;
constexpr double kShutdown = 5;
/// From an instruction's last word, and from its last token, to its issue.
constexpr double kQueueDelay = 5;
constexpr double kTokenDelay = 3;
/// Between two issues, besides the second's words.
constexpr double kIssueGap = 2;
constexpr int64_t kQueueWords = 259;

constexpr auto kLoad = static_cast<size_t>(isa::Engine::Load);
constexpr auto kMatrix = static_cast<size_t>(isa::Engine::Matrix);
constexpr auto kVector = static_cast<size_t>(isa::Engine::Vector);
constexpr auto kStore = static_cast<size_t>(isa::Engine::Store);

/// For each engine, the share of its full pace at which it streams.
using Paces = std::array<double, isa::kEngines>;
/// Null for an engine that is not streaming.
using Streams = std::array<const Work*, isa::kEngines>;

/// Lowers `pace` until what it uses, at `demand` a cycle, is within `supply`.
void limit(double& pace, double demand, double supply) {
  if (demand > 0) pace = std::min(pace, std::max(supply, 0.0) / demand);
}

Paces paces_of(const Streams& streams, const Architecture& architecture) {
  Paces paces{};
  for (size_t engine = 0; engine < isa::kEngines; ++engine)
    paces[engine] = streams[engine] != nullptr ? 1 : 0;
  const auto demand = [&](size_t engine, double Work::*amount) {
    return streams[engine] != nullptr && streams[engine]->cycles > 0
               ? streams[engine]->*amount / streams[engine]->cycles
               : 0;
  };
  const auto used = [&](size_t engine, double Work::*amount) {
    return paces[engine] * demand(engine, amount);
  };

  limit(paces[kLoad], demand(kLoad, &Work::writes), 1 - used(kVector, &Work::writes));
  const auto bandwidth = static_cast<double>(architecture.dram_bytes_per_cycle);
  // Rounding can put a store above the bandwidth by itself.
  if (streams[kLoad] != nullptr && used(kStore, &Work::dram_bytes) > 0 &&
      used(kLoad, &Work::dram_bytes) + used(kStore, &Work::dram_bytes) > bandwidth) {
    // The channels take turns at the DRAM. Once reads fill a shared port, it also admits no more writes than
    // reads.
    const auto burst_bytes = [&](size_t engine) {
      return streams[engine]->dram_bytes / streams[engine]->bursts;
    };
    const double reads_for_each_write = streams[kLoad]->ports / streams[kStore]->ports;
    const double share =
        1 / (1 + reads_for_each_write * std::max(burst_bytes(kLoad) / burst_bytes(kStore), 1.0));
    limit(paces[kStore], demand(kStore, &Work::dram_bytes),
          std::max(share * bandwidth, bandwidth - used(kLoad, &Work::dram_bytes)));
    limit(paces[kLoad], demand(kLoad, &Work::dram_bytes), bandwidth - used(kStore, &Work::dram_bytes));
  }
  const auto slots = static_cast<double>(architecture.dram_bursts_in_flight);
  if (used(kStore, &Work::bursts) > 0 && used(kLoad, &Work::bursts) > 0 &&
      used(kLoad, &Work::slot_cycles) + used(kStore, &Work::slot_cycles) > slots) {
    // A full port admits reads and writes in turn.
    const double read = streams[kLoad]->ports * streams[kLoad]->slot_cycles / streams[kLoad]->bursts;
    const double write = streams[kStore]->ports * streams[kStore]->slot_cycles / streams[kStore]->bursts;
    limit(paces[kStore], demand(kStore, &Work::slot_cycles),
          std::max(slots * write / (read + write), slots - used(kLoad, &Work::slot_cycles)));
    limit(paces[kLoad], demand(kLoad, &Work::slot_cycles), slots - used(kStore, &Work::slot_cycles));
  }
  limit(paces[kVector], demand(kVector, &Work::reads), 1 - used(kStore, &Work::reads));
  if (streams[kMatrix] != nullptr) {
    double blocked = 0;
    for (const size_t engine : {kVector, kStore}) {
      if (streams[engine] == nullptr) continue;
      blocked += used(engine, &Work::reads) * isa::planes_clash(streams[kMatrix]->read_planes,
                                                                streams[engine]->read_planes,
                                                                architecture.bank_elements());
    }
    limit(paces[kMatrix], demand(kMatrix, &Work::reads), 1 - blocked);
  }
  return paces;
}

class Estimator {
 public:
  Estimator(std::span<const isa::Instruction> instructions, const Architecture& architecture)
      : instructions_(instructions), architecture_(architecture), steps_(instructions.size()) {
    std::vector<uint64_t> code;
    double code_bytes = 0;
    for (size_t index = 0; index < instructions.size(); ++index) {
      Step& step = steps_[index];
      step.work = cost::work_of(instructions[index].action, architecture);
      code.clear();
      isa::encode(instructions[index], code);
      step.words = std::ssize(code);
      engines_[static_cast<size_t>(step.work.engine)].steps.push_back(index);
      code_bytes += static_cast<double>(code.size() * sizeof(uint64_t));
      if (step.work.engine == isa::Engine::Load && step.work.bursts > 0)
        share_with_code(step.work, std::exchange(code_bytes, 0));
    }
    last_dispatch_ = kFetchStartup + static_cast<double>(architecture.dram_read_latency);
  }

  Timeline run() {
    for (size_t left = steps_.size(); left > 0;) {
      schedule();
      left -= advance();
    }
    Timeline timeline;
    double end = 0;
    for (const Step& step : steps_) {
      timeline.instructions.push_back({std::llround(step.start), std::llround(step.finish)});
      end = std::max(end, step.finish);
    }
    timeline.cycles = std::llround(end + kShutdown);
    return timeline;
  }

 private:
  struct Step {
    Work work;
    int64_t words = 0;
    double dispatch = 0;
    double issue = 0;
    double start = 0;
    double finish = 0;
  };

  struct Engine {
    std::vector<size_t> steps;
    /// How many of them have streamed, and whether the next has its start.
    size_t streamed = 0;
    bool scheduled = false;
    double cycles_left = 0;
    double free_at = 0;
    /// When each of its tokens comes, and how many it has taken of each engine's.
    std::vector<double> tokens;
    std::array<size_t, isa::kEngines> taken{};
    /// The oldest step whose words are in its queue, and the words from there on.
    size_t oldest_queued = 0;
    int64_t queued_words = 0;
  };

  /// Code comes over the same ports as loads.
  void share_with_code(Work& load, double code_bytes) const {
    const auto supply = static_cast<double>(architecture_.read_bytes_per_cycle());
    load.dram_bytes += code_bytes;
    load.cycles = std::max(load.cycles, load.dram_bytes / supply);
  }

  /// Code enters the queues in order, and stops at a full one.
  void dispatch() {
    for (; dispatched_ < steps_.size(); ++dispatched_) {
      Step& step = steps_[dispatched_];
      Engine& engine = engines_[static_cast<size_t>(step.work.engine)];
      while (engine.queued_words + step.words > kQueueWords) {
        if (engine.oldest_queued >= engine.streamed + (engine.scheduled ? 1 : 0)) return;
        const Step& oldest = steps_[engine.steps[engine.oldest_queued++]];
        engine.queued_words -= oldest.words;
        last_dispatch_ = std::max(last_dispatch_, oldest.issue - static_cast<double>(step.words));
      }
      engine.queued_words += step.words;
      step.dispatch = last_dispatch_ += static_cast<double>(step.words);
    }
  }

  /// Gives the engine's next step its start, if all that it waits for is known.
  bool schedule(Engine& engine) {
    if (engine.scheduled || engine.streamed == engine.steps.size()) return false;
    const size_t index = engine.steps[engine.streamed];
    if (index >= dispatched_) return false;
    Step& step = steps_[index];
    step.issue = step.dispatch + kQueueDelay;
    std::array<size_t, isa::kEngines> taken = engine.taken;
    for (size_t giver = 0; giver < isa::kEngines; ++giver) {
      taken[giver] += static_cast<size_t>(instructions_[index].take[giver]);
      if (taken[giver] > engines_[giver].tokens.size()) return false;
      if (taken[giver] > 0)
        step.issue = std::max(step.issue, engines_[giver].tokens[taken[giver] - 1] + kTokenDelay);
    }
    if (engine.streamed > 0) {
      const Step& before = steps_[engine.steps[engine.streamed - 1]];
      step.issue = std::max({step.issue, before.issue + static_cast<double>(step.words) + kIssueGap,
                             before.start - before.work.startup});
    }
    step.start = std::max({step.issue + step.work.startup, engine.free_at, now_});
    engine.taken = taken;
    engine.cycles_left = step.work.cycles;
    engine.scheduled = true;
    return true;
  }

  void schedule() {
    for (bool changed = true; changed;) {
      dispatch();
      changed = false;
      for (Engine& engine : engines_) changed |= schedule(engine);
    }
  }

  Step& current(const Engine& engine) { return steps_[engine.steps[engine.streamed]]; }

  /// Moves on to the next start or end. Returns how many steps ended.
  size_t advance() {
    Streams streams{};
    for (size_t index = 0; index < isa::kEngines; ++index) {
      if (engines_[index].scheduled && current(engines_[index]).start <= now_)
        streams[index] = &current(engines_[index]).work;
    }
    const Paces paces = paces_of(streams, architecture_);
    std::array<double, isa::kEngines> events{kNever, kNever, kNever, kNever};
    for (size_t index = 0; index < isa::kEngines; ++index) {
      const Engine& engine = engines_[index];
      if (engine.scheduled && streams[index] == nullptr) events[index] = current(engine).start;
      if (paces[index] > 0) events[index] = now_ + engine.cycles_left / paces[index];
    }
    const double next = *std::min_element(events.begin(), events.end());
    require(next != kNever, "the instructions wait for tokens that never come");

    size_t ended = 0;
    for (size_t index = 0; index < isa::kEngines; ++index) {
      if (streams[index] == nullptr) continue;
      engines_[index].cycles_left = std::max(engines_[index].cycles_left - (next - now_) * paces[index], 0.0);
      if (events[index] > next) continue;
      end_step(engines_[index], next);
      ++ended;
    }
    now_ = next;
    return ended;
  }

  void end_step(Engine& engine, double time) {
    Step& step = current(engine);
    step.finish = std::max(time + step.work.latency, engine.tokens.empty() ? 0 : engine.tokens.back());
    if (!std::holds_alternative<isa::Wait>(instructions_[engine.steps[engine.streamed]].action))
      engine.tokens.push_back(step.finish);
    engine.free_at = time + step.work.recovery;
    engine.scheduled = false;
    ++engine.streamed;
  }

  std::span<const isa::Instruction> instructions_;
  const Architecture& architecture_;
  std::vector<Step> steps_;
  std::array<Engine, isa::kEngines> engines_;
  size_t dispatched_ = 0;
  double last_dispatch_ = 0;
  double now_ = 0;
};

}  // namespace

Timeline estimate_timeline(std::span<const isa::Instruction> instructions, const Architecture& architecture) {
  return Estimator(instructions, architecture).run();
}

int64_t estimate_cycles(const kernels::Operation& operation, const kernels::Tiling& tiling,
                        const kernels::TilingContext& context) {
  kernels::Emitter emitter(context.architecture, kernels::Emitter::Values::Skipped);
  emitter.emit(operation, tiling, context);
  return estimate_timeline(emitter.take_instructions(), context.architecture).cycles;
}

}  // namespace systile
