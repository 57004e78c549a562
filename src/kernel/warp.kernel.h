// Shuffles of any scalar, and sums over a warp or a group. Every lane must take part.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {

TW_FN i32 shuffle(Thread t, i32 value, u32 lane) { return i32(shuffle(t, u32(value), lane)); }

TW_FN f32 shuffle(Thread t, f32 value, u32 lane) {
  return f32_from_bits(shuffle(t, bits_of(value), lane));
}

TW_FN u64 shuffle(Thread t, u64 value, u32 lane) {
  const u32 low = shuffle(t, u32(value), lane);
  return u64(shuffle(t, u32(value >> 32), lane)) << 32 | low;
}

TW_FN i64 shuffle(Thread t, i64 value, u32 lane) { return i64(shuffle(t, u64(value), lane)); }

#if TW_HAS_F64
TW_FN f64 shuffle(Thread t, f64 value, u32 lane) {
  return f64_from_bits(shuffle(t, bits_of(value), lane));
}
#endif

/// The sum over the warp, in every lane.
template <class T>
TW_FN T warp_sum(Thread t, T value) {
  TW_UNROLL
  for (u32 step = warp_size / 2; step > 0; step /= 2) value += shuffle(t, value, t.lane ^ step);
  return value;
}

template <class T>
TW_FN T warp_max(Thread t, T value) {
  TW_UNROLL
  for (u32 step = warp_size / 2; step > 0; step /= 2) {
    value = max_of(value, shuffle(t, value, t.lane ^ step));
  }
  return value;
}

/// The sum over this lane and those below it.
template <class T>
TW_FN T warp_running_sum(Thread t, T value) {
  TW_UNROLL
  for (u32 step = 1; step < warp_size; step *= 2) {
    const T below = shuffle(t, value, (t.lane - step) % warp_size);
    if (t.lane >= step) value += below;
  }
  return value;
}

template <class T>
struct GroupSums {
  T before;  // over the threads below this one
  T total;
};

/// Integer sums over a group of `Warps` warps. `scratch` holds one value for each warp, and is free
/// again on return. It contains barriers.
template <u32 Warps, class T>
TW_FN GroupSums<T> group_sums(Thread t, T value, TW_LOCAL T* scratch) {
  const T running = warp_running_sum(t, value);
  if (t.lane == warp_size - 1) scratch[t.warp] = running;
  barrier(t);
  GroupSums<T> sums = {T(running - value), T(0)};
  TW_UNROLL
  for (u32 warp = 0; warp < Warps; ++warp) {
    if (warp < t.warp) sums.before += scratch[warp];
    sums.total += scratch[warp];
  }
  barrier(t);
  return sums;
}

/// Adds to a 64-bit total held as a low and a high word. It is exact once all adds are done.
template <class Pointer>
TW_FN void add_with_carry(Pointer low_word, Pointer high_word, u64 value) {
  const u32 low = u32(value);
  const u32 before = atomic_add(low_word, low);
  const u32 high = u32(value >> 32) + (u32(before + low) < before ? 1U : 0U);
  if (high != 0) atomic_add(high_word, high);
}

/// Adds to an aligned 64-bit total in device memory, which later launches may read as an integer.
TW_FN void add_wide(Out<Atomic> pair, u64 value) {
#if TW_HAS_WIDE_ATOMICS
  atomic_add_wide(pair, value);
#else
  add_with_carry(pair, pair + 1, value);
#endif
}

}  // namespace tanglewood
