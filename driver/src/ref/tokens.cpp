#include "tokens.h"

namespace systile::ref {
namespace {

using isa::kEngines;

size_t engine_index(const isa::Instruction& instruction) {
  return static_cast<size_t>(isa::engine_of(instruction.action));
}

bool gives_token(const isa::Instruction& instruction) {
  return !std::holds_alternative<isa::Wait>(instruction.action);
}

/// Plays the program on engines whose queues hold all of it, and throws if they get stuck.
void check_progress(std::span<const isa::Instruction> program) {
  std::array<std::vector<size_t>, kEngines> queues;
  for (size_t i = program.size(); i-- > 0;) queues[engine_index(program[i])].push_back(i);
  std::array<Counts, kEngines> taken{};
  EngineStatuses engines;
  const auto step = [&](size_t e) {
    if (queues[e].empty()) return false;
    const isa::Instruction& next = program[queues[e].back()];
    for (size_t giver = 0; giver < kEngines; ++giver) {
      if (taken[e][giver] + next.take[giver] > engines[giver].finished) return false;
    }
    for (size_t giver = 0; giver < kEngines; ++giver) taken[e][giver] += next.take[giver];
    if (gives_token(next)) ++engines[e].finished;
    queues[e].pop_back();
    return true;
  };
  while (step(0) || step(1) || step(2) || step(3)) {
  }
  size_t first_stuck = program.size();
  for (size_t e = 0; e < kEngines; ++e) {
    if (queues[e].empty()) continue;
    engines[e].state = isa::EngineState::Stalled;
    first_stuck = std::min(first_stuck, queues[e].back());
  }
  if (first_stuck == program.size()) return;
  throw DeviceFault(isa::Fault::Deadlock, engines,
                    describe(program, first_stuck) + " waits for tokens that cannot come");
}

}  // namespace

std::string describe(std::span<const isa::Instruction> program, size_t index) {
  return fmt::format("instruction {} ({})", index, isa::disassemble(program[index]));
}

std::vector<Order> order_by_tokens(std::span<const isa::Instruction> program) {
  std::vector<Order> orders;
  orders.reserve(program.size());
  std::array<std::vector<size_t>, kEngines> givers;
  std::array<Counts, kEngines> taken{};
  std::array<Counts, kEngines> clocks{};
  for (size_t i = 0; i < program.size(); ++i) {
    const size_t e = engine_index(program[i]);
    Counts& clock = clocks[e];
    for (size_t giver = 0; giver < kEngines; ++giver) {
      const int64_t tokens = taken[e][giver] += program[i].take[giver];
      if (tokens == 0) continue;
      if (tokens > std::ssize(givers[giver])) {
        check_progress(program);
        throw RaceError(fmt::format("{} takes a token from a later {} instruction", describe(program, i),
                                    isa::kEngineNames[giver]));
      }
      const Counts& inherited = orders[givers[giver][tokens - 1]].after;
      for (size_t other = 0; other < kEngines; ++other)
        clock[other] = std::max(clock[other], inherited[other]);
      clock[giver] = std::max(clock[giver], tokens);
    }
    if (gives_token(program[i])) givers[e].push_back(i);
    orders.push_back({e, std::ssize(givers[e]), clock});
  }
  return orders;
}

}  // namespace systile::ref
