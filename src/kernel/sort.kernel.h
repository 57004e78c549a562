// One pass of a stable radix sort. Each group owns a tile of the keys: CountDigits counts its
// digits, a prefix sum turns the counts into offsets, and ScatterByDigit moves the tile there.
#pragma once

#include "kernel/warp.kernel.h"

namespace tanglewood {

enum : u32 { sort_digits = 256, sort_keys_per_thread = 16 };

struct SortPass {
  u32 count;
  u32 tile;  // on a GPU, sort_keys_per_thread for each thread of a group
  u32 tiles;
  u32 shift;
  u32 digits;      // a power of two; on a GPU, at most sort_digits
  u32 has_values;  // or else each key's value is its position
};

TW_FN u32 digit_of(u32 key, SortPass p) { return (key >> p.shift) & (p.digits - 1); }

struct CountDigits {
  TW_KERNEL(256)
  using Params = SortPass;
  struct Shared {
    Atomic counts[sort_digits];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> keys, Out<u32> counts) {
    atomic_store(s.counts + t.index, 0);
    barrier(t);
    const u32 end = min_of(p.count, (t.group + 1) * p.tile);
    for (u32 i = t.group * p.tile + t.index; i < end; i += group_size) {
      atomic_add(s.counts + digit_of(keys[i], p), 1);
    }
    barrier(t);
    if (t.index < p.digits) counts[t.index * p.tiles + t.group] = atomic_load(s.counts + t.index);
  }
};

/// The tile is sorted in local memory first, so that neighbouring lanes write neighbours.
struct ScatterByDigit {
  TW_KERNEL(256)
  enum : u32 { warps = group_size / warp_size, resident_groups = 3 };
  using Params = SortPass;
  struct Shared {
    u32 offsets[warps][sort_digits];  // within the tile
    u32 shifts[sort_digits];          // from there to the result
    u32 staged[sort_keys_per_thread * group_size];
    u32 sums[warps];
  };

  /// The lanes that are `present` and hold the same digit as this one.
  static TW_FN u32 lanes_with(Thread t, u32 digit, u32 digits, bool present) {
    u32 lanes = ballot(t, present);
    for (u32 bit = 1; bit < digits; bit *= 2) {
      const u32 set = ballot(t, (digit & bit) != 0);
      lanes &= (digit & bit) != 0 ? set : ~set;
    }
    return lanes;
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> keys, In<u32> values,
                        In<u32> offsets, Out<u32> sorted_keys, Out<u32> sorted_values) {
    for (u32 warp = 0; warp < warps; ++warp) s.offsets[warp][t.index] = 0;
    barrier(t);

    // A warp ranks its own run of keys, 32 at a time, among those with the same digit.
    const u32 first = t.group * p.tile + t.warp * warp_size * sort_keys_per_thread;
    u32 key[sort_keys_per_thread];
    u32 rank[sort_keys_per_thread];
    TW_UNROLL
    for (u32 step = 0; step < sort_keys_per_thread; ++step) {
      const u32 i = first + step * warp_size + t.lane;
      key[step] = i < p.count ? keys[i] : 0U;
      rank[step] = 0;
    }
    TW_UNROLL
    for (u32 step = 0; step < sort_keys_per_thread; ++step) {
      if (first + step * warp_size >= p.count) continue;
      const bool present = first + step * warp_size + t.lane < p.count;
      const u32 digit = digit_of(key[step], p);
      const u32 lanes = lanes_with(t, digit, p.digits, present);
      const u32 below = count_ones(lanes & ((1U << t.lane) - 1));
      rank[step] = s.offsets[t.warp][digit] + below;
      warp_barrier(t);
      if (present && below == 0) s.offsets[t.warp][digit] += count_ones(lanes);
      warp_barrier(t);
    }
    barrier(t);

    u32 total = 0;
    for (u32 warp = 0; warp < warps; ++warp) total += s.offsets[warp][t.index];
    u32 offset = group_sums<warps>(t, total, s.sums).before;
    if (t.index < p.digits) s.shifts[t.index] = offsets[t.index * p.tiles + t.group] - offset;
    for (u32 warp = 0; warp < warps; ++warp) {
      const u32 count = s.offsets[warp][t.index];
      s.offsets[warp][t.index] = offset;
      offset += count;
    }
    barrier(t);

    u32 value[sort_keys_per_thread];
    TW_UNROLL
    for (u32 step = 0; step < sort_keys_per_thread; ++step) {
      const u32 i = first + step * warp_size + t.lane;
      value[step] = p.has_values != 0 && i < p.count ? values[i] : i;
      rank[step] += s.offsets[t.warp][digit_of(key[step], p)];
      if (i < p.count) s.staged[rank[step]] = key[step];
    }
    barrier(t);
    const u32 size = p.count - t.group * p.tile;
    u32 to[sort_keys_per_thread];
    TW_UNROLL
    for (u32 step = 0; step < sort_keys_per_thread; ++step) {
      const u32 at = step * group_size + t.index;
      to[step] = 0;
      if (at >= size) continue;
      to[step] = s.shifts[digit_of(s.staged[at], p)] + at;
      sorted_keys[to[step]] = s.staged[at];
    }
    barrier(t);
    TW_UNROLL
    for (u32 step = 0; step < sort_keys_per_thread; ++step) {
      if (first + step * warp_size + t.lane < p.count) s.staged[rank[step]] = value[step];
    }
    barrier(t);
    TW_UNROLL
    for (u32 step = 0; step < sort_keys_per_thread; ++step) {
      const u32 at = step * group_size + t.index;
      if (at < size) sorted_values[to[step]] = s.staged[at];
    }
  }
};

}  // namespace tanglewood
