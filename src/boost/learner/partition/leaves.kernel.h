// From rows to their leaves, and from leaves to scores.
#pragma once

#include "boost/learner/partition/routing.kernel.h"

namespace tanglewood {
namespace boost {

/// A range of the row index whose rows share a leaf. Segments cover the bag in ascending order.
struct LeafSegment {
  u32 begin;
  u32 parity;  // which half of the row index
  u32 leaf;
};

/// A split of a finished tree. A negative child `c` is leaf `~c`.
struct BinnedSplit {
  BinPredicate predicate;
  i32 children[2];
};

TW_FN u32 segment_at(u32 position, In<LeafSegment> segments, u32 count) {
  u32 first = 0;
  while (count > 1) {
    const u32 skip = count / 2;
    if (segments[first + skip].begin <= position) first += skip;
    count -= skip;
  }
  return first;
}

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

struct AssignSegmentLeaves {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 half_size;
    u32 segments;
    u32 unused;
  };
  static TW_FN void item(u64 i, Params p, In<LeafSegment> segments, In<u32> row_index,
                         Out<u32> leaves) {
    const LeafSegment segment = segments[segment_at(u32(i), segments, p.segments)];
    leaves[row_index[segment.parity * p.half_size + i]] = segment.leaf;
  }
};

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
  };
  static TW_FN void item(u64 row, Params, In<u32> leaves, In<Real> values, Out<Real> scores) {
    scores[row] = scores[row] + values[leaves[row]];
  }
};

}  // namespace boost
}  // namespace tanglewood
