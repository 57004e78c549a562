// The dialect as C++ for OpenCL, compiled to SPIR-V; backends/cpu/prelude.h says what each name
// means. The compiler is given TW_HAS_F64, and TW_COOPERATIVE for a kernel that defines `run`.
//
// Primitives name SPIR-V instructions directly. OpenCL's own functions can survive translation as
// imports, which drivers resolve wrongly and without a word.
#pragma once

#pragma OPENCL FP_CONTRACT OFF

#define TW_PRELUDE_VERSION 2
#define TW_FN inline __attribute__((always_inline))
// With software doubles inlined, a driver takes minutes over one kernel.
#define TW_LARGE_FN inline __attribute__((noinline))
#define TW_GLOBAL __global
#define TW_LOCAL __local
#define TW_THREAD __private
// Intel's GPU compiler unrolls these loops unasked. Asking only slows its CPU driver's compiler.
#define TW_UNROLL
#define TW_KERNEL(threads) enum : u32 { group_size = (threads) };
#define TW_HAS_WIDE_ATOMICS 1

// A sub-group is a warp. Independent items leave its width to the driver, which can then give each
// lane more registers.
#if TW_COOPERATIVE
#define TW_WARPS __attribute__((intel_reqd_sub_group_size(32)))
#define TW_SHARED __local TwShared shared;
#else
#define TW_WARPS
#define TW_SHARED
#endif

#define TW_PARAMETER(i) , __global void* __restrict address##i
#define TW_TYPED(i) const TwBuffer##i buffer##i = (TwBuffer##i)address##i;
#define TW_ENTRY(name, threads)                                                     \
  __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) TW_WARPS void name( \
      TwParams params TW_BUFFERS(TW_PARAMETER)) {                                   \
    TW_SHARED                                                                       \
    TW_BUFFERS(TW_TYPED)                                                            \
    const tanglewood::Thread thread = tanglewood::this_thread();                    \
    TW_RUN(thread, params, shared);                                                 \
  }

unsigned long __spirv_BuiltInWorkgroupId(int axis);
unsigned long __spirv_BuiltInLocalInvocationId(int axis);
unsigned __spirv_BuiltInSubgroupId();
unsigned __spirv_BuiltInSubgroupLocalInvocationId();

typedef unsigned TwBallot __attribute__((ext_vector_type(4)));
void __spirv_ControlBarrier(int scope, int memory_scope, int semantics);
unsigned __spirv_GroupNonUniformShuffle(int scope, unsigned value, unsigned lane);
TwBallot __spirv_GroupNonUniformBallot(int scope, bool vote);

#define TW_DECLARE_ATOMICS(space)                                                      \
  unsigned __spirv_AtomicLoad(space unsigned* at, int scope, int semantics);           \
  void __spirv_AtomicStore(space unsigned* at, int scope, int semantics, unsigned);    \
  unsigned __spirv_AtomicIAdd(space unsigned* at, int scope, int semantics, unsigned); \
  unsigned __spirv_AtomicOr(space unsigned* at, int scope, int semantics, unsigned);   \
  unsigned __spirv_AtomicUMax(space unsigned* at, int scope, int semantics, unsigned);
TW_DECLARE_ATOMICS(__global)
TW_DECLARE_ATOMICS(__local)
unsigned long __spirv_AtomicIAdd(__global unsigned long* at, int scope, int semantics,
                                 unsigned long);

unsigned __spirv_ocl_popcount(unsigned);
unsigned __spirv_ocl_clz(unsigned);
unsigned long __spirv_ocl_clz(unsigned long);
unsigned long __spirv_ocl_u_mul_hi(unsigned long, unsigned long);

#define TW_DECLARE_MATH(T)    \
  T __spirv_ocl_fma(T, T, T); \
  T __spirv_ocl_sqrt(T);      \
  T __spirv_ocl_exp(T);       \
  T __spirv_ocl_log(T);
TW_DECLARE_MATH(float)
#if TW_HAS_F64
TW_DECLARE_MATH(double)
#endif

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

namespace spirv {
enum Scope : int { device_scope = 1, group_scope = 2, warp_scope = 3 };
enum Semantics : int { relaxed = 0, ordered = 0x10, local_memory = 0x100, device_memory = 0x200 };
}  // namespace spirv

struct Thread {
  u32 group, index, lane, warp;
};

TW_FN Thread this_thread() {
  const u32 group = u32(__spirv_BuiltInWorkgroupId(0));
#if TW_COOPERATIVE
  // Nothing says which threads of a group form a sub-group, so the index follows from the latter.
  const u32 lane = __spirv_BuiltInSubgroupLocalInvocationId();
  const u32 warp = __spirv_BuiltInSubgroupId();
  return {group, warp * 32 + lane, lane, warp};
#else
  const u32 index = u32(__spirv_BuiltInLocalInvocationId(0));
  return {group, index, index % 32, index / 32};
#endif
}

TW_FN void barrier(Thread) {
  __spirv_ControlBarrier(spirv::group_scope, spirv::group_scope,
                         spirv::ordered | spirv::local_memory | spirv::device_memory);
}
TW_FN void warp_barrier(Thread) {
  __spirv_ControlBarrier(spirv::warp_scope, spirv::warp_scope,
                         spirv::ordered | spirv::local_memory);
}
/// Intel's CPU driver may copy a shuffle or a vote into both arms of a nearby branch, where each
/// sees only some lanes. It never copies a barrier, and this one orders no memory.
TW_FN void keep_lanes_together() {
  __spirv_ControlBarrier(spirv::warp_scope, spirv::warp_scope, spirv::relaxed);
}
TW_FN u32 shuffle(Thread, u32 value, u32 lane) {
  keep_lanes_together();
  return __spirv_GroupNonUniformShuffle(spirv::warp_scope, value, lane);
}
TW_FN u32 ballot(Thread, bool vote) {
  keep_lanes_together();
  return __spirv_GroupNonUniformBallot(spirv::warp_scope, vote).x;
}

struct Atomic {
  u32 word;
};

#define TW_ATOMICS(space, scope)                                        \
  TW_FN u32 atomic_load(space Atomic* at) {                             \
    return __spirv_AtomicLoad(&at->word, scope, spirv::relaxed);        \
  }                                                                     \
  TW_FN void atomic_store(space Atomic* at, u32 value) {                \
    __spirv_AtomicStore(&at->word, scope, spirv::relaxed, value);       \
  }                                                                     \
  TW_FN u32 atomic_add(space Atomic* at, u32 value) {                   \
    return __spirv_AtomicIAdd(&at->word, scope, spirv::relaxed, value); \
  }                                                                     \
  TW_FN u32 atomic_or(space Atomic* at, u32 value) {                    \
    return __spirv_AtomicOr(&at->word, scope, spirv::relaxed, value);   \
  }                                                                     \
  TW_FN u32 atomic_max(space Atomic* at, u32 value) {                   \
    return __spirv_AtomicUMax(&at->word, scope, spirv::relaxed, value); \
  }
TW_ATOMICS(__global, spirv::device_scope)
TW_ATOMICS(__local, spirv::group_scope)

TW_FN void atomic_add_wide(__global Atomic* pair, u64 value) {
  __spirv_AtomicIAdd((__global u64*)pair, spirv::device_scope, spirv::relaxed, value);
}

TW_FN u32 count_ones(u32 x) { return __spirv_ocl_popcount(x); }
TW_FN u32 leading_zeros(u32 x) { return __spirv_ocl_clz(x); }
TW_FN u32 leading_zeros(u64 x) { return u32(__spirv_ocl_clz(x)); }
TW_FN u64 multiply_high(u64 a, u64 b) { return __spirv_ocl_u_mul_hi(a, b); }

#define TW_FLOATING(T, Bits)                                               \
  TW_FN Bits bits_of(T x) { return __builtin_astype(x, Bits); }            \
  TW_FN T T##_from_bits(Bits bits) { return __builtin_astype(bits, T); }   \
  TW_FN T multiply_add(T a, T b, T c) { return __spirv_ocl_fma(a, b, c); } \
  TW_FN T square_root(T x) { return __spirv_ocl_sqrt(x); }                 \
  TW_FN T exponential(T x) { return __spirv_ocl_exp(x); }                  \
  TW_FN T logarithm(T x) { return __spirv_ocl_log(x); }
TW_FLOATING(f32, u32)

#if TW_HAS_F64
using f64 = double;
TW_FLOATING(f64, u64)
#endif

}  // namespace tanglewood
