// From rows to their leaves, and from leaves to scores.
#pragma once

#include "boost/learner/partition/routing.kernel.h"

namespace tanglewood {
namespace boost {

/// Rows that lie together in the order, and share a leaf. Plots cover the bag in rising order.
struct Plot {
  u32 begin;
  u32 parity;  // which half of the order
  u32 leaf;
};

/// A split of a finished tree. A negative child `c` is leaf `~c`.
struct Branch {
  Rule rule;
  i32 children[2];
};

TW_FN u32 plot_at(u32 position, In<Plot> plots, u32 count) {
  u32 first = 0;
  while (count > 1) {
    const u32 skip = count / 2;
    if (plots[first + skip].begin <= position) first += skip;
    count -= skip;
  }
  return first;
}

TW_FN u32 leaf_of_row(u32 row, u32 table_rows, In<Branch> branches, In<u32> words, In<u8> codes,
                      In<u64> entry_offsets, In<u32> entries) {
  i32 at = 0;
  while (at >= 0) {
    const Rule rule = branches[at].rule;
    const u32 bin = bin_of_row(rule, row, table_rows, codes, entry_offsets, entries);
    at = branches[at].children[goes_left(rule, bin, words) ? 0 : 1];
  }
  return u32(~at);
}

struct LabelPlots {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 half_order;
    u32 plots;
    u32 unused;
  };
  static TW_FN void item(u64 i, Params p, In<Plot> plots, In<u32> order, Out<u32> leaves) {
    const Plot plot = plots[plot_at(u32(i), plots, p.plots)];
    leaves[order[plot.parity * p.half_order + i]] = plot.leaf;
  }
};

/// Labels the listed rows, or all of them, by sending each down a tree that has a split.
struct LabelRows {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 2048 };
  struct Params {
    u64 count;
    u32 table_rows;
    u32 listed;
  };
  static TW_FN void item(u64 i, Params p, In<u32> rows, In<Branch> branches, In<u32> words,
                         In<u8> codes, In<u64> entry_offsets, In<u32> entries, Out<u32> leaves) {
    const u32 row = p.listed != 0 ? rows[i] : u32(i);
    leaves[row] = leaf_of_row(row, p.table_rows, branches, words, codes, entry_offsets, entries);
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
