#pragma once

// A function with one of these attributes has all that it calls inlined and compiled for that processor.

#if defined(__x86_64__)
#define SYSTILE_AVX2 gnu::target("avx2"), gnu::flatten
#define SYSTILE_AVX512 gnu::target("avx2,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni"), gnu::flatten
#endif
