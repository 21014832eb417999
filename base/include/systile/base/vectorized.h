#pragma once

// The compiler vectorises plain loops for what every processor of an architecture has: SSE2, or NEON. On
// x86-64, `vectorized` also compiles them for AVX2, and chooses as the program runs. The results are the
// same.

namespace systile {

#ifdef __x86_64__
template <typename Work>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(const Work& work) {
  return work();
}
#endif

template <typename Work>
auto vectorized(const Work& work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return with_avx2(work);
#endif
  return work();
}

}  // namespace systile
