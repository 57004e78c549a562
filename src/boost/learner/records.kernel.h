// What the host and the kernels of the learner tell each other.
#pragma once

#include "boost/constants.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { absent = 0xffffffffU };

/// A row's gradient and hessian, in whole units.
struct alignas(8) Pair {
  i32 gradient;
  i32 hessian;
};

/// A histogram's sums for one bin, in whole units. In a feature's usual bin, `hessian` holds the
/// bits of a `Real`: the rounded remainder of the node's total.
struct alignas(16) Bin {
  i64 gradient;
  i64 hessian;
};

/// What a whole unit is worth in one tree.
struct Units {
  Real gradient;
  Real hessian;
};

/// The sums of some rows. Gradients add exactly. Hessians round as LightGBM's do, and the count is
/// the one that it guesses from them, unless counts are exact.
struct Sums {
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

/// A usable feature. Kernels number these, not the columns of the user's table.
struct Feature {
  Real weight;  // multiplies its gains
  u32 first_slot;
  u32 bins;
  u32 usual_bin;
  u32 zero_bin;
  u32 missing;
  i32 monotone;
  u32 categorical;  // its number among the categorical features, or `absent`
  u32 first_key;    // the bins of the categorical features before it
};

/// A split, as a test of a row's bin.
struct Rule {
  u32 column;  // or `absent`, for a feature among the entries
  u32 first;   // the code of bin 0 in that column, or else its slot
  u32 bins;
  u32 usual_bin;
  u32 threshold;
  u32 missing_bin;  // or `absent`
  u32 missing_left;
  u32 left_set;  // where a bit for each bin starts among the words, or `absent`
};

/// A node that is to be searched.
struct Node {
  i64 gradient;
  Real hessian;
  Real output;
  Bounds bounds;
  Real monotone_weight;  // multiplies the gains of monotone features
  u64 key;               // seeds the thresholds of `extra_trees`
  u64 slot_bounds;       // where its ChildBounds for each slot start, or ~0 to use `bounds`
};

enum Work : u32 {
  work_root,     // sum and search the left node
  work_expand,   // partition the parent, sum the smaller child, subtract, and search both
  work_finish,   // partition the parent, whose children will stay leaves
  work_revisit,  // search the left node again, under new bounds
};

/// One job of a wave.
struct Job {
  Node nodes[2];
  Rule rule;
  u64 from;  // where the parent's rows lie in the order
  u64 to;    // where its children's go
  u32 rows;
  u32 work;
  u32 inherited;    // the parent's histogram, which becomes that of the larger child
  u32 fresh;        // the histogram that is summed
  u32 masks[2];     // where the features allowed to the smaller and the larger child start
  u32 first_block;  // among the groups that partition
  u32 first_part;   // among the groups that sum
};

/// The true number of rows in each child of a job.
struct alignas(8) Tally {
  u32 rows[2];
};

/// Which child's histogram is summed: 0 for the left.
TW_FN u32 summed_side(u32 work, Tally tally) {
  return work == work_expand && tally.rows[0] >= tally.rows[1] ? 1U : 0U;
}

/// Whether a node has the rows for two leaves.
TW_FN bool may_split(u32 rows, u32 least_in_leaf) { return rows / 2 >= least_in_leaf; }

TW_FN bool is_summed(u32 work, Tally tally, u32 least_in_leaf) {
  return (work == work_root || work == work_expand) &&
         may_split(max_of(tally.rows[0], tally.rows[1]), least_in_leaf);
}

enum Cut : u32 {
  cut_none,
  cut_missing_right,  // bins up to `threshold` go left
  cut_missing_left,
  cut_one_category,  // bin `threshold` goes left
  cut_lowest,        // the `threshold` categories of the lowest mean gradient go left
  cut_highest,
};

/// The best split of a node on one feature, or on all.
struct Candidate {
  Real gain;
  Sums left;
  u32 threshold;
  u32 cut;
};

/// What the host learns of a node.
struct Outcome {
  Candidate best;
  u32 feature;
  u32 rows;
  u32 own_rows;  // those of this worker
  u32 unused;
};

/// The last of `count` jobs whose first group is not above this one. All lanes must call it.
template <bool Parts>
TW_FN u32 job_of_group(Thread t, u32 group, In<Job> jobs, u32 count) {
  u32 begun = 0;
  for (u32 base = 0; base < count; base += warp_size) {
    const u32 job = base + t.lane;
    const bool has_begun =
        job < count && (Parts ? jobs[job].first_part : jobs[job].first_block) <= group;
    begun += count_ones(ballot(t, has_begun));
  }
  return begun - 1;
}

}  // namespace boost
}  // namespace tanglewood
