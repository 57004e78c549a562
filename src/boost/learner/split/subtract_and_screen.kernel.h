// Completes the histograms of each job's children, the larger by subtraction, and screens their
// features. Job j's children are nodes 2j and 2j + 1.
#pragma once

#include "boost/learner/partition/routing.kernel.h"
#include "boost/learner/split/screen.kernel.h"
#include "boost/learner/split/warp_scan.kernel.h"

namespace tanglewood {
namespace boost {

/// Whether a job has anything to do for a feature. One that had no valid split in a parent is
/// skipped in its children.
TW_FN bool considers_feature(SplitParams p, In<Job> job, ChildCounts counts, u32 feature,
                             In<u32> bitsets, In<u8> splittable) {
  if (job->kind != job_search_again && !builds_histogram(job->kind, counts, p.min_data_in_leaf))
    return false;
  if (job->kind != job_root)
    return splittable[u64(job->parent_histogram) * p.features + feature] != 0;
  return job->tree_features == absent || has_bit(bitsets, job->tree_features, feature);
}

TW_FN u64 histogram_of(In<Job> job, ChildCounts counts, u32 side) {
  const bool is_built = job->kind != job_search_again && side == built_side(job->kind, counts);
  return is_built ? job->built_histogram : job->parent_histogram;
}

/// Whether a feature is in a child's by-node sample.
TW_FN bool is_sampled(In<Job> job, ChildCounts counts, u32 side, u32 feature, In<u32> bitsets) {
  const u32 mask = job->feature_masks[side ^ built_side(job->kind, counts)];
  return mask == absent || has_bit(bitsets, mask, feature);
}

/// Whether subtracting bins from `total` one by one never rounds: each result is a multiple of the
/// ulp of `total`, and no larger.
TW_FN bool subtracts_exactly(SplitParams p, Real total, i64 taken, bool any_negative) {
  const i64 whole = fixed_point_hessian(p, total);
  return whole < 1L << 52 && sums_stay_in_range(whole, taken, any_negative);
}

TW_FN HistogramBin pack_most_freq_bin(i64 gradient, Real hessian) {
  return HistogramBin{gradient, i64(bits_of(hessian))};
}

/// A task is one feature of one job. A group's first warp fills in the built histogram's most
/// frequent bin, while its second subtracts that histogram from the parent's. Each screens its
/// child.
struct SubtractAndScreen {
  TW_KERNEL(64)
  enum : u32 { in_flight = 4, lane_steps = max_screened_bins / warp_size };
  using Params = SplitParams;
  struct Shared {
    HistogramBin most_freq;
  };

  static TW_FN HistogramBin most_freq_remainder(Thread t, Params p, Feature feature, NodeState node,
                                                In<HistogramBin> bins) {
    HistogramBin taken = {0, 0};
    i64 signs = 0;
    for (u32 bin = t.lane; bin < feature.bins; bin += warp_size) {
      const HistogramBin stored = bins[bin];
      const i64 mask = bin != feature.most_freq_bin ? -1 : 0;
      taken = HistogramBin{taken.gradient + (stored.gradient & mask),
                           taken.hessian + (stored.hessian & mask)};
      signs |= stored.hessian & mask;
    }
    taken = HistogramBin{warp_sum(t, taken.gradient), warp_sum(t, taken.hessian)};
    if (subtracts_exactly(p, node.hessian, taken.hessian, ballot(t, signs < 0) != 0)) {
      return pack_most_freq_bin(node.gradient - taken.gradient,
                                node.hessian - real(taken.hessian) * p.hessian_unit);
    }
    const NodeStats total = {node.gradient, node.hessian, 0, 0};
    const NodeStats rest = remainder(t, p, feature, total, real(0), false, bins);
    return pack_most_freq_bin(rest.gradient, rest.hessian);
  }

  static TW_FN void subtract(Thread t, Feature feature, Out<HistogramBin> bins,
                             In<HistogramBin> sibling) {
    for (u32 base = t.lane; base < feature.bins; base += in_flight * warp_size) {
      HistogramBin rest[in_flight];
      TW_UNROLL
      for (u32 k = 0; k < in_flight; ++k) {
        const u32 bin = base + k * warp_size < feature.bins ? base + k * warp_size : base;
        const HistogramBin whole = bins[bin];
        const HistogramBin part = sibling[bin];
        // The most frequent bin holds no integers, and may wrap.
        rest[k] = HistogramBin{i64(u64(whole.gradient) - u64(part.gradient)),
                               i64(u64(whole.hessian) - u64(part.hessian))};
      }
      TW_UNROLL
      for (u32 k = 0; k < in_flight; ++k) {
        const u32 bin = base + k * warp_size;
        if (bin < feature.bins && bin != feature.most_freq_bin) bins[bin] = rest[k];
      }
    }
  }

  /// A lane takes a run of steps, so that the warp needs only one prefix sum.
  static TW_FN GainBounds screen_pass(Thread t, Params p, FeatureScreen screen, Feature feature,
                                      Pass pass, In<HistogramBin> bins) {
    const u32 steps = divide_up(pass.steps, u32(warp_size));
    HistogramBin sums[lane_steps];
    u32 rows[lane_steps];
    HistogramBin own = {0, 0};
    CountEstimate estimate = {0, 0};
    i64 signs = 0;
    TW_UNROLL
    for (u32 k = 0; k < lane_steps; ++k) {
      const u32 step = t.lane * steps + k;
      const u32 bin = bin_of_step(pass, step);
      HistogramBin next = {0, 0};
      if (k < steps && step < pass.steps && adds_bin(feature, pass, bin)) {
        next = bins[bin];
        if (bin == feature.most_freq_bin) next = screen.most_freq;
        const CountEstimate more = estimate_count(screen, f32(next.hessian));
        estimate = CountEstimate{estimate.min_count + more.min_count, estimate.slack + more.slack};
      }
      signs |= next.hessian;
      own = HistogramBin{own.gradient + next.gradient, own.hessian + next.hessian};
      sums[k] = own;
      rows[k] = estimate.min_count;
    }
    const HistogramBin through = {warp_running_sum(t, own.gradient),
                                  warp_running_sum(t, own.hessian)};
    const u32 rows_before = warp_running_sum(t, estimate.min_count) - estimate.min_count;
    const u32 slack = warp_sum(t, estimate.slack);
    if (!sums_stay_in_range(screen.whole.hessian, through.hessian, signs < 0))
      return unknown_gain_bounds();
    GainBounds best = {0.0F, 0.0F};
    TW_UNROLL
    for (u32 k = 0; k < lane_steps; ++k) {
      if (k >= steps) continue;
      const SplitSums sides = sides_of(screen, through.gradient - own.gradient + sums[k].gradient,
                                       through.hessian - own.hessian + sums[k].hessian);
      best = max_bounds(
          best, split_gain_bounds(p, screen, sides, CountEstimate{rows_before + rows[k], slack}));
    }
    return best;
  }

  static TW_FN GainBounds feature_gain_bounds(Thread t, Params p, FeatureScreen screen,
                                              Feature feature, In<HistogramBin> bins) {
    if (!can_screen(p, screen, feature)) return unknown_gain_bounds();
    GainBounds best = {0.0F, 0.0F};
    for (u32 upward = 0; upward < pass_count(feature); ++upward) {
      best =
          max_bounds(best, screen_pass(t, p, screen, feature, start_pass(feature, upward), bins));
    }
    best = GainBounds{warp_max(t, best.upper), warp_max(t, best.lower)};
    return either(best.upper < unbounded(), final_gain_bounds(p, screen, best),
                  unknown_gain_bounds());
  }

  static TW_FN void run_task(Thread t, Params p, TW_LOCAL Shared& s, u32 job_number, u32 number,
                             In<Job> jobs, In<ChildCounts> total_counts, In<u32> bitsets,
                             In<Feature> features, Out<HistogramBin> pool, Out<u8> splittable,
                             Out<f32> gain_upper_bounds, Out<Atomic> gain_lower_bounds) {
    const In<Job> job = jobs + job_number;
    const ChildCounts counts = total_counts[job_number];
    const u32 job_kind = job->kind;
    if (job_kind == job_partition_only) return;
    const u32 side = built_side(job_kind, counts) ^ t.warp;
    const u32 node = job_number * 2 + side;
    const bool is_built = t.warp == 0 && job_kind != job_search_again;
    const bool exists = t.warp == 0 || job_kind == job_expand;
    const u64 histogram = histogram_of(job, counts, side);

    const bool considered =
        exists && considers_feature(p, job, counts, number, bitsets, splittable);
    const Feature feature = features[number];
    const Out<HistogramBin> bins =
        pool + (exists ? histogram * p.total_bins + feature.bin_offset : 0);
    HistogramBin most_freq = {0, 0};
    if (considered && !is_built && feature.most_freq_bin != 0)
      most_freq = bins[feature.most_freq_bin];
    if (considered && is_built && feature.most_freq_bin != 0) {
      most_freq = most_freq_remainder(t, p, feature, job->nodes[side], bins);
      if (t.lane == 0) s.most_freq = most_freq;
    } else if (considered && t.warp == 1) {
      subtract(t, feature, bins,
               pool + u64(job->built_histogram) * p.total_bins + feature.bin_offset);
    }
    barrier(t);
    if (!exists) return;
    if (considered && t.warp == 1 && feature.most_freq_bin != 0)
      most_freq = most_freq_difference(most_freq, s.most_freq);

    GainBounds best = {0.0F, 0.0F};
    if (considered && is_searched(job_kind, counts, side, p.min_data_in_leaf)) {
      const u32 rows = side == 0 ? counts.rows[0] : counts.rows[1];
      best = feature_gain_bounds(t, p, start_screen(p, job->nodes[side], rows, most_freq), feature,
                                 bins);
    }
    // Every lane has read the bins by now: a screening ends with a shuffle.
    if (t.lane != 0) return;
    if (considered) bins[feature.most_freq_bin] = most_freq;
    splittable[histogram * p.features + number] = best.upper > 0 ? 1 : 0;
    gain_upper_bounds[u64(node) * p.features + number] = best.upper;
    if (best.lower > 0 && is_sampled(job, counts, side, number, bitsets)) {
      atomic_max(gain_lower_bounds + node, bits_of(best.lower));
    }
  }

  static TW_FN void run(Thread t, Params params, TW_LOCAL Shared& s, In<WaveSize> sizes,
                        In<TreeScale> scales, In<Job> jobs, In<ChildCounts> total_counts,
                        In<u32> bitsets, In<Feature> features, Out<HistogramBin> pool,
                        Out<u8> splittable, Out<f32> gain_upper_bounds,
                        Out<Atomic> gain_lower_bounds) {
    const u32 tree = t.group % params.grid.trees;
    const WaveSize size = sizes[tree];
    const Params p = for_tree(params, scales[tree]);
    if (size.searches == 0) return;
    for (u32 task = t.group / p.grid.trees; task < size.jobs * p.features; task += p.grid.groups) {
      run_task(t, p, s, tree * p.grid.max_jobs + task / p.features, task % p.features, jobs,
               total_counts, bitsets, features, pool, splittable, gain_upper_bounds,
               gain_lower_bounds);
      barrier(t);
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
