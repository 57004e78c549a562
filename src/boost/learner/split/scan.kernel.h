// The rules by which one feature of one node is searched, for GPU kernels and CPU loops alike. They
// are LightGBM's, down to the order in which hessians are added.
#pragma once

#include "boost/learner/split/gain.kernel.h"
#include "kernel/random.kernel.h"

namespace tanglewood {
namespace boost {

/// The rules in whole units, for `screen.kernel.h`.
struct Screening {
  Real units_per_hessian;
  f32 l2;
  f32 least_gain;
  f32 least_hessian;
  f32 least_doubt;
  u32 applies;
  u32 unused;
};

struct Searching {
  Regulariser regulariser;
  Screening screening;
  Real hessian_unit;
  Real least_gain;
  Real least_hessian;
  Real category_smoothing;
  Real category_l2;
  u32 jobs;
  u32 features;
  u32 slots;
  u32 least_in_leaf;
  u32 least_in_group;
  u32 one_hot_bins;
  u32 most_categories;  // on the left of a split
  u32 categoricals;
  u32 category_bins;
  u32 random_thresholds;
  u32 tree_features;  // where their set starts among the words, or `absent` for all
  u32 exact_counts;   // see `counts.kernel.h`
};

struct Scan {
  Feature feature;
  Bin usual;
  Sums whole;
  Real rows_per_hessian;
  Real floor;  // the score that a split must beat
  Real output;
  Bounds bounds;
  u64 slot_bounds;
  u64 random;
};

TW_FN bool is_searched(u32 work, Tally tally, u32 side, u32 least_in_leaf) {
  const bool exists = work == work_expand || (work != work_finish && side == 0);
  return exists && may_split(side == 0 ? tally.rows[0] : tally.rows[1], least_in_leaf);
}

TW_FN Scan start_scan(Searching p, Node node, u32 rows, Feature feature, u32 number, Bin usual) {
  const Sums whole = divided_sums(node.gradient, node.hessian, rows);
  const bool keeps_output =
      feature.categorical != absent && (p.regulariser.adjustments & adjust_smooth) != 0;
  const Real score = keeps_output ? score_at(p.regulariser, whole, node.output)
                                  : leaf_score(p.regulariser, whole, node.output);
  const u64 random = p.random_thresholds != 0 ? random_bits(node.key, number) : 0;
  return Scan{feature,
              usual,
              whole,
              real(rows) / whole.hessian,
              score + p.least_gain,
              node.output,
              node.bounds,
              node.slot_bounds,
              random};
}

TW_FN Real no_score() { return -real_infinity(); }
TW_FN Candidate no_candidate() {
  return Candidate{no_score(), Sums{0, real(0), 0, 0}, 0, cut_none};
}
TW_FN Sums no_rows() { return Sums{0, epsilon(), 0, 0}; }

TW_FN i32 guessed_count(Real hessian, Real rows_per_hessian) {
  const Real count = hessian * rows_per_hessian + real(0.5F);
  return absolute(count) < real(2147483648.0F) ? to_i32(count) : 0;
}

TW_FN i32 count_of_bin(Searching p, In<Bin> bins, u32 bin, Real hessian, Real rows_per_hessian) {
  if (p.exact_counts != 0) return i32(bins[u64(p.slots) + bin].hessian);
  return guessed_count(hessian, rows_per_hessian);
}

/// `stored` is `bins[bin]`, which a GPU loads ahead.
TW_FN Sums sums_of_bin(Searching p, const TW_THREAD Scan& scan, In<Bin> bins, u32 bin, Bin stored) {
  const bool usual = bin == scan.feature.usual_bin;
  const Real hessian =
      usual ? real_from_bits(u64(scan.usual.hessian)) : real(stored.hessian) * p.hessian_unit;
  return Sums{usual ? scan.usual.gradient : stored.gradient, hessian,
              count_of_bin(p, bins, bin, hessian, scan.rows_per_hessian), 0};
}

TW_FN Sums sums_of_bin(Searching p, const TW_THREAD Scan& scan, In<Bin> bins, u32 bin) {
  return sums_of_bin(p, scan, bins, bin, bins[bin]);
}

/// The larger child's usual bin, from its parent's and its sibling's.
TW_FN Bin usual_difference(Bin parent, Bin sibling) {
  const Real hessian = real_from_bits(u64(parent.hessian)) - real_from_bits(u64(sibling.hessian));
  return Bin{parent.gradient - sibling.gradient, i64(bits_of(hessian))};
}

TW_FN bool is_large_enough(Searching p, Sums sums) {
  return sums.count >= i32(p.least_in_leaf) && sums.hessian >= p.least_hessian;
}

/// Whether `extra_trees` rules out this one of a feature's first `choices` splits.
TW_FN bool is_passed_over(Searching p, const TW_THREAD Scan& scan, u32 choice, u32 choices) {
  return p.random_thresholds != 0 && choice != random_below(scan.random, choices);
}

// Numerical features. The downward pass adds bins to the right child, and leaves missing values on
// the left. Where there are missing values, an upward pass then does the opposite.

struct Pass {
  u32 upward;
  u32 steps;
  u32 skipped;  // the bin of zeros, when they are missing
};

TW_FN u32 pass_count(Feature feature) {
  return feature.missing != missing_none && feature.bins > 2 ? 2 : 1;
}

TW_FN Pass start_pass(Feature feature, u32 upward) {
  const u32 missing = pass_count(feature) == 2 ? feature.missing : u32(missing_none);
  return Pass{upward, feature.bins - (upward == 0 && missing == missing_nan ? 2 : 1),
              missing == missing_zero ? feature.zero_bin : u32(absent)};
}

TW_FN u32 bin_of_step(Pass pass, u32 step) { return pass.upward != 0 ? step : pass.steps - step; }
TW_FN u32 threshold_of_step(Pass pass, u32 step) {
  return pass.upward != 0 ? step : pass.steps - step - 1;
}

/// A usual bin 0 has no sums. With NaN it is what the other bins leave, and the pass starts there.
/// With zeros missing LightGBM counts it on the wrong side, which exact counts cannot allow.
TW_FN bool starts_from_remainder(Searching p, Feature feature, Pass pass) {
  return pass.upward != 0 && feature.usual_bin == 0 &&
         (feature.missing == missing_nan || (p.exact_counts != 0 && pass.skipped != 0));
}

TW_FN bool adds_bin(Feature feature, Pass pass, u32 bin) {
  return bin != pass.skipped && (bin != 0 || feature.usual_bin != 0);
}

TW_FN bool splits_at_bin(Searching p, Feature feature, Pass pass, u32 bin) {
  return adds_bin(feature, pass, bin) || (bin == 0 && starts_from_remainder(p, feature, pass));
}

/// The split after a step that has brought the pass to `running`. Its gain is its whole score.
TW_FN Candidate split_at_step(Searching p, const TW_THREAD Scan& scan, Pass pass, u32 step,
                              Sums running, In<ChildBounds> slot_bounds) {
  const u32 threshold = threshold_of_step(pass, step);
  const Sums rest = scan.whole - running;
  if (!is_large_enough(p, running) || !is_large_enough(p, rest) ||
      is_passed_over(p, scan, threshold, scan.feature.bins - 2)) {
    return no_candidate();
  }
  ChildBounds bounds = {scan.bounds, scan.bounds};
  if (scan.slot_bounds != ~0UL) {
    bounds = slot_bounds[scan.slot_bounds + scan.feature.first_slot + threshold];
  }
  const bool upward = pass.upward != 0;
  const Sums left = upward ? running : rest;
  const Real score = split_score(p.regulariser, left, upward ? rest : running, scan.output, bounds,
                                 scan.feature.monotone);
  const bool missing_right =
      upward || (scan.feature.bins <= 2 && scan.feature.missing == missing_nan);
  return Candidate{score, left, threshold, missing_right ? cut_missing_right : cut_missing_left};
}

/// The better of the best split so far, with its gain, and the best of a pass, with its score.
TW_FN Candidate after_pass(const TW_THREAD Scan& scan, Candidate best, Candidate found) {
  if (!(found.gain > scan.floor && found.gain > best.gain + scan.floor)) return best;
  found.gain = found.gain - scan.floor;
  return found;
}

// Categorical features. Bin 0 never goes left.

TW_FN Candidate split_off_category(Searching p, const TW_THREAD Scan& scan, u32 bin, Sums own) {
  Sums rest = scan.whole - own;
  rest.hessian = rest.hessian - epsilon();
  if (!is_large_enough(p, own) || !is_large_enough(p, rest) ||
      is_passed_over(p, scan, bin - 1, scan.feature.bins - 1)) {
    return no_candidate();
  }
  own.hessian = own.hessian + epsilon();
  const ChildBounds bounds = {scan.bounds, scan.bounds};
  return Candidate{split_score(p.regulariser, rest, own, scan.output, bounds, 0), own, bin,
                   cut_one_category};
}

/// Orders categories by smoothed mean gradient. It is 0 for one too rare to go left.
TW_FN u64 category_key(Searching p, Sums sums) {
  if (real(sums.count) < p.category_smoothing) return 0;
  return sort_key(real(sums.gradient) * p.regulariser.gradient_unit /
                  (sums.hessian + p.category_smoothing));
}

/// A left child that takes in categories from one end of their order.
struct Walk {
  Sums left;
  u32 taken;
  u32 most;
  u32 unscored_rows;
  u32 cut;
  Candidate best;  // with its whole score
};

TW_FN Walk start_walk(Searching p, u32 common_categories, u32 cut, Candidate best) {
  return Walk{no_rows(), 0, min_of(p.most_categories, (common_categories + 1) / 2), 0, cut, best};
}

/// Takes in the next category. The walk is over once `taken` reaches `most`.
TW_FN void take_category(Searching p, const TW_THREAD Scan& scan, TW_THREAD Walk& walk, Sums next) {
  walk.left = walk.left + next;
  walk.unscored_rows += u32(next.count);
  ++walk.taken;
  if (!is_large_enough(p, walk.left)) return;
  const Sums right = scan.whole - walk.left;
  if (!is_large_enough(p, right) || right.count < i32(p.least_in_group)) {
    walk.taken = walk.most;
    return;
  }
  if (i32(walk.unscored_rows) < i32(p.least_in_group)) return;
  walk.unscored_rows = 0;
  if (is_passed_over(p, scan, walk.taken - 1, walk.most - 1)) return;
  p.regulariser.l2 = p.regulariser.l2 + p.category_l2;
  const ChildBounds bounds = {scan.bounds, scan.bounds};
  const Real score = split_score(p.regulariser, walk.left, right, scan.output, bounds, 0);
  if (score > walk.best.gain) walk.best = Candidate{score, walk.left, walk.taken, walk.cut};
}

/// Where the bins that a walk took are listed.
TW_FN u64 walk_list(Searching p, u32 node, u32 categorical, u32 cut) {
  return ((u64(node) * p.categoricals + categorical) * 2 + (cut - cut_lowest)) * p.most_categories;
}

}  // namespace boost
}  // namespace tanglewood
