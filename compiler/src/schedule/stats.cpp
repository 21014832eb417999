#include "schedule/stats.h"

#include <systile/compiler/cost_model.h>

#include <cmath>
#include <map>

#include "cost/work.h"

namespace systile::schedule {
namespace {

/// A layer in which nothing is busy for this share of the time is waiting on pipelines and round trips.
constexpr double kBindingShare = 0.5;

struct Totals {
  std::array<double, isa::kEngines> busy{};
  double dram_bytes = 0;

  double of(isa::Engine engine) const { return busy[static_cast<size_t>(engine)]; }
};

double memory_cycles(const Totals& totals, const Architecture& architecture) {
  return std::max({totals.of(isa::Engine::Load), totals.of(isa::Engine::Store),
                   totals.dram_bytes / static_cast<double>(architecture.dram_bytes_per_cycle)});
}

double busiest(const Totals& totals, const Architecture& architecture) {
  return std::max(
      {totals.of(isa::Engine::Matrix), totals.of(isa::Engine::Vector), memory_cycles(totals, architecture)});
}

std::string bound_of(const Totals& totals, int64_t cycles, const Architecture& architecture) {
  const double most = busiest(totals, architecture);
  if (most < kBindingShare * static_cast<double>(cycles)) return "latency";
  if (most == totals.of(isa::Engine::Matrix)) return "array";
  return most == memory_cycles(totals, architecture) ? "memory" : "vector";
}

/// Layers that take turns each get their time on the array. They share the rest by what else they wait for.
void charge(Program& program, const std::map<int32_t, Totals>& layers, int64_t cycles) {
  const auto beside_array = [&](const Totals& totals) {
    return busiest(totals, program.architecture) - totals.of(isa::Engine::Matrix) + 1;
  };
  double all_on_array = 0;
  double all_beside = 0;
  for (const auto& layer : layers) {
    all_on_array += layer.second.of(isa::Engine::Matrix);
    all_beside += beside_array(layer.second);
  }
  const double rest = std::max(static_cast<double>(cycles) - all_on_array, 0.0);
  double so_far = 0;
  int64_t charged = 0;
  for (const auto& [index, totals] : layers) {
    so_far += totals.of(isa::Engine::Matrix) + rest * beside_array(totals) / all_beside;
    const int64_t end =
        so_far > 0 ? std::llround(static_cast<double>(cycles) * (so_far / (all_on_array + rest))) : 0;
    LayerStats& layer = program.layers[index];
    layer.cycles += end - std::exchange(charged, end);
    layer.dram_bytes += std::llround(totals.dram_bytes);
    layer.bound = bound_of(totals, layer.cycles, program.architecture);
  }
}

double energy_of(const cost::Work& work, const EnergyCoefficients& picojoules) {
  return work.macs * picojoules.mac + work.lane_operations * picojoules.vector_operation +
         work.chip_bytes * picojoules.chip_byte + work.dram_bytes * picojoules.dram_byte;
}

}  // namespace

void add_segment_stats(Program& program, std::span<const isa::Instruction> instructions,
                       std::span<const int32_t> layer_of, std::span<const Interval> chains) {
  const Architecture& architecture = program.architecture;
  const Timeline timeline = estimate_timeline(instructions, architecture);
  program.stats.cycles += timeline.cycles;
  // Layers overlap. Each is charged until it ends, or until a later one takes over the array.
  std::vector<int64_t> next_product(instructions.size() + 1, timeline.cycles);
  for (size_t index = instructions.size(); index-- > 0;) {
    const bool is_product = std::holds_alternative<isa::Matrix>(instructions[index].action);
    next_product[index] = is_product ? timeline.instructions[index].begin : next_product[index + 1];
  }
  std::map<int32_t, size_t> last_of;
  for (size_t index = 0; index < instructions.size(); ++index) last_of[layer_of[index]] = index;
  for (const Interval chain : chains)
    last_of[layer_of[chain.begin]] = std::max<size_t>(last_of[layer_of[chain.begin]], chain.end - 1);
  int64_t charged = 0;
  for (size_t index = 0; index < instructions.size();) {
    std::map<int32_t, Totals> interleaved;
    int64_t end = charged;
    for (size_t last = index; index <= last; ++index) {
      last = std::max(last, last_of[layer_of[index]]);
      const cost::Work work = cost::work_of(instructions[index].action, architecture);
      Totals& totals = interleaved[layer_of[index]];
      totals.busy[static_cast<size_t>(work.engine)] += work.cycles;
      totals.dram_bytes += work.dram_bytes;
      program.stats.energy += energy_of(work, architecture.energy);
      end = std::max(end, timeline.instructions[index].end);
    }
    end = index == instructions.size() ? timeline.cycles : std::min(end, next_product[index]);
    charge(program, interleaved, end - std::exchange(charged, end));
  }
}

}  // namespace systile::schedule
