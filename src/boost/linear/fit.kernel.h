// The normal equations of each leaf of a linear tree. Rows are sorted by leaf, and each leaf's are
// cut into blocks. A sum takes a block's rows in order, and then the blocks in order, so its bits
// depend on neither the device nor the threads.
//
// A leaf of k features has k + 1 unknowns, the constant last. Its sums are the rows of
// [X'HX | X'g], each from the diagonal on.
#pragma once

#include "boost/predict/traverse.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { linear_block_rows = 512 };

/// Where a leaf's part of each buffer begins. One more record has the ends.
struct LeafSystem {
  u64 first_partial;  // as [block][sum]
  u64 first_sum;
  u32 first_row;
  u32 first_feature;
};

TW_FN u64 sums_of_system(u32 unknowns) { return u64(unknowns) * (unknowns + 3) / 2; }

/// The leaf that has a partial sum, or else a whole one.
TW_FN u32 leaf_with(In<LeafSystem> systems, u32 leaves, u64 index, bool is_partial) {
  u32 low = 0;
  u32 high = leaves;
  while (high - low > 1) {
    const u32 middle = (low + high) / 2;
    if ((is_partial ? systems[middle].first_partial : systems[middle].first_sum) <= index) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

/// A row's key is its leaf, or `leaves` if it is out of the bag or has NaN in a feature of its
/// leaf. The values before that NaN are counted in `stray_values`, until they are enough for a fit.
struct KeyFittedRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    MatrixShape shape;
    u32 leaves;
    u32 has_bag;
    u32 has_nan;
    u32 unused;
  };
  static TW_FN void item(u64 i, Params p, In<u32> values, In<i64> offsets, In<u32> indices,
                         In<u32> bag, In<u32> bag_size, In<u32> leaves_of_rows,
                         In<u32> feature_starts, In<u32> features, Out<u32> keys,
                         Out<Atomic> stray_values) {
    const u32 row = p.has_bag != 0 ? bag[i] : u32(i);
    keys[row] = p.leaves;
    if (p.has_bag != 0 && i >= bag_size[0]) return;
    const u32 leaf = leaves_of_rows[row];
    const u32 first = feature_starts[leaf];
    const u32 count = p.has_nan != 0 ? feature_starts[leaf + 1] - first : 0;
    for (u32 k = 0; k < count; ++k) {
      if (!is_nan(value_at(p.shape, values, offsets, indices, row, features[first + k]))) continue;
      if (k > 0 && atomic_load(stray_values + leaf) <= count) atomic_add(stray_values + leaf, k);
      return;
    }
    keys[row] = leaf;
  }
};

/// An item finds how many of the sorted keys lie below it.
struct FindLeafStarts {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 rows;
  };
  static TW_FN void item(u64 leaf, Params p, In<u32> keys, Out<u32> starts) {
    u64 low = 0;
    u64 high = p.rows;
    while (low < high) {
      const u64 middle = (low + high) / 2;
      if (keys[middle] < leaf) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    starts[leaf] = u32(low);
  }
};

/// The block that a partial sum belongs to, and which of the block's sums it is.
struct LeafBlock {
  u64 sum;
  u32 first_row;
  u32 end_row;
  u32 first_feature;
  u32 features;
};

TW_FN LeafBlock block_with(In<LeafSystem> systems, u32 leaves, u64 partial) {
  const u32 leaf = leaf_with(systems, leaves, partial, true);
  const LeafSystem own = systems[leaf];
  const LeafSystem next = systems[leaf + 1];
  const u64 sums = next.first_sum - own.first_sum;
  const u64 index = partial - own.first_partial;
  const u32 first_row = own.first_row + u32(index / sums) * linear_block_rows;
  const LeafBlock block = {index % sums, first_row,
                           min_of<u32>(first_row + linear_block_rows, next.first_row),
                           own.first_feature, next.first_feature - own.first_feature};
  return block;
}

/// An item is one sum of one block, so neighbouring threads read the same rows.
struct SumLeafBlocks {
  TW_KERNEL(128)
  struct Params {
    u64 count;
    MatrixShape shape;
    u32 leaves;
    u32 unused;
  };
  static TW_FN void item(u64 partial, Params p, In<u32> values, In<i64> offsets, In<u32> indices,
                         In<LeafSystem> systems, In<u32> features, In<u32> rows, In<f32> gradients,
                         In<f32> hessians, Out<Real> partials) {
    const LeafBlock block = block_with(systems, p.leaves, partial);
    const u32 k = block.features;
    u32 i = 0;
    u64 rest = block.sum;
    for (; rest >= k + 2 - i; ++i) rest -= k + 2 - i;
    const u32 j = i + u32(rest);
    const u32 left = i < k ? features[block.first_feature + i] : 0;
    const u32 right = j < k ? features[block.first_feature + j] : 0;
    Real sum = real(0);
    for (u32 at = block.first_row; at < block.end_row; ++at) {
      const u32 row = rows[at];
      Real term = real(j > k ? gradients[row] : hessians[row]);
      if (i < k) term = term * value_at(p.shape, values, offsets, indices, row, left);
      if (j < k) term = term * value_at(p.shape, values, offsets, indices, row, right);
      sum = sum + term;
    }
    partials[partial] = sum;
  }
};

/// An item is one sum of one leaf.
struct MergeLeafBlocks {
  TW_KERNEL(128)
  enum : u32 { cpu_grain = 256 };
  struct Params {
    u64 count;
    u32 leaves;
    u32 unused;
  };
  static TW_FN void item(u64 i, Params p, In<LeafSystem> systems, In<Real> partials,
                         Out<Real> sums) {
    const u32 leaf = leaf_with(systems, p.leaves, i, false);
    const LeafSystem own = systems[leaf];
    const LeafSystem next = systems[leaf + 1];
    Real sum = real(0);
    for (u64 at = own.first_partial + (i - own.first_sum); at < next.first_partial;
         at += next.first_sum - own.first_sum) {
      sum = sum + partials[at];
    }
    sums[i] = sum;
  }
};

}  // namespace boost
}  // namespace tanglewood
