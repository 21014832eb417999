#pragma once

// The state of the interpreted core, and what each instruction does to it.

#include <systile/driver/devices.h>
#include <systile/isa/arithmetic.h>

#include <exception>

#include "clipping.h"

namespace systile::ref {

inline constexpr int64_t kMaxRows = 64;
inline constexpr int64_t kMaxColumns = 64;

/// Ends the run as the hardware would. The device adds the engines' states.
struct Stop : std::exception {
  Stop(isa::Fault fault, std::string detail) : fault(fault), detail(std::move(detail)) {}

  isa::Fault fault;
  std::string detail;
};

struct StatisticRow {
  int16_t offset = 0;
  isa::Scale scale;
};

/// Elements of either format are held in 16 bits.
struct Chip {
  explicit Chip(const Architecture& architecture);

  const int16_t* parameter_row(int64_t row) const { return &parameters[row * columns]; }
  uint64_t* accumulator_row(int64_t bank, int64_t row) { return &accumulators[bank][row * columns]; }
  /// The low bits of `value` that an element keeps.
  int16_t element(int64_t value) const { return static_cast<int16_t>(isa::sign_extend(value, element_bits)); }

  Architecture architecture;
  isa::LaneFormat lane;
  int64_t columns;
  int64_t element_bits;

  std::vector<int16_t> activations;
  std::vector<int16_t> weights;
  std::vector<int16_t> parameters;
  /// Sums wrap, so only the accumulator's width of each is meaningful.
  std::array<std::vector<uint64_t>, 2> accumulators;
  std::vector<int16_t> table_bases;
  std::vector<int16_t> table_slopes;
  std::vector<StatisticRow> statistics;

  std::span<const std::byte> constants;
  std::span<std::byte> variables;
  int64_t saturated = 0;
  /// If set, the fast vector loops add to it whatever they would count.
  driver::Clipping* clipping = nullptr;
  /// They then also mirror those levels into their bounds.
  bool mirrors = false;
};

/// Throws Stop for what can be refused without walking the instruction's loops. The rest assume that it
/// passed.
void check_limits(const Chip& chip, const isa::Action& action);

void load(Chip& chip, const isa::Load& load);
void store(Chip& chip, const isa::Store& store);
void fill_table(Chip& chip, const isa::Table& table);
void plain_matrix(Chip& chip, const isa::Matrix& matrix);
void plain_vector(Chip& chip, const isa::Vector& vector);
void fast_vector(Chip& chip, const isa::Vector& vector, RefLoops loops);

/// The parameter rows that an instruction reads.
Interval parameter_rows(const Chip& chip, const isa::Table& table);

}  // namespace systile::ref
