#pragma once

// How many cycles the vector engine spends on an instruction. rtl/systile_vector_decoder.sv decides the same.

#include <systile/isa/architecture.h>
#include <systile/isa/instructions.h>

namespace systile::isa {

/// For one group of lanes, with its set-up.
struct GroupPace {
  int64_t cycles = 0;
  int64_t reads = 0;
};

GroupPace group_pace(const Vector& vector, const Architecture& architecture);
/// For how long the engine idles after the last step of the last group.
int64_t tail_cycles(const Vector& vector);

/// An int8 table loads this many entries a cycle, if its first entry and their number are multiples of it.
inline constexpr int64_t kTableEntriesAtOnce = 4;
int64_t table_cycles(const Table& table, NumberFormat format);

}  // namespace systile::isa
