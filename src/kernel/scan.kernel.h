// Prefix sums. Each group owns one chunk of the input: ScanTotals adds it up, and ScanChunks
// starts from the totals of the chunks before its own.
#pragma once

#include "kernel/warp.kernel.h"

namespace tanglewood {

struct ScanShape {
  u64 count;
  u64 chunk;
};

TW_FN u32 saturated(u64 sum) { return u32(min_of(sum, u64{0xffffffff})); }

struct ScanTotals {
  TW_KERNEL(256)
  using Params = ScanShape;
  struct Shared {
    u64 warps[group_size / warp_size];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> values, Out<u64> totals) {
    const u64 end = min_of(p.count, (t.group + 1) * p.chunk);
    u64 sum = 0;
    for (u64 i = t.group * p.chunk + t.index; i < end; i += group_size) sum += values[i];
    const u64 total = group_sums<group_size / warp_size>(t, sum, s.warps).total;
    if (t.index == 0) totals[t.group] = total;
  }
};

struct ScanChunks {
  TW_KERNEL(256)
  enum : u32 { per_thread = 8, tile = per_thread * group_size, warps = group_size / warp_size };
  using Params = ScanShape;
  struct Shared {
    u64 sums[warps];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> values, In<u64> totals,
                        Out<u32> sums) {
    u64 carried = 0;
    if (t.group > 0) {
      for (u32 group = t.index; group < t.group; group += group_size) carried += totals[group];
      carried = group_sums<warps>(t, carried, s.sums).total;
    } else if (t.index == 0) {
      sums[0] = 0;
    }
    const u64 end = min_of(p.count, (t.group + 1) * p.chunk);
    for (u64 start = t.group * p.chunk; start < end; start += tile) {
      const u64 first = start + u64(t.index) * per_thread;
      u32 mine[per_thread];
      u64 sum = 0;
      TW_UNROLL
      for (u32 i = 0; i < per_thread; ++i) {
        mine[i] = first + i < end ? values[first + i] : 0U;
        sum += mine[i];
      }
      const GroupSums<u64> group = group_sums<warps>(t, sum, s.sums);
      sum = carried + group.before;
      TW_UNROLL
      for (u32 i = 0; i < per_thread; ++i) {
        sum += mine[i];
        if (first + i < end) sums[first + i + 1] = saturated(sum);
      }
      carried += group.total;
    }
  }
};

}  // namespace tanglewood
