// Compiles a CPU loop once for each instruction set, and picks one at run time.
#pragma once

#include <cstddef>

namespace tanglewood {

/// Tells a loop how wide the registers are that it is being compiled for.
template <std::size_t Bytes>
struct Simd {
  static constexpr std::size_t bytes = Bytes;
};

/// 64 with AVX-512, 32 with AVX2, else 16 (SSE2 or NEON). TANGLEWOOD_SIMD_BYTES lowers it.
std::size_t simd_bytes();

namespace simd_detail {
#if defined(__x86_64__)
template <class Body>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma,f16c,bmi,bmi2,lzcnt,popcnt"),
  gnu::flatten]] void with_avx512(const Body& body) {
  body(Simd<64>{});
}

template <class Body>
[[gnu::target("avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt"), gnu::flatten]] void with_avx2(
    const Body& body) {
  body(Simd<32>{});
}
#endif
}  // namespace simd_detail

/// Calls `body(Simd<N>{})`, with all that it calls inlined and compiled for the widest registers
/// that this CPU has. Call it inside a task, not around `ThreadPool::run`.
template <class Body>
void with_simd(const Body& body) {
#if defined(__x86_64__)
  const std::size_t bytes = simd_bytes();
  if (bytes == 64) return simd_detail::with_avx512(body);
  if (bytes == 32) return simd_detail::with_avx2(body);
#endif
  body(Simd<16>{});
}

}  // namespace tanglewood
