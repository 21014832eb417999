// The constants here are the depths of the RTL's pipelines; bench/estimates.cpp measures how well they hold.

#include "cost/work.h"

#include <systile/isa/arithmetic.h>
#include <systile/isa/footprint.h>
#include <systile/isa/pace.h>

#include <cmath>
#include <numeric>

namespace systile::cost {
namespace {

constexpr int64_t kBurstBeats = 16;
/// As many bursts as the core keeps track of on a port, whatever the memory would take.
constexpr int64_t kMostReads = 17;
constexpr int64_t kMostWrites = 33;
/// Addresses that wait in the core for the memory to take them, while their data are fetched.
constexpr int64_t kQueuedWrites = 3;

constexpr double kLoadStartup = 11;
constexpr double kLoadLatency = 4;
constexpr double kStoreStartup = 19;
constexpr double kStoreLatency = 4;
/// From queueing a write's address to its first beat.
constexpr double kStoreDataDelay = 14;
constexpr double kMatrixStartup = 3;
constexpr double kMatrixLatency = 10;
/// An accumulator row can be added to every fourth cycle.
constexpr int64_t kAccumulatorGap = 3;
constexpr double kVectorStartup = 2;
constexpr double kVectorLatency = 22;

/// How many aligned units a transfer's runs touch in DRAM, given all the alignments that its steps reach.
double units_touched(const isa::Transfer& t, int64_t unit) {
  const int64_t grain =
      std::gcd(std::gcd(unit, t.rows > 1 ? t.dram_row_step : 0), t.planes > 1 ? t.dram_plane_step : 0);
  const int64_t crossings = (t.dram_offset % grain + t.length - 1) / grain;
  return static_cast<double>(t.rows * t.planes) *
         (1 + static_cast<double>(crossings * grain) / static_cast<double>(unit));
}

/// Slows a transfer whose `bursts` on a port each hold one of `slots` for `held` cycles. Returns how much
/// sooner than that it ends when it finds the slots free.
double wait_for_slots(Work& work, double bursts, double held, int64_t slots) {
  const double rounds = bursts / static_cast<double>(slots);
  const double waiting = std::max(rounds * held - work.cycles, 0.0);
  work.cycles += waiting;
  return waiting / std::max(rounds, 1.0);
}

class Assessor {
 public:
  explicit Assessor(const Architecture& architecture) : a_(architecture) {}

  Work operator()(const isa::Load& load) const {
    const Traffic traffic = traffic_of(load.transfer);
    Work work = begin_transfer(isa::Engine::Load, load.transfer, traffic);
    const auto latency = static_cast<double>(a_.dram_read_latency);
    const auto ports = static_cast<double>(a_.ports);
    work.cycles = std::max({work.cycles, traffic.pieces / ports, traffic.words + ports - 1});
    const double streaming =
        std::max(traffic.pieces, ports * work.dram_bytes / static_cast<double>(a_.dram_bytes_per_cycle));
    const double held = latency + streaming / traffic.bursts;
    work.slot_cycles = traffic.bursts / ports * held;
    work.ports = ports;
    // Few bursts leave ports unused.
    work.latency =
        kLoadLatency + (traffic.bursts < ports
                            ? std::max(traffic.pieces / std::floor(traffic.bursts) - work.cycles, 0.0)
                            : 0);
    work.startup =
        kLoadStartup + latency -
        wait_for_slots(work, traffic.bursts / ports, held, std::min(a_.dram_bursts_in_flight, kMostReads));
    if (load.memory == isa::ChipMemory::Activations) work.writes = traffic.words;
    return work;
  }

  Work operator()(const isa::Store& store) const {
    const Traffic traffic = traffic_of(store.transfer);
    Work work = begin_transfer(isa::Engine::Store, store.transfer, traffic);
    const auto latency = static_cast<double>(a_.dram_write_latency);
    const double ports = write_ports_of(store.transfer, traffic);
    work.cycles = std::max({work.cycles, traffic.pieces / ports, traffic.words});
    work.slot_cycles = traffic.bursts / ports * (latency + 1);
    work.ports = ports;
    work.startup = kStoreStartup;
    work.latency = kStoreLatency + latency;
    const double round_trip = kStoreDataDelay + traffic.pieces / traffic.bursts + latency;
    work.latency -= wait_for_slots(work, traffic.bursts / ports, round_trip,
                                   std::min(a_.dram_bursts_in_flight + kQueuedWrites, kMostWrites));
    work.latency -= wait_for_slots(work, traffic.bursts / ports, latency + 1, a_.dram_bursts_in_flight);
    work.reads = traffic.words;
    work.read_planes = {isa::chip_footprint(store.transfer)};
    return work;
  }

  Work operator()(const isa::Matrix& matrix) const {
    const isa::Window& window = matrix.window;
    const bool packs = a_.format == NumberFormat::Int8 && a_.multiplier_bits >= 25;
    const int64_t chain = packs ? std::min<int64_t>(a_.multiplier_bits == 25 ? 2 : 8, a_.rows) : a_.rows;
    const int64_t lead = (a_.rows / chain - 1) * (chain - 1) + 1 + (a_.double_clock ? chain / 2 : 0);
    const int64_t positions = window.positions();
    const int64_t tiles = matrix.groups * window.taps() * ceil_div(window.channels, a_.rows);
    const bool needs_gaps = window.rows <= kAccumulatorGap && window.columns <= kAccumulatorGap;
    // A wide tile streams all its high bytes and then all its low bytes against the same weights.
    const int64_t planes = matrix.wide ? 2 : 1;
    const int64_t pass = positions + (needs_gaps ? kAccumulatorGap : 0);
    const int64_t period = std::max({planes * pass, a_.rows, lead + 2});
    const int64_t last_tile = (planes - 1) * pass + positions;

    Work work{isa::Engine::Matrix, static_cast<double>((tiles - 1) * period + last_tile)};
    work.startup = kMatrixStartup + static_cast<double>(lead);
    const int64_t skew = chain + a_.rows / chain + a_.columns / (packs ? 2 : 1);
    work.latency = kMatrixLatency + static_cast<double>(skew);
    work.recovery = static_cast<double>(std::max(period - last_tile, kAccumulatorGap));
    work.reads = static_cast<double>(tiles * planes * positions);
    work.read_planes = isa::input_planes(matrix);
    const int64_t products = matrix.groups * window.taps() * window.channels;
    work.macs = static_cast<double>(products * a_.columns * planes * positions);
    const int64_t weights = isa::weight_rows_read(matrix, a_.rows).size() * a_.columns;
    work.chip_bytes = static_cast<double>((products * planes * positions + weights) * a_.element_bytes());
    return work;
  }

  Work operator()(const isa::Vector& vector) const {
    const isa::Window& window = vector.window;
    const int64_t groups = ceil_div(window.channels, a_.columns);
    const isa::GroupPace pace = isa::group_pace(vector, a_);
    const bool transposes = vector.result == isa::ResultMode::Transpose;
    const int64_t planes_written = vector.result == isa::ResultMode::None ? 0 : vector.wide_output ? 2 : 1;
    const int64_t results = window.positions() * planes_written;

    Work work = begin_lanes(groups * pace.cycles + isa::tail_cycles(vector));
    work.reads = static_cast<double>(groups * pace.reads);
    if (vector.result != isa::ResultMode::Weights)
      work.writes = static_cast<double>(groups * results * (transposes ? window.channels : 1));
    work.read_planes =
        vector.taps != isa::TapMode::None ? isa::input_planes(vector) : isa::second_planes(vector);
    const int64_t terms =
        (vector.taps == isa::TapMode::None ? 1 : window.taps()) + (vector.use_second ? 1 : 0);
    work.lane_operations = static_cast<double>(window.channels * window.positions() * terms);
    work.chip_bytes = static_cast<double>(window.channels * (pace.reads + results) * a_.element_bytes());
    return work;
  }

  Work operator()(const isa::Table& table) const { return begin_lanes(isa::table_cycles(table, a_.format)); }
  Work operator()(const isa::Wait& wait) const { return {wait.engine}; }

 private:
  struct Traffic {
    double bursts;
    double beats;
    /// Rows of an on-chip memory, and the parts of beats or rows that a port moves in one cycle.
    double words;
    double pieces;
  };

  Traffic traffic_of(const isa::Transfer& transfer) const {
    const int64_t beat = a_.port_bytes() / a_.element_bytes();
    const double beats = units_touched(transfer, beat);
    const double words = units_touched(transfer, a_.columns);
    return {units_touched(transfer, kBurstBeats * beat), beats, words, std::max(beats, words)};
  }

  /// Odd blocks of DRAM go to the second port, if there is one.
  double write_ports_of(const isa::Transfer& t, const Traffic& traffic) const {
    const int64_t block = kBurstBeats * a_.port_bytes() / a_.element_bytes();
    const bool alternates = t.length > block || (t.rows > 1 && t.dram_row_step % (2 * block) != 0);
    return alternates && traffic.bursts >= 2 ? static_cast<double>(a_.write_ports()) : 1;
  }

  Work begin_transfer(isa::Engine engine, const isa::Transfer& transfer, const Traffic& traffic) const {
    Work work{engine};
    work.dram_bytes = traffic.beats * static_cast<double>(a_.port_bytes());
    work.bursts = traffic.bursts;
    work.chip_bytes =
        static_cast<double>(transfer.planes * transfer.rows * transfer.length * a_.element_bytes());
    // The splitter takes a cycle for each run and one for each burst.
    work.cycles = std::max(work.dram_bytes / static_cast<double>(a_.dram_bytes_per_cycle),
                           traffic.bursts + static_cast<double>(transfer.planes * transfer.rows));
    return work;
  }

  Work begin_lanes(int64_t cycles) const {
    const double table_latency = a_.format == NumberFormat::Int8 ? 0 : 2;
    return {isa::Engine::Vector, static_cast<double>(cycles), kVectorStartup, kVectorLatency + table_latency,
            1};
  }

  const Architecture& a_;
};

}  // namespace

Work work_of(const isa::Action& action, const Architecture& architecture) {
  return std::visit(Assessor(architecture), action);
}

}  // namespace systile::cost
