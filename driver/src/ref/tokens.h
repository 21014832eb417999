#pragma once

#include <systile/isa/device.h>

namespace systile::ref {

/// A number of instructions for each engine. Waits are not counted.
using Counts = std::array<int64_t, isa::kEngines>;

/// What the tokens say about one instruction.
struct Order {
  size_t engine = 0;
  /// Its place among its engine's instructions, from 1.
  int64_t ordinal = 0;
  /// What is certain to have finished when it starts: its vector clock.
  Counts after{};
};

/// Throws DeviceFault if the program deadlocks however deep the hardware's queues are, and RaceError if that
/// depends on their depth, because an instruction takes a token from a later one.
std::vector<Order> order_by_tokens(std::span<const isa::Instruction> program);

/// "instruction 7 (load ...)".
std::string describe(std::span<const isa::Instruction> program, size_t index);

}  // namespace systile::ref
