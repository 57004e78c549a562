// The dialect on Metal; backends/cpu/prelude.h says what each name means.
#pragma once

#include <metal_stdlib>

// Safe mode alone would still fuse a product with a sum.
#if __METAL_VERSION__ >= 320
#pragma METAL fp math_mode(safe)
#pragma METAL fp contract(off)
#else
#pragma STDC FP_CONTRACT OFF
#endif

#define TW_PRELUDE_VERSION 2
#define TW_FN inline
// Inlined, software doubles make some kernels twenty times as long.
#define TW_LARGE_FN inline __attribute__((noinline))
#define TW_GLOBAL device
#define TW_LOCAL threadgroup
#define TW_THREAD thread
#define TW_UNROLL _Pragma("clang loop unroll(full)")
#define TW_KERNEL(threads) enum : u32 { group_size = (threads) };

#define TW_HAS_F64 0
#define TW_HAS_WIDE_ATOMICS 0

// Told the size of a group, the compiler keeps to the registers that so many threads can have.
// Metal does not say which threads share a warp, so a thread's index follows from its lane and
// warp. A large grid arrives in slices: see `Slices` in program.h.
// clang-format off
#define TW_PARAMETER(i) , TwBuffer##i buffer##i [[buffer(i)]]
#define TW_ENTRY(name, threads)                                                            \
  struct TwSlice { TwParams params; uint first_group; };                                   \
  static_assert(sizeof(TwSlice) <= 4096, "the limit of setBytes");                         \
  [[max_total_threads_per_threadgroup(threads)]] kernel void name(                         \
      constant TwSlice& slice [[buffer(0)]] TW_BUFFERS(TW_PARAMETER),                      \
      uint group [[threadgroup_position_in_grid]],                                         \
      uint warp [[simdgroup_index_in_threadgroup]],                                        \
      uint lane [[thread_index_in_simdgroup]]) {                                           \
    threadgroup TwShared shared;                                                           \
    const tanglewood::Thread place = {slice.first_group + group, warp * 32 + lane, lane,   \
                                      warp};                                               \
    const TwParams params = slice.params;                                                  \
    (void)shared;                                                                          \
    TW_RUN(place, params, shared);                                                         \
  }
// clang-format on

namespace tanglewood {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long;
using f32 = float;

struct Thread {
  u32 group, index, lane, warp;
};

TW_FN void barrier(Thread) {
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup | metal::mem_flags::mem_device);
}
TW_FN void warp_barrier(Thread) { metal::simdgroup_barrier(metal::mem_flags::mem_threadgroup); }
TW_FN u32 shuffle(Thread, u32 value, u32 lane) { return metal::simd_shuffle(value, u16(lane)); }
TW_FN u32 ballot(Thread, bool vote) {
  return u32(static_cast<metal::simd_vote::vote_t>(metal::simd_ballot(vote)));
}

struct Atomic {
  metal::atomic_uint word;
};

// `Pointer` is to an Atomic in device or local memory.
template <class Pointer>
TW_FN u32 atomic_load(Pointer at) {
  return metal::atomic_load_explicit(&at->word, metal::memory_order_relaxed);
}
template <class Pointer>
TW_FN void atomic_store(Pointer at, u32 value) {
  metal::atomic_store_explicit(&at->word, value, metal::memory_order_relaxed);
}
template <class Pointer>
TW_FN u32 atomic_add(Pointer at, u32 value) {
  return metal::atomic_fetch_add_explicit(&at->word, value, metal::memory_order_relaxed);
}
template <class Pointer>
TW_FN u32 atomic_or(Pointer at, u32 value) {
  return metal::atomic_fetch_or_explicit(&at->word, value, metal::memory_order_relaxed);
}
template <class Pointer>
TW_FN u32 atomic_max(Pointer at, u32 value) {
  return metal::atomic_fetch_max_explicit(&at->word, value, metal::memory_order_relaxed);
}

TW_FN u32 count_ones(u32 x) { return metal::popcount(x); }
TW_FN u32 leading_zeros(u32 x) { return metal::clz(x); }
TW_FN u32 leading_zeros(u64 x) { return u32(metal::clz(x)); }
TW_FN u64 multiply_high(u64 a, u64 b) { return metal::mulhi(a, b); }

TW_FN u32 bits_of(f32 x) { return as_type<u32>(x); }
TW_FN f32 f32_from_bits(u32 bits) { return as_type<f32>(bits); }
TW_FN f32 multiply_add(f32 a, f32 b, f32 c) { return metal::fma(a, b, c); }
TW_FN f32 square_root(f32 x) { return metal::precise::sqrt(x); }
TW_FN f32 exponential(f32 x) { return metal::precise::exp(x); }
TW_FN f32 logarithm(f32 x) { return metal::precise::log(x); }

}  // namespace tanglewood
