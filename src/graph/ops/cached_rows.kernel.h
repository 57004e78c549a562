// Gathers rows of a table that lies across the link, unless a cache on the device has them.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace graph {

/// A thread copies `Words` words. The link moves aligned lines, so each row gets threads for all
/// the lines that it may touch, and they start at the first of those.
template <u32 Words>
struct GatherCachedRows {
  TW_KERNEL(256)
  using Unit = Pack<u32, Words>;
  static_assert(sizeof(Unit) == 4 * u64(Words), "a buffer's type must be instantiated");
  enum : u32 { line = 32 / Words };  // in units
  struct Params {
    u64 count;
    u32 width;    // in units
    u32 threads;  // for each row
    u32 lead;     // the units in the table's first line that come before it
    u32 unused;
  };
  /// `slots` holds each row's place in the cache plus one, or 0.
  static TW_FN void item(u64 i, Params p, In<u32> ids, In<Unit> table, In<u32> slots,
                         In<Unit> cache, Out<Atomic> uses, Out<Unit> out) {
    const u64 row = i / p.threads;
    const u32 id = ids[row];
    const u64 first = u64(id) * p.width;
    const u32 column = u32(i - row * p.threads) - u32((p.lead + first) % line);
    if (column >= p.width) return;
    if (column == 0) atomic_add(uses + id, 1);
    const u32 slot = slots[id];
    In<Unit> from = slot == 0 ? table + first : cache + u64(slot - 1) * p.width;
    out[row * p.width + column] = from[column];
  }
};

}  // namespace graph
}  // namespace tanglewood
