#include "emit/packing.h"

#include <systile/isa/arithmetic.h>
#include <systile/isa/integers.h>

#include <array>
#include <bit>

namespace systile::kernels {
namespace {

/// Both tables are indexed by the bytes of scales and weights.
class Unpacking {
 public:
  Unpacking() {
    for (int scale = INT8_MIN; scale <= INT8_MAX; ++scale) {
      const auto byte = static_cast<uint8_t>(scale);
      for (int nibble = -8; nibble < 8; ++nibble) {
        const auto weight = static_cast<uint8_t>(isa::unpacked_weight(nibble, scale));
        scales_[weight][byte / 64] |= uint64_t{1} << byte % 64;
        nibbles_[byte][weight] = static_cast<uint8_t>(nibble & 15);
      }
    }
  }

  std::optional<uint8_t> scale_of(std::span<const int16_t> weights) const {
    Set common{~uint64_t{0}, ~uint64_t{0}, ~uint64_t{0}, ~uint64_t{0}};
    for (const int16_t weight : weights) {
      for (size_t word = 0; word < common.size(); ++word)
        common[word] &= scales_[static_cast<uint8_t>(weight)][word];
    }
    for (size_t word = 0; word < common.size(); ++word) {
      if (common[word] != 0) return 64 * word + std::countr_zero(common[word]);
    }
    return std::nullopt;
  }
  int nibble(uint8_t scale, int16_t weight) const { return nibbles_[scale][static_cast<uint8_t>(weight)]; }

 private:
  using Set = std::array<uint64_t, 4>;

  /// For each weight, the scales that can give it.
  std::array<Set, 256> scales_{};
  std::array<std::array<uint8_t, 256>, 256> nibbles_{};
};

}  // namespace

std::optional<ConstantBlock> packed_weights(const ConstantWeights& weights, int64_t depth,
                                            const Architecture& architecture) {
  static const Unpacking kUnpacking;
  const std::span<const int16_t> values = weights.values();
  const int64_t size = isa::packed_block(architecture.rows);
  if (size < 4 || size % 2 != 0 || depth % size != 0 || architecture.rows % size != 0) return std::nullopt;
  std::vector<uint8_t> scales;
  for (int64_t first = 0; first < std::ssize(values); first += size) {
    const std::optional<uint8_t> scale = kUnpacking.scale_of(values.subspan(first, size));
    if (!scale) return std::nullopt;
    scales.push_back(*scale);
  }

  const int64_t columns = architecture.columns;
  const int64_t outputs = std::ssize(values) / depth;
  const int64_t rows = isa::packed_rows(depth, architecture.rows);
  ConstantBlock block{std::vector<int16_t>(round_up(outputs, columns) * rows), std::ssize(values),
                      outputs * rows};
  const int16_t* weight = values.data();
  const uint8_t* scale = scales.data();
  for (int64_t output = 0; output < outputs; ++output) {
    int64_t index = output / columns * rows * columns + output % columns;
    const auto put = [&](int byte) {
      block.elements[index] = static_cast<int16_t>(isa::sign_extend(byte, 8));
      index += columns;
    };
    for (int64_t first = 0; first < depth; first += size, ++scale) {
      put(*scale);
      for (int64_t pair = 0; pair < size / 2; ++pair, weight += 2)
        put(kUnpacking.nibble(*scale, weight[0]) | kUnpacking.nibble(*scale, weight[1]) << 4);
    }
  }
  return block;
}

}  // namespace systile::kernels
