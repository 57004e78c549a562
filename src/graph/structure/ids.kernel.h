#pragma once

#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace graph {

enum : u32 { max_count = 0x7FFFFFFFU, no_id = 0xFFFFFFFFU };

/// The first position in `[low, high)` whose key is at least `key`, or `high`.
TW_FN u32 lower_bound(In<u32> keys, u32 low, u32 high, u32 key) {
  while (low < high) {
    const u32 middle = low + (high - low) / 2;
    if (keys[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// Narrows ids to u32, and finds their range and whether they are sorted. Each warp owns one run.
struct ImportIds {
  TW_KERNEL(256)
  enum : u32 { run_length = 16 * warp_size, ids_per_group = run_length * (group_size / warp_size) };
  enum : u32 { max_id, inverted_min, unsorted, num_stats };
  struct Params {
    u64 count;
    u32 wide;
  };
  using Shared = NoShared;

  /// A negative or too large id reads as `max_count` or more.
  static TW_FN u32 id_at(u64 i, Params p, In<u32> words) {
    if (p.wide == 0) return words[i];
    return words[2 * i + 1] == 0 ? words[2 * i] : u32(no_id);
  }

  static TW_FN void update_max(Out<Atomic> stat, u32 value) {
    if (value > atomic_load(stat)) atomic_max(stat, value);
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& /*s*/, In<u32> words, Out<u32> ids,
                        Out<Atomic> stats) {
    const u64 first = u64(t.group) * ids_per_group + u64(t.warp) * run_length;
    if (first >= p.count) return;
    u32 seen[num_stats] = {0, 0, 0};
    for (u64 i = first + t.lane; i < min_of(p.count, first + run_length); i += warp_size) {
      const u32 id = id_at(i, p, words);
      ids[i] = id;
      seen[max_id] = max_of(seen[max_id], id);
      seen[inverted_min] = max_of(seen[inverted_min], ~id);
      if (i > 0 && id_at(i - 1, p, words) > id) seen[unsorted] = 1;
    }
    TW_UNROLL
    for (u32 stat = 0; stat < num_stats; ++stat) {
      const u32 value = warp_max(t, seen[stat]);
      if (t.lane == 0) update_max(stats + stat, value);
    }
  }
};

struct WidenIds {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<i32> ids, Out<i64> wide) { wide[i] = ids[i]; }
};

struct GatherIds {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> table, In<u32> indices, Out<u32> out) {
    out[i] = table[indices[i]];
  }
};

struct Iota {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, Out<u32> out) { out[i] = u32(i); }
};

/// Item i counts the sorted keys that lie below `first + i`.
struct SearchSorted {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 keys;
    u32 first;
  };
  static TW_FN void item(u64 i, Params p, In<u32> keys, Out<u32> out) {
    out[i] = lower_bound(keys, 0, p.keys, p.first + u32(i));
  }
};

struct RowLengths {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> offsets, Out<u32> out) {
    out[i] = offsets[i + 1] - offsets[i];
  }
};

}  // namespace graph
}  // namespace tanglewood
