// The records that the learner's host code and kernels exchange.
#pragma once

#include "boost/constants.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { absent = 0xffffffffU };

enum : u32 { word_bits = 31 };

/// A row's gradient and hessian in fixed point, one word of each, or their levels.
struct alignas(8) GradientPair {
  i32 gradient;
  i32 hessian;
};

/// The fixed-point sums of one bin. In a feature's most frequent bin, `hessian` holds the bits of a
/// `Real`: the node's total minus the other bins, rounded.
struct alignas(16) HistogramBin {
  i64 gradient;
  i64 hessian;
};

/// The split parameters in fixed-point units, for `screen.kernel.h`.
struct ScreenParams {
  Real units_per_hessian;
  f32 l2;
  f32 min_gain_to_split;
  f32 min_sum_hessian;
  f32 min_hessian_error;
  u32 applies;
  u32 unused;
};

/// How one tree's gradients and hessians are held in fixed point. A unit is the value of a 1.
struct TreeScale {
  Real gradient_unit;
  Real hessian_unit;
  ScreenParams screen_params;
  i32 constant_hessian;  // or 0 if the rows differ
  u32 has_high_words;
  u32 hessian_step;  // the units in a level, or 0 without `use_quantized_grad`
  u32 unused;
};

/// The sums over a set of rows. Gradients add exactly. Hessians round as LightGBM's do, and the
/// count is LightGBM's estimate from the hessians, unless counts are exact.
struct NodeStats {
  i64 gradient;
  Real hessian;
  i32 count;
  u32 unused;
};

/// The range that monotone constraints leave to an output.
struct Bounds {
  Real lowest;
  Real highest;
};

struct ChildBounds {
  Bounds left;
  Bounds right;
};

/// A used feature. Kernels index these, not the columns of the user's table.
struct Feature {
  Real weight;  // multiplies its gains
  u32 bin_offset;
  u32 bins;
  u32 most_freq_bin;
  u32 zero_bin;
  u32 missing;
  i32 monotone;
  u32 categorical;  // its index among the categorical features, or `absent`
  u32 first_key;    // the bins of the categorical features before it
};

/// A split, as a test of a row's bin.
struct BinPredicate {
  u32 column;  // or `absent`, for a sparse feature
  u32 first;   // the code of bin 0 in that column, or else its global bin
  u32 bins;
  u32 most_freq_bin;
  u32 threshold;
  u32 missing_bin;  // or `absent`
  u32 default_left;
  u32 left_bitset;  // the offset of its bitset of left bins, or `absent`
};

/// What split finding needs to know of a node.
struct NodeState {
  i64 gradient;
  Real hessian;
  Real output;
  Bounds bounds;
  Real monotone_weight;  // multiplies the gains of monotone features
  u64 key;               // seeds the thresholds of `extra_trees`
  u64 threshold_bounds;  // the offset of its ChildBounds by global bin, or ~0 to use `bounds`
};

enum JobKind : u32 {
  job_root,             // build the left node's histogram, and search it
  job_expand,           // partition, build the smaller child, subtract, and search both
  job_partition_only,   // partition the parent, whose children will stay leaves
  job_search_again,     // search the left node again, under new bounds
  job_search_children,  // search both children of an expanded parent again, on other features
};

/// The work of a wave on one tree node.
struct alignas(16) Job {
  NodeState nodes[2];
  BinPredicate predicate;
  u64 from;  // the offset of the parent's rows in the row index
  u64 to;    // the offset of its children's
  u32 rows;
  u32 kind;
  u32 parent_histogram;  // becomes that of the larger child
  u32 built_histogram;   // built from rows, not by subtraction
  u32 feature_masks[2];  // offsets of the bitsets for the smaller and the larger child
  u32 first_block;       // among its tree's blocks of rows to partition
  u32 tree_features;     // of a root: the offset of their bitset, or `absent` for all
  u32 node;
  u32 unused[3];
};

enum : u32 { max_wave_jobs = 256, block_rows = 2048 };

/// The work of a wave on one tree. Only the device knows it when the wave is queued.
struct alignas(16) WaveSize {
  u32 jobs;
  u32 searches;  // how many of them do more than partition
  u32 blocks;
  u32 unused;
};

/// How a launch serves the trees that share a wave. Group g works for tree `g % trees`, and takes
/// every `groups`th of its tasks, from `g / trees`. A tree's jobs start at `tree * max_jobs`.
struct Grid {
  u32 trees;
  u32 max_jobs;
  u32 groups;  // for each tree
  u32 unused;
};

/// The true number of rows in each child of a job.
struct alignas(8) ChildCounts {
  u32 rows[2];
};

TW_FN bool partitions(u32 job_kind) {
  return job_kind == job_expand || job_kind == job_partition_only;
}

TW_FN u32 blocks_of(u32 job_kind, u32 rows) {
  return partitions(job_kind) ? divide_up(rows, u32(block_rows)) : 0U;
}

TW_FN bool searches_both(u32 job_kind) {
  return job_kind == job_expand || job_kind == job_search_children;
}

/// Which child's histogram is built from its rows: 0 for the left.
TW_FN u32 built_side(u32 job_kind, ChildCounts counts) {
  return searches_both(job_kind) && counts.rows[0] >= counts.rows[1] ? 1U : 0U;
}

/// Whether a node has enough rows for two leaves.
TW_FN bool may_split(u32 rows, u32 min_data_in_leaf) { return rows / 2 >= min_data_in_leaf; }

TW_FN bool builds_histogram(u32 job_kind, ChildCounts counts, u32 min_data_in_leaf) {
  return (job_kind == job_root || job_kind == job_expand) &&
         may_split(max_of(counts.rows[0], counts.rows[1]), min_data_in_leaf);
}

enum SplitKind : u32 {
  split_none,
  split_default_right,  // bins up to `threshold` go left
  split_default_left,
  split_one_hot,            // bin `threshold` goes left
  split_lowest_categories,  // the `threshold` categories of lowest mean gradient go left
  split_highest_categories,
};

/// The best split of a node on one feature, or on all.
struct SplitCandidate {
  Real gain;
  NodeStats left;
  u32 threshold;
  u32 kind;
};

/// The result of split finding for a node.
struct BestSplit {
  SplitCandidate candidate;
  u32 feature;
  u32 rows;
  u32 worker_rows;  // those of this worker
  u32 unused;
};

}  // namespace boost
}  // namespace tanglewood
