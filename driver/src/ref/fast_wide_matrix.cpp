// Matrix instructions with wide elements or packed weights, a tile at a time. With L = 256 high + low + 128,
// which fits 16 bits, a tile adds (the sum of L * weight - 128 * the sum of its weights + 128) >> 8. So one
// product serves both planes, and a narrow element is one whose low byte is 0.

#include <systile/base/parallel.h>

#include <cstring>
#include <utility>

#include "byte_loops.h"
#include "targets.h"

#ifdef SYSTILE_AVX2
#include <immintrin.h>
#endif

namespace systile::ref {
namespace {

constexpr int64_t kStripColumns = 16;
/// Each panel arranges the weights anew, one strip at a time, so that they stay in the nearest cache.
constexpr int64_t kPanelPositions = 64;
constexpr int kAtOnce = 4;

using StripRow = std::array<int16_t, kStripColumns>;
/// Two consecutive weight rows, interleaved.
struct alignas(64) RowPair {
  std::array<int16_t, 2 * kStripColumns> values;
};
struct alignas(64) Sums {
  std::array<int32_t, kStripColumns> values;
};
/// These wrap.
struct alignas(64) Totals {
  std::array<uint32_t, kStripColumns> values;
};

/// One tile of one strip, and the elements that its first position has for it.
struct Tile {
  const RowPair* weights;
  int64_t pairs;
  const Sums& start;
  const int16_t* elements;
  int64_t position_step;
};

struct Portable {
  template <int kPositions>
  static void add(const Tile& tile, Totals* totals) {
    for (int p = 0; p < kPositions; ++p) {
      Sums sums = tile.start;
      const int16_t* pair = tile.elements + p * tile.position_step;
      for (int64_t k = 0; k < tile.pairs; ++k, pair += 2) {
        const auto& weights = tile.weights[k].values;
        for (int64_t i = 0; i < kStripColumns; ++i)
          sums.values[i] += pair[0] * weights[2 * i] + pair[1] * weights[2 * i + 1];
      }
      for (int64_t i = 0; i < kStripColumns; ++i)
        totals[p].values[i] += sums.values[i] >> isa::kWideFractionBits;
    }
  }
};

#ifdef SYSTILE_AVX2
struct Avx2 {
  // Fully unrolled, the sums stay in registers: two for each position.
  template <int kPositions>
  [[SYSTILE_AVX2]] static void add(const Tile& tile, Totals* totals) {
    __m256i sums[2 * kPositions];
#pragma GCC unroll 8
    for (int i = 0; i < 2 * kPositions; ++i) sums[i] = reinterpret_cast<const __m256i*>(&tile.start)[i % 2];
    for (int64_t k = 0; k < tile.pairs; ++k) {
      const auto* weights = reinterpret_cast<const __m256i*>(tile.weights + k);
#pragma GCC unroll 8
      for (int i = 0; i < 2 * kPositions; ++i) {
        int32_t pair = 0;
        std::memcpy(&pair, tile.elements + i / 2 * tile.position_step + 2 * k, sizeof pair);
        sums[i] = _mm256_add_epi32(sums[i], _mm256_madd_epi16(_mm256_set1_epi32(pair), weights[i % 2]));
      }
    }
    auto* halves = reinterpret_cast<__m256i*>(totals);
#pragma GCC unroll 8
    for (int i = 0; i < 2 * kPositions; ++i)
      halves[i] = _mm256_add_epi32(halves[i], _mm256_srai_epi32(sums[i], isa::kWideFractionBits));
  }
};
#endif

void put_pair(const int16_t* __restrict even, const int16_t* __restrict odd, int16_t* __restrict pair,
              int16_t* __restrict sums) {
  for (int64_t i = 0; i < kStripColumns; ++i) {
    pair[2 * i] = even[i];
    pair[2 * i + 1] = odd[i];
    sums[i] = static_cast<int16_t>(sums[i] + even[i] + odd[i]);
  }
}

void put_nibbles(const int16_t* __restrict bytes, const int16_t* __restrict scales, int16_t* __restrict pair,
                 int16_t* __restrict sums) {
  for (int64_t i = 0; i < kStripColumns; ++i) {
    // As isa::unpacked_weight, in 16 bits: with the product in the top 11, the shift also wraps it.
    const auto unpacked = [scale = static_cast<int16_t>(scales[i] * 32)](int16_t nibble) {
      return static_cast<int16_t>(static_cast<int16_t>(nibble * scale + 128) >> 8);
    };
    pair[2 * i] = unpacked(static_cast<int16_t>(((bytes[i] & 15) ^ 8) - 8));
    pair[2 * i + 1] = unpacked(static_cast<int16_t>(bytes[i] >> 4));
    sums[i] = static_cast<int16_t>(sums[i] + pair[2 * i] + pair[2 * i + 1]);
  }
}

/// Some positions of one instruction.
class Panel {
 public:
  Panel(Chip& chip, ByteSums& sums, const isa::Matrix& matrix, Interval positions)
      : chip_(chip),
        sums_(sums),
        m_(matrix),
        positions_(positions),
        tap_step_(round_up(matrix.window.channels, 2)),
        position_step_(matrix.window.taps() * tap_step_),
        block_(isa::packed_block(chip.architecture.rows)),
        width_(std::min(chip.columns, kStripColumns)) {}

  template <typename Processor>
  void run() {
    const int16_t* patches = gather();
    for (int64_t group = 0; group < m_.groups; ++group) {
      for (int64_t column = 0; column < chip_.columns; column += kStripColumns) {
        std::fill_n(totals_.begin(), positions_.size(), Totals{});
        multiply_strip<Processor>(patches, group, column);
        deposit(group, column);
      }
    }
  }

 private:
  /// Each position's L in the order of the weight rows. A tap's odd end meets only zero weights.
  const int16_t* gather() const {
    thread_local std::vector<int16_t> patches;
    patches.resize(std::max<size_t>(patches.size(), positions_.size() * position_step_));
    const int64_t channels = m_.window.channels;
    const auto padding = static_cast<int16_t>(wide_value(chip_.element(m_.pad_value), 0));
    for (int64_t p = 0; p < positions_.size(); ++p) {
      const Position at = position_at(m_.window, positions_.begin + p);
      for_each_tap(chip_, m_.window, at, {0, channels}, [&](int64_t tap, const TapRun& run) {
        int16_t* __restrict to = &patches[p * position_step_ + tap * tap_step_];
        const int64_t count = run.real.size();
        if (count < channels) std::fill_n(to, channels, padding);
        if (count == 0) return;
        to += run.real.begin;
        const int16_t* high = &chip_.activations[run.address];
        const int16_t* low =
            m_.wide ? &chip_.activations[activation_run(chip_, run.address + m_.plane_step, count)] : high;
        const int16_t mask = m_.wide ? -1 : 0;
        for (int64_t i = 0; i < count; ++i) to[i] = static_cast<int16_t>(wide_value(high[i], low[i] & mask));
      });
    }
    return patches.data();
  }

  template <typename Processor>
  void multiply_strip(const int16_t* patches, int64_t group, int64_t column) {
    const int64_t rows = chip_.architecture.rows;
    const int64_t depth = m_.window.taps() * m_.window.channels;
    const int64_t first = m_.weight_row + group * (m_.packed ? isa::packed_rows(depth, rows) : depth);
    next_row_ = &chip_.weights[first * chip_.columns + column];
    for (int64_t tap = 0; tap < m_.window.taps(); ++tap) {
      for (int64_t channel = 0; channel < m_.window.channels; channel += rows) {
        const int64_t count = std::min(rows, m_.window.channels - channel);
        m_.packed ? unpack(count) : interleave(count);
        add_tile<Processor>(
            {pairs_.data(), (count + 1) / 2, start_, patches + tap * tap_step_ + channel, position_step_});
      }
    }
  }

  template <typename Processor>
  void add_tile(Tile tile) {
    int64_t p = 0;
    for (; p + kAtOnce <= positions_.size(); p += kAtOnce, tile.elements += kAtOnce * position_step_)
      Processor::template add<kAtOnce>(tile, &totals_[p]);
    for (; p < positions_.size(); ++p, tile.elements += position_step_)
      Processor::template add<1>(tile, &totals_[p]);
  }

  /// In place, or in `spare` if the array is narrower than a strip.
  const int16_t* read_row(StripRow& spare) {
    const int16_t* row = std::exchange(next_row_, next_row_ + chip_.columns);
    if (width_ == kStripColumns) return row;
    std::copy_n(row, width_, spare.begin());
    return spare.data();
  }

  void interleave(int64_t count) {
    StripRow sums{};
    static constexpr StripRow kZeros{};
    for (int64_t k = 0; k < count; k += 2) {
      const int16_t* even = read_row(spares_[0]);
      put_pair(even, k + 1 < count ? read_row(spares_[1]) : kZeros.data(), pairs_[k / 2].values.data(),
               sums.data());
    }
    set_start(sums);
  }

  void unpack(int64_t count) {
    StripRow sums{};
    for (int64_t first = 0; first < count; first += block_) {
      const int16_t* scales = read_row(spares_[0]);
      for (int64_t k = first; k < first + block_; k += 2)
        put_nibbles(read_row(spares_[1]), scales, pairs_[k / 2].values.data(), sums.data());
    }
    set_start(sums);
  }

  void set_start(const StripRow& weight_sums) {
    for (int64_t i = 0; i < kStripColumns; ++i) start_.values[i] = 128 - 128 * weight_sums[i];
  }

  void deposit(int64_t group, int64_t column) {
    const int64_t first = m_.accumulator_row + group * m_.window.positions() + positions_.begin;
    const uint32_t keep = m_.accumulate ? UINT32_MAX : 0;
    for (int64_t p = 0; p < positions_.size(); ++p) {
      uint32_t* __restrict sums = sums_.row(m_.accumulator_bank, first + p) + column;
      for (int64_t i = 0, width = width_; i < width; ++i) sums[i] = (sums[i] & keep) + totals_[p].values[i];
    }
  }

  Chip& chip_;
  ByteSums& sums_;
  const isa::Matrix& m_;
  Interval positions_;
  int64_t tap_step_;
  int64_t position_step_;
  int64_t block_;
  int64_t width_;
  const int16_t* next_row_ = nullptr;
  std::array<StripRow, 2> spares_{};
  Sums start_{};
  std::array<RowPair, kMaxRows / 2> pairs_{};
  std::array<Totals, kPanelPositions> totals_{};
};

#ifdef SYSTILE_AVX2
[[SYSTILE_AVX2]] void run_avx2(Panel& panel) { panel.run<Avx2>(); }
#endif

void run(Panel& panel, [[maybe_unused]] RefLoops loops) {
#ifdef SYSTILE_AVX2
  if (loops != RefLoops::Portable) return run_avx2(panel);
#endif
  panel.run<Portable>();
}

}  // namespace

void fast_wide_matrix(Chip& chip, ByteSums& sums, const isa::Matrix& matrix, RefLoops loops) {
  const isa::Window& w = matrix.window;
  const int64_t products = matrix.groups * chip.columns * w.taps() * w.channels;
  parallel_shares(w.positions(), 2 * products / kProductsInASum, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += kPanelPositions) {
      Panel panel(chip, sums, matrix, {begin, std::min(begin + kPanelPositions, end)});
      run(panel, loops);
    }
  });
}

}  // namespace systile::ref
