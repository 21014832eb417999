#pragma once

#include <bitset>

#include "addressing.h"
#include "tokens.h"

namespace systile::ref {

/// Holds a program to the rules at isa::Instruction, element by element, and to reading on-chip memory only
/// after writing it. It follows one run.
class RaceChecker {
 public:
  RaceChecker(const Chip& chip, std::span<const isa::Instruction> program, std::span<const Order> orders);

  /// Call it for each instruction in turn, once that has run without a fault. Throws RaceError.
  void check(size_t index);

 private:
  /// Instructions, numbered from 1; 0 is none. An engine finishes in order, so its latest stands for the
  /// rest.
  struct Cell {
    uint32_t writer = 0;
    std::array<uint32_t, isa::kEngines - 1> readers{};
  };
  struct Memory {
    /// What a cell is, for messages.
    std::string_view unit;
    std::vector<Cell> cells;
    bool starts_written = false;
  };

  void check(const isa::Load& load);
  void check(const isa::Store& store);
  void check(const isa::Matrix& matrix);
  void check(const isa::Vector& vector);
  void check(const isa::Table& table);
  void check(const isa::Wait& /*wait*/) {}
  void check_position(const isa::Vector& vector, Interval channels, int64_t position);
  void check_table_use(const isa::Vector& vector);
  void check_statistics(const isa::Vector& vector);
  void read_taps(const isa::Window& window, Position at, Interval channels, bool wide, int64_t plane_step);
  void use_accumulators(int64_t bank, Interval rows, bool reads);

  void read(Memory& memory, Interval cells);
  void write(Memory& memory, Interval cells);
  bool may_overlap(uint32_t earlier) const;
  bool same_engine(uint32_t earlier) const;
  [[noreturn]] void race(std::string_view verb, std::string_view unit, int64_t cell, uint32_t earlier,
                         std::string_view earlier_verb) const;
  [[noreturn]] void unwritten(std::string_view unit, int64_t cell) const;

  const Chip& chip_;
  std::span<const isa::Instruction> program_;
  std::span<const Order> orders_;
  uint32_t current_ = 0;

  Memory variables_, activations_, weights_, parameters_;
  /// For each bank, the latest instruction of each engine to use it.
  std::array<std::array<uint32_t, isa::kEngines>, 2> bank_users_{};
  std::array<std::vector<bool>, 2> accumulators_written_;
  std::vector<bool> table_written_;
  std::bitset<isa::kStatisticRows> offsets_written_, scales_written_;
};

}  // namespace systile::ref
