#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace boost {

/// An item is one chosen row of one column.
struct GatherCodes {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 rows;
    u32 whole_rows;
  };
  static TW_FN void item(u64 i, Params p, In<u8> whole, In<u32> rows, Out<u8> codes) {
    codes[i] = whole[i / p.rows * p.whole_rows + rows[i % p.rows]];
  }
};

/// An item is one chosen row.
struct GatherEntries {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params /*p*/, In<u64> whole_offsets, In<u32> whole, In<u32> rows,
                         In<u64> offsets, Out<u32> entries) {
    u64 from = whole_offsets[rows[i]];
    for (u64 to = offsets[i]; to < offsets[i + 1]; ++to) entries[to] = whole[from++];
  }
};

}  // namespace boost
}  // namespace tanglewood
