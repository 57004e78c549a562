// From the nodes of finished trees to their splits, and to the leaves of their rows.
#pragma once

#include "boost/learner/grow/node.kernel.h"

namespace tanglewood {
namespace boost {

/// What the host needs to know of a split. A negative child `c` is leaf `~c`.
struct alignas(16) GrownSplit {
  Real gain;
  Real value;
  Real child_values[2];
  Real child_hessians[2];
  u32 child_rows[2];
  i32 children[2];
  u32 feature;
  u32 threshold;
  u32 kind;
  u32 rows;
};

TW_FN Real value_of(In<Node> node) {
  return either(is_nan(node->value), real(0), Real(node->value));
}

/// An item is a node. Splits and their left bins are interleaved as nodes are, so that the host can
/// read the first few of every tree at once. Leaf values are [tree][leaf].
struct ListSplits {
  TW_KERNEL(64)
  struct Params {
    u64 count;
    u32 trees;
    u32 max_leaves;
    u32 max_left_categories;
    u32 unused;
  };

  static TW_FN void item(u64 i, Params p, In<TreeProgress> progress, In<Node> nodes,
                         In<u32> node_bins, Out<TreeProgress> progress_copy, Out<GrownSplit> splits,
                         Out<u32> left_bins, Out<Real> leaf_values) {
    const u32 tree = u32(i) % p.trees;
    if (i == tree) progress_copy[tree] = progress[tree];
    if (progress[tree].status != tree_finished || u32(i) / p.trees >= progress[tree].nodes) return;
    const In<Node> node = nodes + i;
    if (node->split == absent) return;
    const BestSplit best = node->best_split;
    const u64 place = u64(node->split) * p.trees + tree;
    const Out<GrownSplit> split = splits + place;
    split->gain = best.candidate.gain;
    split->value = value_of(node);
    split->feature = best.feature;
    split->threshold = best.candidate.threshold;
    split->kind = best.candidate.kind;
    split->rows = best.rows;
    for (u32 side = 0; side < 2; ++side) {
      const u32 index = node->children + side * p.trees;
      const In<Node> child = nodes + index;
      const u32 leaf = leaf_number(nodes, index);
      split->child_values[side] = value_of(child);
      split->child_hessians[side] = child->state.hessian;
      split->child_rows[side] = child->best_split.rows;
      split->children[side] = child->split != absent ? i32(child->split) : ~i32(leaf);
      if (child->split == absent) leaf_values[u64(tree) * p.max_leaves + leaf] = value_of(child);
    }
    for (u32 k = 0; best.candidate.kind >= split_lowest_categories && k < best.candidate.threshold;
         ++k) {
      left_bins[place * p.max_left_categories + k] = node_bins[i * p.max_left_categories + k];
    }
  }
};

/// A range of a tree's rows in the row index, which share a leaf.
struct LeafSegment {
  u32 leaf;
  u32 depth;
  u32 end;
};

/// The rows of a leaf that was expanded but never split lie in its descendants' ranges.
TW_FN LeafSegment segment_at(u32 position, u32 tree, u32 trees, In<Node> nodes) {
  LeafSegment segment = {0, 0, absent};
  for (In<Node> node = nodes + tree; node->children != absent; ++segment.depth) {
    const bool right = position >= node->middle;
    if (!right) segment.end = node->middle;
    if (right && node->split != absent) segment.leaf = node->split + 1;
    node = nodes + node->children + (right ? trees : 0U);
  }
  return segment;
}

/// Writes the leaf of each row in the bag. A tree's leaves take the place of its gradient pairs.
struct AssignBagLeaves {
  TW_KERNEL(256)
  struct Params {
    u64 count;  // trees times rows
    u64 half_size;
    u32 trees;
    u32 rows;
  };

  static TW_FN void item(u64 i, Params p, In<TreeProgress> progress, In<Node> nodes,
                         In<u32> row_index, Out<u32> leaves) {
    const u32 tree = u32(i) / p.rows;
    const u32 position = u32(i) - tree * p.rows;
    if (progress[tree].status != tree_finished || position >= progress[tree].bagged) return;
    const LeafSegment segment = segment_at(position, tree, p.trees, nodes);
    leaves[2 * u64(tree) * p.rows + row_index[segment.depth % 2 * p.half_size + i]] = segment.leaf;
  }
};

}  // namespace boost
}  // namespace tanglewood
