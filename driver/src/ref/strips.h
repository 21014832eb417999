#pragma once

// Arithmetic on sixteen lanes at once, with AVX2. It wraps, unless a name says otherwise.

#include <cstdint>

#include "targets.h"

#ifdef SYSTILE_AVX2
#include <immintrin.h>

namespace systile::ref {

inline constexpr int64_t kStripLanes = 16;

/// 16 bits a lane.
struct alignas(32) Shorts {
  __m256i all;
};

/// 32 bits a lane, in the order that AVX2 widens and narrows: `a` has lanes 0 to 3 and 8 to 11.
struct alignas(32) Words {
  __m256i a, b;
};

[[SYSTILE_AVX2]] inline Shorts shorts(int64_t x) { return {_mm256_set1_epi16(static_cast<int16_t>(x))}; }
[[SYSTILE_AVX2]] inline Shorts load(const int16_t* from) {
  return {_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))};
}
[[SYSTILE_AVX2]] inline void store(Shorts x, int16_t* to) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), x.all);
}
[[SYSTILE_AVX2]] inline Shorts operator-(Shorts x, Shorts y) { return {_mm256_sub_epi16(x.all, y.all)}; }
[[SYSTILE_AVX2]] inline Shorts min(Shorts x, Shorts y) { return {_mm256_min_epi16(x.all, y.all)}; }
[[SYSTILE_AVX2]] inline Shorts max(Shorts x, Shorts y) { return {_mm256_max_epi16(x.all, y.all)}; }

[[SYSTILE_AVX2]] inline Words words(int64_t x) {
  const __m256i all = _mm256_set1_epi32(static_cast<int32_t>(x));
  return {all, all};
}
[[SYSTILE_AVX2]] inline Words load(const uint32_t* from) {
  const auto* quarters = reinterpret_cast<const __m128i*>(from);
  return {_mm256_loadu2_m128i(quarters + 2, quarters), _mm256_loadu2_m128i(quarters + 3, quarters + 1)};
}
[[SYSTILE_AVX2]] inline void store(Words x, int32_t* to) {
  auto* quarters = reinterpret_cast<__m128i*>(to);
  _mm256_storeu2_m128i(quarters + 2, quarters, x.a);
  _mm256_storeu2_m128i(quarters + 3, quarters + 1, x.b);
}
[[SYSTILE_AVX2]] inline Words operator+(Words x, Words y) {
  return {_mm256_add_epi32(x.a, y.a), _mm256_add_epi32(x.b, y.b)};
}
[[SYSTILE_AVX2]] inline Words operator-(Words x, Words y) {
  return {_mm256_sub_epi32(x.a, y.a), _mm256_sub_epi32(x.b, y.b)};
}
[[SYSTILE_AVX2]] inline Words operator*(Words x, Words y) {
  return {_mm256_mullo_epi32(x.a, y.a), _mm256_mullo_epi32(x.b, y.b)};
}
[[SYSTILE_AVX2]] inline Words operator&(Words x, Words y) {
  return {_mm256_and_si256(x.a, y.a), _mm256_and_si256(x.b, y.b)};
}
[[SYSTILE_AVX2]] inline Words operator<<(Words x, Words bits) {
  return {_mm256_sllv_epi32(x.a, bits.a), _mm256_sllv_epi32(x.b, bits.b)};
}
[[SYSTILE_AVX2]] inline Words operator>>(Words x, Words bits) {
  return {_mm256_srav_epi32(x.a, bits.a), _mm256_srav_epi32(x.b, bits.b)};
}
[[SYSTILE_AVX2]] inline Words operator>>(Words x, int bits) {
  return {_mm256_srai_epi32(x.a, bits), _mm256_srai_epi32(x.b, bits)};
}
[[SYSTILE_AVX2]] inline Words min(Words x, Words y) {
  return {_mm256_min_epi32(x.a, y.a), _mm256_min_epi32(x.b, y.b)};
}
[[SYSTILE_AVX2]] inline Words max(Words x, Words y) {
  return {_mm256_max_epi32(x.a, y.a), _mm256_max_epi32(x.b, y.b)};
}
[[SYSTILE_AVX2]] inline Words clamp(Words x, int64_t low, int64_t high) {
  return min(max(x, words(low)), words(high));
}
/// -1 or 0.
[[SYSTILE_AVX2]] inline Words operator>(Words x, Words y) {
  return {_mm256_cmpgt_epi32(x.a, y.a), _mm256_cmpgt_epi32(x.b, y.b)};
}
[[SYSTILE_AVX2]] inline Words choose(Words condition, Words yes, Words no) {
  return {_mm256_blendv_epi8(no.a, yes.a, condition.a), _mm256_blendv_epi8(no.b, yes.b, condition.b)};
}
[[SYSTILE_AVX2]] inline Words first_lanes(int64_t count) {
  return words(count) >
         Words{_mm256_setr_epi32(0, 1, 2, 3, 8, 9, 10, 11), _mm256_setr_epi32(4, 5, 6, 7, 12, 13, 14, 15)};
}
[[SYSTILE_AVX2]] inline bool is_zero(Words x) {
  return (_mm256_testz_si256(x.a, x.a) & _mm256_testz_si256(x.b, x.b)) != 0;
}
/// No two lanes may overflow together.
[[SYSTILE_AVX2]] inline int64_t sum_of(Words x) {
  int32_t lanes[8];
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(lanes), _mm256_add_epi32(x.a, x.b));
  int64_t sum = 0;
  for (const int32_t lane : lanes) sum += lane;
  return sum;
}

[[SYSTILE_AVX2]] inline __m256i high_product(__m256i x, __m256i y) {
  constexpr int kOddDown = 0xf5;
  const __m256i odd = _mm256_mul_epi32(_mm256_shuffle_epi32(x, kOddDown), _mm256_shuffle_epi32(y, kOddDown));
  return _mm256_blend_epi32(_mm256_shuffle_epi32(_mm256_mul_epi32(x, y), kOddDown), odd, 0xaa);
}
/// The upper 32 bits of 64.
[[SYSTILE_AVX2]] inline Words high_product(Words x, Words y) {
  return {high_product(x.a, y.a), high_product(x.b, y.b)};
}

/// Each word holds the lane of both.
[[SYSTILE_AVX2]] inline Words interleave(Shorts x, Shorts y) {
  return {_mm256_unpacklo_epi16(x.all, y.all), _mm256_unpackhi_epi16(x.all, y.all)};
}
[[SYSTILE_AVX2]] inline Words widen(Shorts x) { return interleave(x, x) >> 16; }
[[SYSTILE_AVX2]] inline Shorts saturate(Words x) { return {_mm256_packs_epi32(x.a, x.b)}; }
/// x and y, each times its own of two interleaved weights, and added.
[[SYSTILE_AVX2]] inline Words dot(Shorts x, Shorts y, Words weights) {
  const Words both = interleave(x, y);
  return {_mm256_madd_epi16(both.a, weights.a), _mm256_madd_epi16(both.b, weights.b)};
}

}  // namespace systile::ref
#endif
