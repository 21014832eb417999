#include "races.h"

#include <systile/isa/footprint.h>

#include "lanes.h"
#include "statistics.h"

namespace systile::ref {
namespace {

constexpr auto kLoad = static_cast<size_t>(isa::Engine::Load);
constexpr auto kMatrix = static_cast<size_t>(isa::Engine::Matrix);
constexpr auto kVector = static_cast<size_t>(isa::Engine::Vector);

}  // namespace

RaceChecker::RaceChecker(const Chip& chip, std::span<const isa::Instruction> program,
                         std::span<const Order> orders)
    : chip_(chip),
      program_(program),
      orders_(orders),
      variables_{"variables element", {}, true},
      activations_{"activation", {}},
      weights_{"weight row", {}},
      parameters_{"parameter row", {}},
      table_written_(chip.lane.table_entries) {
  for (std::vector<bool>& written : accumulators_written_) written.resize(chip.architecture.accumulator_rows);
}

void RaceChecker::check(size_t index) {
  current_ = index + 1;
  std::visit([this](const auto& action) { check(action); }, program_[index].action);
}

void RaceChecker::check(const isa::Load& load) {
  const int64_t length = load.transfer.length;
  for_each_run(load.transfer, [&](int64_t offset, int64_t address) {
    if (load.buffer == isa::DramBuffer::Variables) read(variables_, Interval::sized(offset, length));
    if (load.memory == isa::ChipMemory::Activations)
      return write(activations_, Interval::sized(address, length));
    write(load.memory == isa::ChipMemory::Weights ? weights_ : parameters_,
          Interval::sized(address / chip_.columns, length / chip_.columns));
  });
}

void RaceChecker::check(const isa::Store& store) {
  for_each_run(store.transfer, [&](int64_t offset, int64_t address) {
    read(activations_, Interval::sized(address, store.transfer.length));
    write(variables_, Interval::sized(offset, store.transfer.length));
  });
}

void RaceChecker::check(const isa::Matrix& m) {
  const isa::Window& w = m.window;
  read(weights_, isa::weight_rows_read(m, chip_.architecture.rows));
  use_accumulators(m.accumulator_bank, Interval::sized(m.accumulator_row, m.groups * w.positions()),
                   m.accumulate);
  for (int64_t position = 0; position < w.positions(); ++position)
    read_taps(w, position_at(w, position), {0, w.channels}, m.wide, m.plane_step);
}

void RaceChecker::read_taps(const isa::Window& w, Position at, Interval channels, bool wide,
                            int64_t plane_step) {
  for_each_tap(chip_, w, at, channels, [&](int64_t, const TapRun& run) {
    if (run.real.empty()) return;
    read(activations_, Interval::sized(run.address, run.real.size()));
    if (wide)
      read(activations_, Interval::sized(wrap(run.address + plane_step, isa::kAddressBits), run.real.size()));
  });
}

void RaceChecker::check(const isa::Vector& v) {
  const int64_t groups = groups_of(chip_, v);
  read(parameters_, isa::parameter_rows_read(v, chip_.architecture));
  check_statistics(v);
  if (v.use_accumulators) {
    use_accumulators(v.accumulator_bank, Interval::sized(v.accumulator_row, groups * v.window.positions()),
                     true);
  }
  if (v.result == isa::ResultMode::Table) check_table_use(as_read(chip_, v));
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t position = 0; position < v.window.positions(); ++position) {
      check_position(v, channels_of(chip_, v, group), position);
    }
  }
}

void RaceChecker::check_position(const isa::Vector& v, Interval channels, int64_t position) {
  const Position at = position_at(v.window, position);
  const auto run_of = [&](const isa::Stream& stream, int64_t offset, int64_t length) {
    return Interval::sized(wrap(address_of(stream, at, offset), isa::kAddressBits), length);
  };
  if (v.taps != isa::TapMode::None) read_taps(v.window, at, channels, v.wide_input, v.input_plane_step);
  if (v.use_second) read(activations_, run_of(v.second, channels.begin, channels.size()));
  if (v.wide_second)
    read(activations_, run_of(v.second, channels.begin + v.second_plane_step, channels.size()));
  if (v.result == isa::ResultMode::None) return;
  if (v.result == isa::ResultMode::Weights)
    return write(weights_,
                 Interval::sized(weight_row_at(chip_, address_of(v.output, at, channels.begin)), 1));
  if (v.wide_output) {
    const Interval low = run_of(v.output, channels.begin + v.output_plane_step, channels.size());
    // Which of a vector's two planes is written first is the hardware's own affair.
    if (std::abs(v.output_plane_step) < channels.size())
      race("writes", activations_.unit, low.begin + std::max<int64_t>(-v.output_plane_step, 0), current_,
           "writes");
    write(activations_, low);
  }
  if (v.result != isa::ResultMode::Transpose)
    return write(activations_, run_of(v.output, channels.begin, channels.size()));
  for (int64_t channel = 0; channel < channels.end; ++channel) {
    write(activations_, run_of(v.output, channel * v.transpose_step, v.window.taps_x));
  }
}

void RaceChecker::check_statistics(const isa::Vector& v) {
  const Interval rows = statistic_rows(v);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    if (v.uses_offset != isa::OffsetUse::None && !offsets_written_[row])
      unwritten("the offset of statistic row", row);
    if (v.uses_scale && !scales_written_[row]) unwritten("the scale of statistic row", row);
    if (v.reduces != isa::Reduction::None) (keeps_offset(v) ? offsets_written_ : scales_written_).set(row);
  }
}

/// Every level that the clamp lets through must have an entry, whatever this run's data are.
void RaceChecker::check_table_use(const isa::Vector& v) {
  if (v.wide_output) {
    const auto missing = std::ranges::find(table_written_, false);
    if (missing != table_written_.end()) unwritten("table entry", missing - table_written_.begin());
    return;
  }
  const int fraction = chip_.lane.table_fraction_bits;
  for (int64_t step = std::min(v.low, v.high) >> fraction; step <= std::max(v.low, v.high) >> fraction;
       ++step) {
    const int64_t entry = step & (chip_.lane.table_entries - 1);
    if (!table_written_[entry]) unwritten("table entry", entry);
  }
}

void RaceChecker::check(const isa::Table& table) {
  read(parameters_, parameter_rows(chip_, table));
  for (int64_t i = 0; i < table.entries; ++i)
    table_written_[(table.first_entry + i) % chip_.lane.table_entries] = true;
}

void RaceChecker::use_accumulators(int64_t bank, Interval rows, bool reads) {
  const size_t engine = orders_[current_ - 1].engine;
  const uint32_t rival = bank_users_[bank][engine == kMatrix ? kVector : kMatrix];
  if (may_overlap(rival)) race("uses", "accumulator bank", bank, rival, "uses");
  bank_users_[bank][engine] = current_;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    if (reads && !accumulators_written_[bank][row]) unwritten("accumulator row", row);
    accumulators_written_[bank][row] = true;
  }
}

void RaceChecker::read(Memory& memory, Interval cells) {
  if (cells.end > std::ssize(memory.cells)) memory.cells.resize(cells.end);
  // The load and store engines never read the same memory, so they share a slot.
  const size_t slot = orders_[current_ - 1].engine % (isa::kEngines - 1);
  uint32_t cleared = UINT32_MAX;
  for (int64_t i = cells.begin; i < cells.end; ++i) {
    Cell& cell = memory.cells[i];
    cell.readers[slot] = current_;
    if (cell.writer == cleared) continue;
    if (cell.writer == 0 && !memory.starts_written) unwritten(memory.unit, i);
    if (may_overlap(cell.writer)) race("reads", memory.unit, i, cell.writer, "writes");
    cleared = cell.writer;
  }
}

void RaceChecker::write(Memory& memory, Interval cells) {
  if (cells.end > std::ssize(memory.cells)) memory.cells.resize(cells.end);
  const size_t engine = orders_[current_ - 1].engine;
  for (int64_t i = cells.begin; i < cells.end; ++i) {
    Cell& cell = memory.cells[i];
    if (may_overlap(cell.writer)) {
      const bool in_order =
          same_engine(cell.writer) && (cell.writer == current_ ? engine == kVector : engine != kLoad);
      if (!in_order) race("writes", memory.unit, i, cell.writer, "writes");
    }
    for (const uint32_t reader : cell.readers) {
      if (may_overlap(reader) && !same_engine(reader)) race("writes", memory.unit, i, reader, "reads");
    }
    cell.writer = current_;
  }
}

bool RaceChecker::may_overlap(uint32_t earlier) const {
  if (earlier == 0) return false;
  const Order& order = orders_[earlier - 1];
  return orders_[current_ - 1].after[order.engine] < order.ordinal;
}

bool RaceChecker::same_engine(uint32_t earlier) const {
  return orders_[earlier - 1].engine == orders_[current_ - 1].engine;
}

void RaceChecker::race(std::string_view verb, std::string_view unit, int64_t cell, uint32_t earlier,
                       std::string_view earlier_verb) const {
  const std::string rival = earlier == current_ ? "it has itself written"
                                                : fmt::format("{} {} with no token between them",
                                                              describe(program_, earlier - 1), earlier_verb);
  throw RaceError(fmt::format("a race: {} {} {} {}, which {}", describe(program_, current_ - 1), verb, unit,
                              cell, rival));
}

void RaceChecker::unwritten(std::string_view unit, int64_t cell) const {
  throw RaceError(
      fmt::format("{} reads {} {}, which nothing has written", describe(program_, current_ - 1), unit, cell));
}

}  // namespace systile::ref
