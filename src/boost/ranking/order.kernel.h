// Sorts rows by descending score. Ties go to the lower row.
#pragma once

#include "boost/sum/fixed.kernel.h"

namespace tanglewood {
namespace boost {

/// Half of each score's key, for a sort of 32 bits. The high half is taken in the order that the
/// low half gave.
struct HalfKeys {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 high;
  };
  static TW_FN void item(u64 i, Params p, In<Real> scores, In<u32> order, Out<u32> keys) {
    keys[i] = ~u32(p.high != 0 ? key_of(scores[order[i]]) >> 32 : key_of(scores[i]));
  }
};

struct QueriesInOrder {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u32> queries, In<u32> order, Out<u32> keys) {
    keys[i] = queries[order[i]];
  }
};

/// Each row counts those of its query that come before it.
struct RankByCounting {
  TW_KERNEL(128)
  struct Params {
    u64 count;
    u64 queries;
  };
  static TW_FN void item(u64 row, Params /*p*/, In<Real> scores, In<u32> offsets, In<u32> queries,
                         Out<u32> order) {
    const u32 end = offsets[queries[row] + 1];
    const u64 own = key_of(scores[row]);
    u32 position = offsets[queries[row]];
    for (u32 other = position; other < end; ++other) {
      const u64 key = key_of(scores[other]);
      position += key > own || (key == own && other < row) ? 1 : 0;
    }
    order[position] = u32(row);
  }
};

}  // namespace boost
}  // namespace tanglewood
