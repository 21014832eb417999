#include <fmt/ranges.h>
#include <systile/isa/arithmetic.h>
#include <systile/isa/integers.h>
#include <systile/isa/resources.h>

#include <bit>
#include <cmath>

namespace systile {
namespace {

struct Memory {
  int64_t count = 1;
  int64_t rows = 0;
  int64_t bits = 0;
  bool has_byte_enables = false;
  bool is_ultra = false;
};

/// One way to build a memory, with the cost by which Yosys chooses.
struct Mapping {
  double cost = 0;
  double blocks = 0;
  int64_t luts = 0;
};

bool is_lattice(const Architecture& a) { return a.part.family == "ecp5"; }
int64_t columns_in_a_cell(const Architecture& a) {
  return a.format == NumberFormat::Int8 && a.multiplier_bits >= 25 ? 2 : 1;
}
int64_t word_bits(const Architecture& a) { return std::max(a.rows, a.columns) * a.element_bits(); }

std::vector<Memory> memories_of(const Architecture& a) {
  const int64_t row_bits = a.columns * a.element_bits();
  const int64_t packed = columns_in_a_cell(a);
  const int64_t table_words = a.format == NumberFormat::Int8 ? 256 : 512;
  const int64_t statistics = a.format == NumberFormat::Int8 ? 1 : 0;
  return {
      {2 * a.activation_banks, 4 * a.activation_bank_bytes / word_bits(a), word_bits(a), true, a.ultra_ram},
      {1, a.weight_rows, row_bits, false, a.ultra_ram},
      {2 * a.columns / packed, a.accumulator_rows, packed * a.accumulator_bits()},
      {1, a.parameter_rows, row_bits},
      {a.columns, table_words, 32, true},
      {statistics, isa::kStatisticRows, 48},  // what has been gathered
      {statistics, isa::kStatisticRows, 16},  // the offsets
      {statistics, isa::kStatisticRows, 23},  // the scales
      {4, 256, 64},                           // the instruction queues
      {1, 64, a.port_bits}};                  // the fetched beats
}

/// Blocks of this shape, stacked as deep as the memory. Layers share a block's width, a byte of nine bits at
/// a time.
int64_t blocks_for(const Memory& memory, int64_t depth, int64_t width) {
  const int64_t layers = ceil_div(memory.rows, depth);
  const int64_t bits = width < 9                 ? round_up(memory.bits, width)
                       : memory.has_byte_enables ? memory.bits / 8 * 9
                                                 : round_up(memory.bits, 9);
  return ceil_div(layers * bits, width);
}

int64_t ultra_rams_for(const Memory& memory) {
  constexpr int64_t kDepth = 4096;
  return std::min(blocks_for(memory, kDepth, 72), ceil_div(ceil_div(memory.rows, kDepth) * memory.bits, 72));
}

Mapping cheapest_mapping(const Memory& memory, const Architecture& a) {
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const auto choosing = [&](int64_t depth) { return (ceil_div(memory.rows, depth) - 1) * memory.bits; };
  // A LUT's memory, and its cost for each bit of width.
  const int64_t lut_depth = is_lattice(a) ? 16 : 64;
  const double lut_cost =
      is_lattice(a) ? 1 : (a.has_dsp48e2() ? 16.0 / 7 : 8.0 / 3) / (memory.rows <= 32 ? 2 : 1);
  const double in_luts = lut_cost * real(ceil_div(memory.rows, lut_depth) * memory.bits);
  Mapping best{in_luts + real(choosing(lut_depth)) / 2, 0,
               std::lround(is_lattice(a) ? 1.5 * in_luts : in_luts / 2) + choosing(lut_depth) / 3};
  for (const int64_t halves : {2, 1}) {
    if (is_lattice(a) && halves == 2) continue;
    for (int64_t data_bits = 1; data_bits <= 32 * halves; data_bits *= 2) {
      const int64_t depth = 16384 * halves / data_bits;
      const int64_t blocks = blocks_for(memory, depth, data_bits + data_bits / 8);
      const double cost = real(blocks * (128 * halves + (is_lattice(a) ? 0 : 1))) + real(choosing(depth)) / 2;
      if (cost < best.cost)
        best = {cost, is_lattice(a) ? real(blocks) : real(blocks * halves) / 2, choosing(depth) / 2};
    }
  }
  return best;
}

int64_t dsps_of(const Architecture& a) {
  const isa::LaneFormat lane = isa::lane_format(a.format);
  const auto multipliers = [&](int bits) { return bits <= a.multiplier_bits ? 1 : 2; };
  const int64_t in_a_lane = multipliers(lane.weight_bits) + multipliers(lane.operand_bits) +
                            (lane.table_fraction_bits > 0 ? 1 : 0) +
                            (a.vector_taps - 1) / columns_in_a_cell(a);
  const int64_t for_reciprocals = a.format == NumberFormat::Int8 ? 2 : 0;
  return a.rows * a.columns / columns_in_a_cell(a) / (a.double_clock ? 2 : 1) + a.columns * in_a_lane +
         for_reciprocals;
}

/// LUTs of six inputs. Each term is fitted to that part of the core, in Yosys's netlists of the presets.
int64_t logic_luts_of(const Architecture& a) {
  const bool int8 = a.format == NumberFormat::Int8;
  const int64_t row_bits = a.columns * a.element_bits();
  const int64_t control = int8 ? 9300 : 8000;
  const int64_t floors = 218 * a.floor_lanes() * a.element_bits() / 32;
  const int64_t lane = (int8 ? 660 : 737) + (a.vector_taps == 1 ? 0 : int8 ? 114 : 269);
  const int64_t output = 4 * row_bits + 2 * a.transpose_lanes() * a.transpose_lanes() * a.element_bits() / 5;
  const int64_t ports = a.ports * (600 + 2 * (row_bits + a.port_bits));
  const int64_t rotator_stages = std::countr_zero(static_cast<uint64_t>(std::max(a.rows, a.columns)));
  const int64_t activations = word_bits(a) * (20 + 19 * rotator_stages + 24 * a.activation_banks) / 10;
  const int64_t skew = (2 * a.rows + a.columns) * a.element_bits();
  const int64_t chains = columns_in_a_cell(a) == 1 ? 0 : a.rows / (a.multiplier_bits == 25 ? 2 : 8);
  const bool dsps_add = a.has_dsp48e2() || a.part.family == "xc7";
  const int64_t adders = a.columns * (17 * chains + (dsps_add ? 0 : a.rows * (2 * a.element_bits() + 3)));
  return control + floors + a.columns * lane + output + ports + activations + skew + adders;
}

}  // namespace

Resources estimate_resources(const Architecture& a) {
  Resources used{.luts = logic_luts_of(a) * (is_lattice(a) ? 14 : 10) / 10, .dsps = dsps_of(a)};
  for (const Memory& memory : memories_of(a)) {
    if (memory.is_ultra) {
      used.ultra_rams += memory.count * ultra_rams_for(memory);
    } else {
      const Mapping mapping = cheapest_mapping(memory, a);
      used.block_rams += static_cast<double>(memory.count) * mapping.blocks;
      used.luts += memory.count * mapping.luts;
    }
  }
  return used;
}

std::string shortfall(const Architecture& architecture, Share share) {
  const Part& part = architecture.part;
  if (part.dsps == 0 && part.block_rams == 0) return {};
  const Resources used = estimate_resources(architecture);
  std::vector<std::string> lacks;
  const auto check = [&](double needed, int64_t present, int64_t percent, std::string_view name) {
    const int64_t usable = share == Share::Whole ? present : present * percent / 100;
    if (needed > static_cast<double>(usable))
      lacks.push_back(fmt::format("{:g} {} of the {}", needed, name, usable));
  };
  if (part.luts > 0) check(static_cast<double>(used.luts), part.luts, 85, "LUTs");
  check(static_cast<double>(used.dsps), part.dsps, 98, "DSPs");
  check(used.block_rams, part.block_rams, 95, "block RAMs");
  check(static_cast<double>(used.ultra_rams), part.ultra_rams, 95, "UltraRAMs");
  if (lacks.empty()) return {};
  return fmt::format("needs {} that {} {}", fmt::join(lacks, ", and "),
                     part.name.empty() ? "its part" : part.name, share == Share::Whole ? "has" : "can spare");
}

}  // namespace systile
