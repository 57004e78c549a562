// The dialect in which each GPU kernel is written once; docs/kernels.md gives its rules.
// A backend's prelude supplies the primitives, and the host's lists them all.
#pragma once

#include "backends/cpu/prelude.h"

// A prelude that gives no version is of the first, which called a warp a wave.
#ifndef TW_PRELUDE_VERSION
#define warp wave
#define warp_barrier wave_barrier
#endif

// For a long function of plain values that has many callers. A prelude may keep it out of line.
#ifndef TW_LARGE_FN
#define TW_LARGE_FN TW_FN
#endif

namespace tanglewood {

/// The lanes that shuffle and vote together.
enum : u32 { warp_size = 32 };

template <class T>
using In = const TW_GLOBAL T*;
template <class T>
using Out = TW_GLOBAL T*;

/// The `Shared` of a cooperative kernel that needs no local memory.
struct NoShared {
  u32 unused;
};

/// Neighbouring values that move in one aligned load or store.
template <class T, u32 N>
struct alignas(sizeof(T) * N) Pack {
  T at[N];
};

template <class T>
TW_FN T min_of(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TW_FN T max_of(T a, T b) {
  return a < b ? b : a;
}

/// `?:` for structs. OpenCL's C++ finds no common type for a variable and a temporary.
template <class T>
TW_FN T either(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

template <class T>
TW_FN T divide_up(T count, T step) {
  return (count + step - 1) / step;
}

}  // namespace tanglewood
