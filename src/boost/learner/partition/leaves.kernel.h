// From rows to their leaves, and from leaves to scores.
#pragma once

#include "boost/learner/partition/routing.kernel.h"

namespace tanglewood {
namespace boost {

/// A split of a finished tree. A negative child `c` is leaf `~c`.
struct BinnedSplit {
  BinPredicate predicate;
  i32 children[2];
};

TW_FN u32 leaf_of_row(u32 row, u32 table_rows, In<BinnedSplit> splits, In<u32> bitsets,
                      In<u8> codes, In<u64> entry_offsets, In<u32> entries) {
  i32 at = 0;
  while (at >= 0) {
    const BinPredicate predicate = splits[at].predicate;
    const u32 bin = bin_of_row(predicate, row, table_rows, codes, entry_offsets, entries);
    at = splits[at].children[goes_left(predicate, bin, bitsets) ? 0 : 1];
  }
  return u32(~at);
}

/// Finds the leaves of the listed rows, or of all, by traversing a tree with at least one split.
struct AssignRowLeaves {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 2048 };
  struct Params {
    u64 count;
    u32 table_rows;
    u32 listed;
  };
  static TW_FN void item(u64 i, Params p, In<u32> rows, In<BinnedSplit> splits, In<u32> bitsets,
                         In<u8> codes, In<u64> entry_offsets, In<u32> entries, Out<u32> leaves) {
    const u32 row = p.listed != 0 ? rows[i] : u32(i);
    leaves[row] = leaf_of_row(row, p.table_rows, splits, bitsets, codes, entry_offsets, entries);
  }
};

struct AddLeafValues {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    Real factor;
    Real least;  // a product of no greater size counts as 0
  };
  static TW_FN void item(u64 row, Params p, In<u32> leaves, In<Real> values, Out<Real> scores) {
    const Real value = values[leaves[row]] * p.factor;
    scores[row] = scores[row] + either(absolute(value) <= p.least, real(0), value);
  }
};

}  // namespace boost
}  // namespace tanglewood
