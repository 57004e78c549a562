// The rows that have paid each feature's lazy cost. `paid` is [row][word], a bit for each feature.
#pragma once

#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

/// An item is a row of the node that is being split.
struct MarkPaidRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 first;  // in the row index
    u32 words;
    u32 feature;
  };
  static TW_FN void item(u64 i, Params p, In<u32> row_index, Out<u32> paid) {
    paid[u64(row_index[p.first + i]) * p.words + p.feature / 32] |= 1U << p.feature % 32;
  }
};

/// An item is one word of a run of a node's rows. It counts all 32 features at once: `planes[k]`
/// holds bit k of each one's count.
struct CountPaidRows {
  TW_KERNEL(64)
  enum : u32 { cpu_grain = 64, count_bits = 7, run_rows = (1U << count_bits) - 1 };
  struct Params {
    u64 count;
    u64 first;  // in the row index
    u32 rows;
    u32 words;
  };
  static TW_FN void item(u64 i, Params p, In<u32> row_index, In<u32> paid, Out<Atomic> counts) {
    const u32 word = u32(i % p.words);
    const u32 begin = u32(i / p.words) * run_rows;
    const u32 end = min_of(begin + u32(run_rows), p.rows);
    u32 planes[count_bits];
    for (u32 k = 0; k < count_bits; ++k) planes[k] = 0;
    for (u32 at = begin; at < end; ++at) {
      u32 carry = paid[u64(row_index[p.first + at]) * p.words + word];
      TW_UNROLL
      for (u32 k = 0; k < count_bits; ++k) {
        const u32 before = planes[k];
        planes[k] = before ^ carry;
        carry &= before;
      }
    }
    for (u32 bit = 0; bit < 32; ++bit) {
      u32 rows = 0;
      for (u32 k = 0; k < count_bits; ++k) rows |= (planes[k] >> bit & 1U) << k;
      if (rows != 0) add_wide(counts + 2 * (32 * u64(word) + bit), u64(rows));
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
