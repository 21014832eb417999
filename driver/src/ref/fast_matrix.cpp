// Matrix instructions as a blocked product of 16-bit pairs into 32-bit sums, which is what processors do
// best. An int16 weight is split into its two bytes, whose products can be summed 256 deep without overflow.
// In int8, AVX-512 takes two bytes in each half of a pair. It wants the activations unsigned, so they are
// raised by 128, and 128 times each column's weights is taken off again.

#include <systile/base/parallel.h>

#include <cstring>
#include <numeric>

#include "addressing.h"
#include "byte_loops.h"
#include "targets.h"

#ifdef SYSTILE_AVX2
#include <immintrin.h>
#endif

namespace systile::ref {
namespace {

constexpr int64_t kStripColumns = 16;
constexpr int64_t kTileRows = 6;
constexpr int64_t kPanelRows = 4 * kTileRows;
constexpr int64_t kExactPairs = 128;

/// Two consecutive weight rows of one strip, interleaved.
struct alignas(64) WeightPairs {
  std::array<int16_t, 2 * kStripColumns> values;
};
struct alignas(64) StripSums {
  std::array<uint32_t, kStripColumns> values;
};

// Each processor's way to add pair . weights to a strip's sums, and how many strips its registers hold.
struct Portable {
  using Sums = StripSums;
  static constexpr int kStrips = 1;

  static void add(Sums& sums, const int16_t* pair, const WeightPairs& weights) {
    for (int64_t i = 0; i < kStripColumns; ++i) {
      sums.values[i] += pair[0] * weights.values[2 * i] + pair[1] * weights.values[2 * i + 1];
    }
  }
};

#ifdef SYSTILE_AVX2
int32_t both(const int16_t* pair) {
  int32_t word = 0;
  std::memcpy(&word, pair, sizeof word);
  return word;
}

struct Avx2 {
  struct Sums {
    __m256i low, high;
  };
  static constexpr int kStrips = 1;

  [[SYSTILE_AVX2]] static void add(Sums& sums, const int16_t* pair, const WeightPairs& weights) {
    const auto* halves = reinterpret_cast<const __m256i*>(&weights);
    const __m256i repeated = _mm256_set1_epi32(both(pair));
    sums.low = _mm256_add_epi32(sums.low, _mm256_madd_epi16(repeated, halves[0]));
    sums.high = _mm256_add_epi32(sums.high, _mm256_madd_epi16(repeated, halves[1]));
  }
};

struct Avx512 {
  struct Sums {
    __m512i all;
  };
  static constexpr int kStrips = 4;

  [[SYSTILE_AVX512]] static void add(Sums& sums, const int16_t* pair, const WeightPairs& weights) {
    sums.all = _mm512_dpwssd_epi32(sums.all, _mm512_set1_epi32(both(pair)), _mm512_load_si512(&weights));
  }
};

struct Avx512Bytes : Avx512 {
  [[SYSTILE_AVX512]] static void add(Sums& sums, const int16_t* pair, const WeightPairs& weights) {
    sums.all = _mm512_dpbusd_epi32(sums.all, _mm512_set1_epi32(both(pair)), _mm512_load_si512(&weights));
  }
};
#endif

/// Up to kStripColumns columns of one group; in int16, of one byte of their weights.
struct Strip {
  int64_t group;
  int64_t column;
  int shift;
  /// What raising the activations adds to each sum.
  StripSums excess{};
  /// The pairs outside these are zero.
  Interval used{};
};

class Product {
 public:
  Product(Chip& chip, ByteSums& byte_sums, const isa::Matrix& matrix, bool in_bytes)
      : chip_(chip),
        byte_sums_(byte_sums),
        m_(matrix),
        depth_(matrix.window.taps() * matrix.window.channels),
        in_bytes_(in_bytes),
        pairs_(ceil_div(depth_, in_bytes ? 4 : 2)),
        width_(std::min(chip.columns, kStripColumns)) {
    for (int64_t group = 0; group < m_.groups; ++group) {
      for (int64_t column = 0; column < chip.columns; column += kStripColumns) {
        for (int shift = 0; shift < chip.element_bits; shift += 8) strips_.push_back({group, column, shift});
      }
    }
    // Kept between instructions, because fresh pages would cost more than the packing.
    thread_local std::vector<WeightPairs> packed;
    packed.resize(std::max<size_t>(packed.size(), strips_.size() * pairs_));
    packed_ = packed.data();
  }

  int64_t products_a_position() const { return std::ssize(strips_) * kStripColumns * depth_; }
  bool has_whole_byte_strips() const { return chip_.element_bits == 8 && width_ == kStripColumns; }

  void pack_weights() {
    WeightPairs* packed = packed_;
    for (const Strip& strip : strips_) {
      const int16_t* rows =
          &chip_.weights[(m_.weight_row + strip.group * depth_) * chip_.columns + strip.column];
      const auto mask = static_cast<int16_t>(strip.shift + 8 < chip_.element_bits ? 0xff : -1);
      for (int64_t k = 0; k < depth_; k += 2, ++packed) {
        const auto even = strip_row(rows, k);
        const auto odd = strip_row(rows, k + 1);
        for (int64_t i = 0; i < kStripColumns; ++i) {
          packed->values[2 * i] = static_cast<int16_t>(even[i] >> strip.shift & mask);
          packed->values[2 * i + 1] = static_cast<int16_t>(odd[i] >> strip.shift & mask);
        }
      }
    }
  }

#ifdef SYSTILE_AVX2
  /// For int8, on an array with whole strips.
  [[SYSTILE_AVX2]] void pack_whole_strips() {
    auto* packed = reinterpret_cast<__m256i*>(packed_);
    const int64_t depth = depth_;
    const int64_t columns = chip_.columns;
    for (const Strip& strip : strips_) {
      const int16_t* rows = &chip_.weights[(m_.weight_row + strip.group * depth) * columns + strip.column];
      for (int64_t k = 0; k < depth; k += 2) {
        const __m256i even = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(rows + k * columns));
        const __m256i odd =
            k + 1 < depth ? _mm256_loadu_si256(reinterpret_cast<const __m256i*>(rows + (k + 1) * columns))
                          : _mm256_setzero_si256();
        const __m256i low = _mm256_unpacklo_epi16(even, odd);
        const __m256i high = _mm256_unpackhi_epi16(even, odd);
        *packed++ = _mm256_permute2x128_si256(low, high, 0x20);
        *packed++ = _mm256_permute2x128_si256(low, high, 0x31);
      }
    }
  }

  [[SYSTILE_AVX512]] void pack_bytes() {
    WeightPairs* packed = packed_;
    for (Strip& strip : strips_) {
      const int16_t* rows =
          &chip_.weights[(m_.weight_row + strip.group * depth_) * chip_.columns + strip.column];
      const auto columns = static_cast<__mmask16>((1U << width_) - 1);
      __m512i excess = _mm512_setzero_si512();
      for (int64_t k = 0; k < depth_; k += 4, ++packed) {
        __m512i four = _mm512_setzero_si512();
#pragma GCC unroll 4
        for (int byte = 0; byte < 4; ++byte) {
          if (k + byte >= depth_) break;
          const __m256i row = _mm256_maskz_loadu_epi16(columns, rows + (k + byte) * chip_.columns);
          const __m512i placed =
              _mm512_maskz_slli_epi32(columns, _mm512_maskz_cvtepu16_epi32(columns, row), 8 * byte);
          four = _mm512_mask_mov_epi8(four, 0x1111'1111'1111'1111ULL << byte, placed);
        }
        _mm512_store_si512(packed, four);
        excess = _mm512_dpbusd_epi32(excess, _mm512_set1_epi8(INT8_MIN), four);
      }
      _mm512_store_si512(&strip.excess, excess);
    }
  }
#endif

  /// Layers with few channels leave strips empty, or lay several pixels' weights along a diagonal.
  void skip_zeros() {
    const auto is_zero = [](const WeightPairs& pairs) {
      return std::accumulate(pairs.values.begin(), pairs.values.end(), int16_t{0}, std::bit_or<int16_t>()) ==
             0;
    };
    const WeightPairs* packed = packed_;
    for (Strip& strip : strips_) {
      Interval& used = strip.used = {0, pairs_};
      while (!used.empty() && is_zero(packed[used.end - 1])) --used.end;
      while (!used.empty() && is_zero(packed[used.begin])) ++used.begin;
      packed += pairs_;
    }
  }

  template <typename Processor>
  void multiply_panel(Interval positions) const {
    const int16_t* patches = gather(positions);
    int64_t strip = 0;
    for (; strip + Processor::kStrips <= std::ssize(strips_); strip += Processor::kStrips) {
      multiply_strips<Processor, Processor::kStrips>(patches, positions, strip);
    }
    for (; strip < std::ssize(strips_); ++strip) multiply_strips<Processor, 1>(patches, positions, strip);
  }

 private:
  std::array<int16_t, kStripColumns> strip_row(const int16_t* rows, int64_t k) const {
    std::array<int16_t, kStripColumns> row{};
    if (k < depth_ && width_ == kStripColumns) {
      std::memcpy(row.data(), rows + k * chip_.columns, sizeof row);
    } else if (k < depth_) {
      std::copy_n(rows + k * chip_.columns, width_, row.begin());
    }
    return row;
  }

  /// Each position's elements in the order of the weight rows. What lies past them meets only zero weights.
  const int16_t* gather(Interval positions) const {
    thread_local std::vector<int16_t> patches;
    patches.resize(std::max<size_t>(patches.size(), kPanelRows * 2 * pairs_));
    const int64_t channels = m_.window.channels;
    Position at = position_at(m_.window, positions.begin);
    for (int64_t i = 0; i < positions.size(); ++i, at = next_position(m_.window, at)) {
      for_each_tap(chip_, m_.window, at, {0, channels}, [&](int64_t tap, const TapRun& run) {
        int16_t* patch = &patches[i * 2 * pairs_];
        if (in_bytes_) return copy_tap(run, reinterpret_cast<uint8_t*>(patch) + tap * channels, 128);
        copy_tap(run, patch + tap * channels, 0);
      });
    }
    return patches.data();
  }

  template <typename Element>
  void copy_tap(const TapRun& run, Element* __restrict to, int raise) const {
    const int64_t count = run.real.size();
    if (count < m_.window.channels)
      std::fill_n(to, m_.window.channels, static_cast<Element>(chip_.element(m_.pad_value) + raise));
    const int16_t* from = &chip_.activations[run.address];
    to += run.real.begin;
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Element>(from[i] + raise);
  }

  template <typename Processor, int kStrips>
  void multiply_strips(const int16_t* patches, Interval positions, int64_t first_strip) const {
    constexpr int64_t kFewRows = 2;
    const int64_t step = chip_.element_bits == 8 ? pairs_ : kExactPairs;
    Interval used = strips_[first_strip].used;
    for (int s = 1; s < kStrips; ++s) {
      const Interval more = strips_[first_strip + s].used;
      used = {std::min(used.begin, more.begin), std::max(used.end, more.end)};
    }
    for (int64_t pair = used.begin; pair == used.begin || pair < used.end; pair += step) {
      const WeightPairs* weights = packed_ + first_strip * pairs_ + pair;
      const auto multiply = [&]<int64_t kRows>(StripSums(&tile)[kRows][kStrips], int64_t row) {
        multiply_tile<Processor>(patches + (row * pairs_ + pair) * 2, weights,
                                 std::min(step, used.end - pair), tile);
        const Interval done = Interval::sized(positions.begin + row, std::min(kRows, positions.size() - row));
        for (int s = 0; s < kStrips; ++s)
          deposit(&tile[0][s], kStrips, strips_[first_strip + s], done, pair == used.begin);
      };
      StripSums tile[kTileRows][kStrips];
      StripSums last_tile[kFewRows][kStrips];
      for (int64_t row = 0; row < positions.size(); row += kTileRows)
        positions.size() - row > kFewRows ? multiply(tile, row) : multiply(last_tile, row);
    }
  }

  template <typename Processor, int64_t kRows, int kStrips>
  void multiply_tile(const int16_t* patches, const WeightPairs* weights, int64_t pairs,
                     StripSums (&tile)[kRows][kStrips]) const {
    // Fully unrolled, the sums stay in registers.
    typename Processor::Sums sums[kRows * kStrips];
#pragma GCC unroll 32
    for (auto& sum : sums) sum = typename Processor::Sums();
    for (int64_t k = 0; k < pairs; ++k) {
#pragma GCC unroll 32
      for (int i = 0; i < kRows * kStrips; ++i) {
        Processor::add(sums[i], patches + (i / kStrips * pairs_ + k) * 2, weights[i % kStrips * pairs_ + k]);
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kStrips; ++i) {
      const typename Processor::Sums sum = sums[i];
      std::memcpy(&tile[i / kStrips][i % kStrips], &sum, sizeof sum);
    }
  }

  /// Each position's part is `step` after the one before.
  void deposit(const StripSums* part, int step, const Strip& strip, Interval positions,
               bool first_pairs) const {
    const int64_t row = m_.accumulator_row + strip.group * m_.window.positions() + positions.begin;
    const bool keeps = !first_pairs || strip.shift != 0 || m_.accumulate;
    const int64_t row_step = chip_.columns;
    const auto add = [&]<typename Sum>(Sum* __restrict sums, int64_t columns, int shift) {
      const Sum keep = keeps ? ~Sum{0} : 0;
      const StripSums excess = strip.excess;
      for (int64_t done = 0; done < positions.size(); ++done, part += step, sums += row_step) {
        for (int64_t i = 0; i < columns; ++i)
          sums[i] = (sums[i] & keep) +
                    (static_cast<Sum>(static_cast<int32_t>(part->values[i] - excess.values[i])) << shift);
      }
    };
    const auto add_to = [&](auto* sums, int shift) {
      width_ == kStripColumns ? add(sums + strip.column, kStripColumns, shift)
                              : add(sums + strip.column, width_, shift);
    };
    if (chip_.element_bits == 8) return add_to(byte_sums_.row(m_.accumulator_bank, row), 0);
    add_to(chip_.accumulator_row(m_.accumulator_bank, row), strip.shift);
  }

  Chip& chip_;
  ByteSums& byte_sums_;
  const isa::Matrix& m_;
  int64_t depth_;
  bool in_bytes_;
  int64_t pairs_;
  int64_t width_;
  std::vector<Strip> strips_;
  WeightPairs* packed_;
};

struct Steps {
  void (*pack)(Product&);
  void (*multiply)(const Product&, Interval panel);
  bool in_bytes = false;
};

void pack_portable(Product& product) { product.pack_weights(); }
void multiply_portable(const Product& product, Interval panel) { product.multiply_panel<Portable>(panel); }

#ifdef SYSTILE_AVX2
[[SYSTILE_AVX2]] void pack_avx2(Product& product) {
  product.has_whole_byte_strips() ? product.pack_whole_strips() : product.pack_weights();
}
[[SYSTILE_AVX2]] void multiply_avx2(const Product& product, Interval panel) {
  product.multiply_panel<Avx2>(panel);
}
[[SYSTILE_AVX512]] void multiply_avx512(const Product& product, Interval panel) {
  product.multiply_panel<Avx512>(panel);
}
void pack_bytes(Product& product) { product.pack_bytes(); }
[[SYSTILE_AVX512]] void multiply_bytes(const Product& product, Interval panel) {
  product.multiply_panel<Avx512Bytes>(panel);
}
#endif

Steps steps_for([[maybe_unused]] RefLoops loops, [[maybe_unused]] int64_t element_bits) {
#ifdef SYSTILE_AVX2
  if (loops == RefLoops::Avx512 && element_bits == 8) return {pack_bytes, multiply_bytes, true};
  if (loops == RefLoops::Avx512) return {pack_avx2, multiply_avx512};
  if (loops == RefLoops::Avx2) return {pack_avx2, multiply_avx2};
#endif
  return {pack_portable, multiply_portable};
}

}  // namespace

void fast_matrix(Chip& chip, ByteSums& byte_sums, const isa::Matrix& matrix, RefLoops loops) {
  if (matrix.wide || matrix.packed) return fast_wide_matrix(chip, byte_sums, matrix, loops);
  const Steps steps = steps_for(loops, chip.element_bits);
  Product product(chip, byte_sums, matrix, steps.in_bytes);
  steps.pack(product);
  product.skip_zeros();
  parallel_shares(matrix.window.positions(), product.products_a_position() / kProductsInASum,
                  [&](int64_t begin, int64_t end) {
                    for (; begin < end; begin += kPanelRows)
                      steps.multiply(product, {begin, std::min(begin + kPanelRows, end)});
                  });
}

}  // namespace systile::ref
