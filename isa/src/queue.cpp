#include <systile/isa/footprint.h>
#include <systile/isa/queue.h>

#include <utility>

namespace systile::isa {
namespace {

constexpr size_t kRememberedWrites = 32;
constexpr auto kLoad = static_cast<size_t>(Engine::Load);
constexpr auto kVector = static_cast<size_t>(Engine::Vector);

void raise(int64_t& value, int64_t least) { value = std::max(value, least); }

}  // namespace

InstructionQueue::Ledger::Stretches::iterator InstructionQueue::Ledger::split_at(int64_t address) {
  const auto holder = std::prev(stretches_.upper_bound(address));
  return holder->first == address ? holder
                                  : stretches_.emplace_hint(std::next(holder), address, holder->second);
}

void InstructionQueue::Ledger::read(Interval interval, size_t engine, int64_t count, Counts& needed) {
  if (interval.empty()) return;
  const auto end = split_at(interval.end);
  for (auto stretch = split_at(interval.begin); stretch != end; ++stretch) {
    Use& use = stretch->second;
    raise(needed[use.writer], use.written);
    use.readers[engine] = count;
  }
}

void InstructionQueue::Ledger::write(Interval interval, size_t engine, int64_t count, Counts& needed) {
  if (interval.empty()) return;
  const auto end = split_at(interval.end);
  const auto begin = split_at(interval.begin);
  // Loads come through two ports at their own pace. Every other engine keeps its writes in order.
  const bool in_order = engine != kLoad;
  for (auto stretch = begin; stretch != end; ++stretch) {
    const Use& use = stretch->second;
    if (use.writer != engine || !in_order) raise(needed[use.writer], use.written);
    for (size_t reader = 0; reader < kEngines; ++reader) {
      if (reader != engine) raise(needed[reader], use.readers[reader]);
    }
  }
  // Whoever waits for this write has thereby waited for all that it waited for.
  stretches_.erase(std::next(begin), end);
  begin->second = {.writer = engine, .written = count};
}

InstructionQueue::Operand::Operand(const Planes& planes, ChannelSet high)
    : planes(planes), channels{high, high} {
  channels[1].first += planes[1].begin - planes[0].begin;
}

InstructionQueue::InstructionQueue(const Architecture& architecture) : architecture_(architecture) {}

Interval InstructionQueue::in_elements(Interval rows) const {
  return {rows.begin * architecture_.columns, rows.end * architecture_.columns};
}

void InstructionQueue::read_window(const Operand& input, size_t engine, int64_t count, Counts& needed) {
  for (size_t plane = 0; plane < input.planes.size(); ++plane) {
    if (!input.planes[plane].empty())
      read_plane(input.planes[plane], input.channels[plane], engine, count, needed);
  }
}

// The ledger knows only intervals. Tiles of different channels lie in the same one, and need not wait for
// each other.
void InstructionQueue::read_plane(Interval interval, ChannelSet channels, size_t engine, int64_t count,
                                  Counts& needed) {
  Counts writers{};
  activations_.read(interval, engine, count, writers);
  for (auto write = vector_writes_.rbegin(); write != vector_writes_.rend(); ++write) {
    if (write->count > writers[kVector]) continue;
    bool shares = false;
    for (size_t plane = 0; plane < write->output.planes.size(); ++plane) {
      const Interval written = write->output.planes[plane];
      if (written.empty() || !written.overlaps(interval)) continue;
      shares = shares || may_share_channels(write->output.channels[plane], channels);
      if (!shares) raise(writers[kLoad], write->loads);
    }
    if (shares) break;
    writers[kVector] = write->count - 1;
  }
  std::ranges::transform(needed, writers, needed.begin(), std::ranges::max);
}

InstructionQueue::Counts InstructionQueue::record_vector(const Vector& vector, int64_t count) {
  Counts needed{};
  parameters_.read(in_elements(parameter_rows_read(vector, architecture_)), kVector, count, needed);
  if (vector.use_accumulators)
    accumulator_banks_.read(Interval::sized(vector.accumulator_bank, 1), kVector, count, needed);
  read_window({input_planes(vector), channel_set(vector.window)}, kVector, count, needed);
  for (const Interval plane : second_planes(vector)) activations_.read(plane, kVector, count, needed);
  weights_.write(weight_footprint(vector, architecture_.columns), kVector, count, needed);
  const Operand output(output_planes(vector), output_channel_set(vector));
  for (const Interval plane : output.planes) activations_.write(plane, kVector, count, needed);
  if (vector_writes_.size() == kRememberedWrites) vector_writes_.pop_front();
  vector_writes_.push_back({count, output, needed[kLoad]});
  return needed;
}

InstructionQueue::Counts InstructionQueue::record(const Action& action, size_t engine, int64_t count) {
  if (const auto* vector = std::get_if<Vector>(&action)) return record_vector(*vector, count);
  Counts needed{};
  if (const auto* load = std::get_if<Load>(&action)) {
    if (load->buffer == DramBuffer::Variables)
      variables_.read(dram_footprint(load->transfer), engine, count, needed);
    Ledger& memory = load->memory == ChipMemory::Activations ? activations_
                     : load->memory == ChipMemory::Weights   ? weights_
                                                             : parameters_;
    memory.write(chip_footprint(load->transfer), engine, count, needed);
  } else if (const auto* matrix = std::get_if<Matrix>(&action)) {
    weights_.read(in_elements(weight_rows_read(*matrix, architecture_.rows)), engine, count, needed);
    read_window({input_planes(*matrix), channel_set(matrix->window)}, engine, count, needed);
    accumulator_banks_.write(Interval::sized(matrix->accumulator_bank, 1), engine, count, needed);
  } else if (const auto* table = std::get_if<Table>(&action)) {
    const int64_t elements = table->entries * (architecture_.format == NumberFormat::Int8 ? 1 : 2);
    parameters_.read(Interval::sized(table->parameter_row * architecture_.columns, elements), engine, count,
                     needed);
  } else {
    const Transfer& transfer = std::get<Store>(action).transfer;
    activations_.read(chip_footprint(transfer), engine, count, needed);
    variables_.write(dram_footprint(transfer), engine, count, needed);
  }
  return needed;
}

void InstructionQueue::push(const Action& action) {
  if (std::holds_alternative<Wait>(action)) return;  // It adds those that are needed itself.
  const auto engine = static_cast<size_t>(engine_of(action));
  const Counts needed = record(action, engine, ++pushed_[engine]);
  Counts& taken = taken_[engine];
  for (bool enough = false; !enough;) {
    Counts take{};
    enough = true;
    for (size_t giver = 0; giver < kEngines; ++giver) {
      take[giver] = std::clamp<int64_t>(needed[giver] - taken[giver], 0, kMaxTake);
      taken[giver] += take[giver];
      enough = enough && taken[giver] >= needed[giver];
    }
    instructions_.push_back({enough ? action : Wait{engine_of(action)}, take});
  }
}

std::vector<Instruction> InstructionQueue::take() {
  variables_ = activations_ = weights_ = parameters_ = accumulator_banks_ = {};
  vector_writes_.clear();
  pushed_ = {};
  taken_ = {};
  return std::exchange(instructions_, {});
}

}  // namespace systile::isa
