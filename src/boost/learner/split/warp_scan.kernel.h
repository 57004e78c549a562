// One warp searches one feature of one node, with a lane to each of 32 bins at a time.
#pragma once

#include "boost/learner/split/scan.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

TW_FN u32 lowest_lane(u32 votes) { return count_ones(~votes & (votes - 1)); }

TW_FN NodeStats shuffle(Thread t, NodeStats sums, u32 lane) {
  return NodeStats{shuffle(t, sums.gradient, lane), shuffle(t, sums.hessian, lane),
                   shuffle(t, sums.count, lane), 0};
}

/// The prefix sums of the lanes' values from `start`, rounded as a serial loop would round them.
/// Nearly every value is a multiple of `unit`, and nearly every such addition is exact. So the
/// lanes speculate with an integer prefix sum, check one addition each, and start again from the
/// first that rounded differently.
TW_FN Real serial_sums(Thread t, Real start, Real value, i64 units, Real unit) {
  const i64 prefix = warp_running_sum(t, units);
  Real anchor = start;
  i64 anchor_prefix = 0;
  u32 first_unsure = 0;
  Real sum = start;
  for (;;) {
    if (t.lane >= first_unsure) sum = anchor + real(prefix - anchor_prefix) * unit;
    const Real below = shuffle(t, sum, (t.lane - 1) % warp_size);
    const Real serial = (t.lane == 0 ? start : below) + value;
    const u32 wrong = ballot(t, t.lane >= first_unsure && bits_of(serial) != bits_of(sum));
    if (wrong == 0) return sum;
    const u32 lane = lowest_lane(wrong);
    if (t.lane == lane) sum = serial;
    anchor = shuffle(t, serial, lane);
    anchor_prefix = shuffle(t, prefix, lane);
    first_unsure = lane + 1;
  }
}

/// `total` minus every bin but the most frequent, subtracted in ascending order.
TW_FN NodeStats remainder(Thread t, SplitParams p, Feature feature, NodeStats total,
                          Real rows_per_hessian, bool counted, In<HistogramBin> bins) {
  NodeStats taken = {0, real(0), 0, 0};
  HistogramBin next = bins[min_of(t.lane, feature.bins - 1)];
  for (u32 base = 0; base < feature.bins; base += warp_size) {
    const u32 bin = base + t.lane;
    const bool takes = bin < feature.bins && bin != feature.most_freq_bin;
    const HistogramBin stored = takes ? next : HistogramBin{0, 0};
    next = bins[min_of(bin + warp_size, feature.bins - 1)];
    const Real hessian = real(stored.hessian) * p.hessian_unit;
    taken.gradient += stored.gradient;
    if (counted && takes) {
      const i32 count = count_of_bin(p, bins, bin, hessian, rows_per_hessian);
      taken.count = i32(u32(taken.count) + u32(count));
    }
    const Real left = serial_sums(t, total.hessian, -hessian, -stored.hessian, p.hessian_unit);
    total.hessian = shuffle(t, left, warp_size - 1);
  }
  return NodeStats{total.gradient - warp_sum(t, taken.gradient), total.hessian,
                   i32(u32(total.count) - warp_sum(t, u32(taken.count))), 0};
}

/// The lane of the highest key. Ties go to the highest `tie`.
TW_FN u32 best_lane(Thread t, u64 key, u32 tie) {
  const bool leads = key == warp_max(t, key);
  const bool wins = warp_max(t, leads ? tie : 0U) == tie;
  return lowest_lane(ballot(t, leads && wins));
}

/// The best of the lanes' splits. Ties go to the lowest or the highest threshold.
TW_FN SplitCandidate best_of_warp(Thread t, SplitCandidate own, bool lowest) {
  const u32 lane = best_lane(t, sort_key(own.gain), lowest ? ~own.threshold : own.threshold);
  return SplitCandidate{shuffle(t, own.gain, lane), shuffle(t, own.left, lane),
                        shuffle(t, own.threshold, lane), shuffle(t, own.kind, lane)};
}

TW_FN SplitCandidate scan_numerical(Thread t, SplitParams p, const TW_THREAD FeatureScan& scan,
                                    In<HistogramBin> bins, In<ChildBounds> threshold_bounds) {
  SplitCandidate best = no_candidate();
  for (u32 upward = 0; upward < pass_count(scan.feature); ++upward) {
    const Pass pass = start_pass(scan.feature, upward);
    NodeStats carried = empty_stats();
    if (starts_from_remainder(p, scan.feature, pass)) {
      carried =
          remainder(t, p, scan.feature, scan.whole - carried, scan.rows_per_hessian, true, bins);
    }
    SplitCandidate found = no_candidate();
    HistogramBin next = bins[bin_of_step(pass, min_of(t.lane, pass.steps))];
    for (u32 base = 0; base < pass.steps; base += warp_size) {
      const u32 step = base + t.lane;
      const u32 bin = bin_of_step(pass, step);
      const bool adds = step < pass.steps && adds_bin(scan.feature, pass, bin);
      const NodeStats own = either(adds, stats_of_bin(p, scan, bins, adds ? bin : 0U, next),
                                   NodeStats{0, real(0), 0, 0});
      const i64 units = adds && bin != scan.feature.most_freq_bin ? next.hessian : 0;
      next = bins[bin_of_step(pass, min_of(step + warp_size, pass.steps))];
      const NodeStats running = {
          carried.gradient + warp_running_sum(t, own.gradient),
          serial_sums(t, carried.hessian, own.hessian, units, p.hessian_unit),
          i32(u32(carried.count) + warp_running_sum(t, u32(own.count))), 0};
      carried = shuffle(t, running, warp_size - 1);
      if (step < pass.steps && splits_at_bin(p, scan.feature, pass, bin)) {
        const SplitCandidate split = split_at_step(p, scan, pass, step, running, threshold_bounds);
        if (split.gain > found.gain) found = split;
      }
    }
    best = after_pass(scan, best, best_of_warp(t, found, upward != 0));
  }
  return best;
}

TW_FN SplitCandidate scan_one_hot(Thread t, SplitParams p, const TW_THREAD FeatureScan& scan,
                                  In<HistogramBin> bins) {
  SplitCandidate found = no_candidate();
  for (u32 bin = 1 + t.lane; bin < scan.feature.bins; bin += warp_size) {
    const SplitCandidate split = one_hot_split(p, scan, bin, stats_of_bin(p, scan, bins, bin));
    if (split.gain > found.gain) found = split;
  }
  return after_pass(scan, no_candidate(), best_of_warp(t, found, true));
}

/// Only a few categories from each end are needed, so they are selected, not sorted. A lane reads
/// only the keys that it wrote. The pass from the top inverts keys and bins, and so ascends too.
TW_FN SplitCandidate scan_sorted_categories(Thread t, SplitParams p,
                                            const TW_THREAD FeatureScan& scan, u32 node,
                                            In<HistogramBin> bins, Out<u64> all_keys,
                                            Out<u32> category_lists) {
  const Out<u64> keys = all_keys + u64(node) * p.category_bins + scan.feature.first_key;
  u32 common = 0;
  for (u32 bin = 1 + t.lane; bin < scan.feature.bins; bin += warp_size) {
    const u64 key = category_key(p, stats_of_bin(p, scan, bins, bin));
    keys[bin] = key;
    common += key != 0 ? 1 : 0;
  }
  common = warp_sum(t, common);
  SplitCandidate found = no_candidate();
  for (u32 kind = split_lowest_categories; kind <= split_highest_categories; ++kind) {
    const u64 flip = kind == split_lowest_categories ? 0UL : ~0UL;
    u64 last_key = 0;
    u32 last_bin = 0;
    CategoryPass pass = start_category_pass(p, common, kind, found);
    while (pass.taken < pass.max_taken) {
      u64 next_key = ~0UL;
      u32 next_bin = absent;
      for (u32 bin = 1 + t.lane; bin < scan.feature.bins; bin += warp_size) {
        const u64 key = keys[bin] ^ flip;
        const u32 tie = bin ^ u32(flip);
        const bool remains = key != flip && (key > last_key || (key == last_key && tie > last_bin));
        if (remains && (key < next_key || (key == next_key && tie < next_bin))) {
          next_key = key;
          next_bin = tie;
        }
      }
      const u32 lane = best_lane(t, ~next_key, ~next_bin);
      last_key = shuffle(t, next_key, lane);
      last_bin = shuffle(t, next_bin, lane);
      const u32 bin = last_bin ^ u32(flip);
      if (t.lane == 0)
        category_lists[category_list_offset(p, node, scan.feature.categorical, kind) + pass.taken] =
            bin;
      take_category(p, scan, pass, stats_of_bin(p, scan, bins, bin));
    }
    found = pass.best;
  }
  return after_pass(scan, no_candidate(), found);
}

}  // namespace boost
}  // namespace tanglewood
