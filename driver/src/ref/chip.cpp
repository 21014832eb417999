#include "chip.h"

#include <systile/isa/footprint.h>
#include <systile/isa/versions.h>

#include <cstring>

#include "addressing.h"
#include "statistics.h"

namespace systile::ref {
namespace {

using isa::Fault;
using isa::ResultMode;
using isa::TapMode;

void check_rows(std::string_view memory, int64_t first, int64_t count, int64_t rows) {
  if (first + count <= rows) return;
  throw Stop(Fault::ChipRange, fmt::format("rows {} to {} lie outside the {} rows of {}", first,
                                           first + count - 1, rows, memory));
}

void check_legal(bool legal, std::string_view rule) {
  if (!legal) throw Stop(Fault::IllegalInstruction, std::string(rule));
}

void check_version_2_modes(const isa::Vector& v) {
  const bool writes_elements = v.result == ResultMode::Level || v.result == ResultMode::Table;
  check_legal(writes_elements || v.result == ResultMode::None || v.result == ResultMode::Weights,
              "a raw, floored or transposed result takes no flag or mode of version 2");
  check_legal(!v.wide_input || v.taps != TapMode::None, "a wide input needs taps");
  check_legal(!v.wide_second || v.use_second, "a wide second operand needs a second operand");
  check_legal(writes_elements || (!v.wide_output && v.reduces != isa::Reduction::Elements),
              "a wide output, or a sum of elements, needs a level or a table result");
  const bool uses_kept = keeps_offset(v) ? v.uses_offset != isa::OffsetUse::None : v.uses_scale;
  check_legal(v.reduces == isa::Reduction::None || !uses_kept, "it uses the statistic that it keeps");
  check_legal(!v.uses_scale || v.taps != TapMode::Lane ||
                  (v.result == ResultMode::Level && v.uses_offset != isa::OffsetUse::Output),
              "the lanes' own zeros need a level result, and no offset for the output");
}

void check_modes(const Architecture& a, const isa::Vector& v) {
  const isa::Window& w = v.window;
  if (isa::has_version_2_modes(v)) check_version_2_modes(v);
  check_legal(v.taps != TapMode::Product || v.use_second, "a product needs a second operand");
  if (v.result == ResultMode::Raw) {
    check_legal(w.channels <= a.columns, "a raw result has more channels than the array has columns");
    check_legal(v.raw_part < 32 / a.element_bits(), "a raw result has no such part");
  } else if (v.result == ResultMode::FloorFloat || v.result == ResultMode::FloorHalf) {
    check_legal(w.channels <= a.floor_lanes(), "a floor has too many channels");
  } else if (v.result == ResultMode::Transpose) {
    check_legal(w.channels <= a.transpose_lanes() && w.taps_x <= a.transpose_lanes() && w.taps_y == 1,
                "a transposed block is too large");
    check_legal(v.taps == TapMode::Scalar && !v.use_accumulators && !v.use_second,
                "a transpose takes scalar taps and nothing else");
  }
}

void check_run(Fault fault, std::string_view memory, int64_t begin, int64_t length, size_t elements) {
  const auto size = static_cast<int64_t>(elements);
  if (begin + length > size) stop_outside(fault, memory, {begin, begin + length}, size);
}

// Blocks of a fixed size are vectorised by every compiler, whatever it assumes about aliasing.
template <typename From, typename To>
void convert_run(const From* from, To* to, int64_t length) {
  constexpr int64_t kBlock = 32;
  int64_t i = 0;
  for (; i + kBlock <= length; i += kBlock) {
    std::array<From, kBlock> block;
    std::memcpy(block.data(), from + i, sizeof block);
    for (int64_t j = 0; j < kBlock; ++j) to[i + j] = static_cast<To>(block[j]);
  }
  for (; i < length; ++i) to[i] = static_cast<To>(from[i]);
}

int64_t elements_an_entry(const Chip& chip) { return chip.lane.table_entry_bytes * 8 / chip.element_bits; }

}  // namespace

Chip::Chip(const Architecture& a)
    : architecture(a),
      lane(isa::lane_format(a.format)),
      columns(a.columns),
      element_bits(a.element_bits()),
      activations(a.activation_elements()),
      weights(a.weight_rows * a.columns),
      parameters(a.parameter_rows * a.columns),
      table_bases(lane.table_entries),
      table_slopes(lane.table_entries),
      statistics(isa::kStatisticRows) {
  for (std::vector<uint64_t>& bank : accumulators) bank.resize(a.accumulator_rows * a.columns);
}

void stop_outside(Fault fault, std::string_view memory, Interval elements, int64_t size) {
  throw Stop(fault, fmt::format("elements {} to {} lie outside the {} of {}", elements.begin,
                                elements.end - 1, size, memory));
}

Interval parameter_rows(const Chip& chip, const isa::Table& table) {
  return Interval::sized(table.parameter_row,
                         ceil_div(table.entries * elements_an_entry(chip), chip.columns));
}

void check_limits(const Chip& chip, const isa::Action& action) {
  const Architecture& a = chip.architecture;
  const auto check_parameters = [&](Interval rows) {
    check_rows("the parameter memory", rows.begin, rows.size(), a.parameter_rows);
  };
  check_legal(a.format == NumberFormat::Int8 || isa::version_needed(action) == 1,
              "only an int8 core has the fields and modes of version 2");
  if (const auto* m = std::get_if<isa::Matrix>(&action)) {
    check_legal(!m->packed || m->window.channels % isa::packed_block(a.rows) == 0,
                "packed weights need whole blocks of channels");
    // One group is checked first, so that the product cannot overflow.
    const int64_t depth = m->window.taps() * m->window.channels;
    check_rows("the weight memory", m->weight_row, m->packed ? isa::packed_rows(depth, a.rows) : depth,
               a.weight_rows);
    check_rows("the weight memory", m->weight_row, isa::weight_rows_read(*m, a.rows).size(), a.weight_rows);
    check_rows("the accumulators", m->accumulator_row, m->groups * m->window.positions(), a.accumulator_rows);
  } else if (const auto* v = std::get_if<isa::Vector>(&action)) {
    check_modes(a, *v);
    check_parameters(isa::parameter_rows_read(*v, a));
    const Interval statistics = statistic_rows(*v);
    check_rows("the statistics", statistics.begin, statistics.size(), isa::kStatisticRows);
    if (v->use_accumulators) {
      check_rows("the accumulators", v->accumulator_row, groups_of(chip, *v) * v->window.positions(),
                 a.accumulator_rows);
    }
  } else if (const auto* table = std::get_if<isa::Table>(&action)) {
    check_parameters(parameter_rows(chip, *table));
  }
}

void load(Chip& chip, const isa::Load& load) {
  const bool in_rows = load.memory != isa::ChipMemory::Activations;
  const bool constant = load.buffer == isa::DramBuffer::Constants;
  const std::span<const std::byte> dram = constant ? chip.constants : chip.variables;
  std::vector<int16_t>& memory = !in_rows                                  ? chip.activations
                                 : load.memory == isa::ChipMemory::Weights ? chip.weights
                                                                           : chip.parameters;
  const int64_t length = load.transfer.length;
  const int64_t width = chip.architecture.element_bytes();
  for_each_run(load.transfer, [&](int64_t offset, int64_t address) {
    check_run(Fault::DramRange, constant ? "the constants" : "the variables", offset, length,
              dram.size() / width);
    check_run(Fault::ChipRange, "the memory that it loads", address, length, memory.size());
    if (in_rows && (offset | address | length) % chip.columns != 0) {
      throw Stop(Fault::ChipRange, "a load of weights or parameters is not aligned to whole rows");
    }
    if (width == 1)
      return convert_run(reinterpret_cast<const int8_t*>(&dram[offset]), &memory[address], length);
    std::memcpy(&memory[address], &dram[2 * offset], 2 * length);
  });
}

void store(Chip& chip, const isa::Store& store) {
  const int64_t length = store.transfer.length;
  const int64_t width = chip.architecture.element_bytes();
  for_each_run(store.transfer, [&](int64_t offset, int64_t address) {
    check_run(Fault::DramRange, "the variables", offset, length, chip.variables.size() / width);
    const int16_t* from = &chip.activations[activation_run(chip, address, length)];
    if (width == 1) return convert_run(from, reinterpret_cast<int8_t*>(&chip.variables[offset]), length);
    std::memcpy(&chip.variables[2 * offset], from, 2 * length);
  });
}

void fill_table(Chip& chip, const isa::Table& table) {
  const int64_t width = elements_an_entry(chip);
  for (int64_t i = 0; i < table.entries; ++i) {
    const int16_t* packed = chip.parameter_row(table.parameter_row) + i * width;
    const int64_t entry = (table.first_entry + i) % chip.lane.table_entries;
    chip.table_bases[entry] = packed[0];
    if (width == 2) chip.table_slopes[entry] = packed[1];
  }
}

}  // namespace systile::ref
