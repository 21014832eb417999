// In every Loop here, the left stride is the source's and the right one the target's.

#include <systile/host/strided.h>
#include <systile/isa/integers.h>

#include <cstring>
#include <numeric>
#include <utility>

#include "loops.h"

namespace systile::host {
namespace {

/// What SSE2 and NEON both hold in a register.
constexpr int64_t kVectorBytes = 16;
/// A tile uses each cache line that it touches before losing it.
constexpr int64_t kTileSide = 64;

/// The elements of one half of each, in turns.
template <int kHalf, typename Vector, size_t... kIndex>
Vector interleaved(Vector a, Vector b, std::index_sequence<kIndex...> /*indices*/) {
  constexpr size_t kCount = sizeof...(kIndex);
  return __builtin_shufflevector(a, b, (kHalf * kCount / 2 + kIndex / 2 + kIndex % 2 * kCount)...);
}

/// Of as many rows as a vector has elements. Steps are in bytes.
template <typename Word>
void transpose_square(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = Word;
  constexpr int kSide = kVectorBytes / sizeof(Word);
  Vector rows[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) std::memcpy(&rows[i], from + i * from_step, kVectorBytes);
#pragma GCC unroll 4
  for (int done = 1; done < kSide; done *= 2) {
    Vector next[kSide];
#pragma GCC unroll 8
    for (int i = 0; i < kSide; i += 2) {
      next[i] = interleaved<0>(rows[i / 2], rows[(i + kSide) / 2], std::make_index_sequence<kSide>());
      next[i + 1] = interleaved<1>(rows[i / 2], rows[(i + kSide) / 2], std::make_index_sequence<kSide>());
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) rows[i] = next[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) std::memcpy(to + i * to_step, &rows[i], kVectorBytes);
}

/// Strides are in bytes.
template <typename Word>
void copy_tile(const std::byte* from, std::byte* to, Loop rows, Loop columns) {
  constexpr int64_t kSize = sizeof(Word);
  constexpr int64_t kSide = kVectorBytes / kSize;
  const bool fills_vectors = columns.right_stride == kSize && columns.count >= kSide;
  if (fills_vectors && columns.left_stride == kSize) {
    for (int64_t row = 0; row < rows.count; ++row)
      std::memcpy(to + row * rows.right_stride, from + row * rows.left_stride, columns.count * kSize);
    return;
  }
  if (fills_vectors && rows.left_stride == kSize && rows.count >= kSide) {
    // The last square of each line overlaps the one before it.
    for (int64_t top = 0; top < rows.count; top += kSide) {
      const int64_t row = std::min(top, rows.count - kSide);
      for (int64_t left = 0; left < columns.count; left += kSide) {
        const int64_t column = std::min(left, columns.count - kSide);
        transpose_square<Word>(from + row * kSize + column * columns.left_stride, columns.left_stride,
                               to + row * rows.right_stride + column * kSize, rows.right_stride);
      }
    }
    return;
  }
  if (rows.count > columns.count) std::swap(rows, columns);
  for (int64_t row = 0; row < rows.count; ++row, from += rows.left_stride, to += rows.right_stride) {
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns.count; ++column)
      std::memcpy(to + column * columns.right_stride, from + column * columns.left_stride, kSize);
  }
}

/// Removes the loop that steps least far on that side, and returns it.
Loop pop_nearest(std::vector<Loop>& loops, int64_t Loop::*stride) {
  const auto nearest =
      std::ranges::min_element(loops, {}, [&](const Loop& a) { return std::abs(a.*stride); });
  if (nearest != loops.end()) std::rotate(nearest, nearest + 1, loops.end());
  return pop_innermost(loops);
}

}  // namespace

std::vector<int64_t> strides_of(const Shape& shape) {
  std::vector<int64_t> strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies<>());
  return strides;
}

void copy_elements(int64_t size, const Shape& counts, const Strided<const std::byte>& from,
                   const Strided<std::byte>& to) {
  std::vector<Loop> loops = merge_loops(counts, from.strides, to.strides);
  if (steps_of(loops) == 0) return;
  for (Loop& loop : loops) loop = {loop.count, loop.left_stride * size, loop.right_stride * size};
  const Loop columns = pop_nearest(loops, &Loop::right_stride);
  // Rows that are copied whole may as well be written in order.
  const bool are_whole = columns.left_stride == size && columns.count * size >= kVectorBytes;
  const Loop rows = pop_nearest(loops, are_whole ? &Loop::right_stride : &Loop::left_stride);
  const auto copy = size == 1   ? copy_tile<uint8_t>
                    : size == 2 ? copy_tile<uint16_t>
                    : size == 4 ? copy_tile<uint32_t>
                                : copy_tile<uint64_t>;

  constexpr int64_t kTile = kTileSide * kTileSide;
  const int64_t width = std::min(columns.count, are_whole ? kTile : kTile / std::min(rows.count, kTileSide));
  const int64_t height = std::min(rows.count, kTile / width);
  const int64_t across = ceil_div(columns.count, width);
  const int64_t tiles = ceil_div(rows.count, height) * across;
  parallel_stretches(
      steps_of(loops) * tiles, ceil_div(height * width * size, 4), [&](int64_t tile, int64_t end) {
        for (Walker plane(loops, tile / tiles); tile < end; ++tile) {
          const int64_t top = tile % tiles / across * height;
          const int64_t left = tile % across * width;
          copy(from.bytes + plane.left + top * rows.left_stride + left * columns.left_stride,
               to.bytes + plane.right + top * rows.right_stride + left * columns.right_stride,
               {std::min(height, rows.count - top), rows.left_stride, rows.right_stride},
               {std::min(width, columns.count - left), columns.left_stride, columns.right_stride});
          if ((tile + 1) % tiles == 0) plane.advance();
        }
      });
}

}  // namespace systile::host
