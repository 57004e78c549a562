// Finds the best split of each node of a wave. Job j's children are nodes 2j and 2j + 1.
#pragma once

#include "boost/learner/split/subtract_and_screen.kernel.h"

namespace tanglewood {
namespace boost {

/// Whether screening leaves a feature of a node to be searched exactly.
TW_FN bool survives_screen(SplitParams p, u32 node, u32 feature, In<f32> gain_upper_bounds,
                           In<f32> gain_lower_bounds) {
  return could_win(gain_upper_bounds[u64(node) * p.features + feature], gain_lower_bounds[node]);
}

/// A task is one feature of one node, and takes a warp. Few survive the screen, so a warp looks at
/// 32 of its tasks at once.
template <bool Categorical>
struct SearchFeatures {
  TW_KERNEL(128)
  enum : u32 { warps = group_size / warp_size };
  struct Params {
    SplitParams split_params;
    u32 first;  // in the list of features, which holds the numerical ones first
    u32 count;
  };
  using Shared = NoShared;

  static TW_FN void search(Thread t, SplitParams p, u32 node, u32 number, In<Job> jobs,
                           In<ChildCounts> total_counts, In<ChildBounds> threshold_bounds,
                           In<Feature> features, In<HistogramBin> pool, Out<u8> splittable,
                           Out<u64> keys, Out<u32> category_lists, Out<SplitCandidate> candidates) {
    const In<Job> job = jobs + node / 2;
    const ChildCounts counts = total_counts[node / 2];
    const u64 histogram = histogram_of(job, counts, node % 2);
    const Feature feature = features[number];
    const In<HistogramBin> bins = pool + histogram * p.total_bins + feature.bin_offset;
    const u32 rows = node % 2 == 0 ? counts.rows[0] : counts.rows[1];
    const FeatureScan scan =
        start_scan(p, job->nodes[node % 2], rows, feature, number, bins[feature.most_freq_bin]);
    SplitCandidate best = no_candidate();
    if (!Categorical) {
      best = scan_numerical(t, p, scan, bins, threshold_bounds);
    } else if (feature.bins <= p.max_cat_to_onehot) {
      best = scan_one_hot(t, p, scan, bins);
    } else {
      best = scan_sorted_categories(t, p, scan, node, bins, keys, category_lists);
    }
    if (t.lane == 0) {
      splittable[histogram * p.features + number] = best.kind != split_none ? 1 : 0;
      candidates[u64(node) * p.features + number] = best;
    }
  }

  static TW_FN void run(Thread t, Params params, TW_LOCAL Shared&, In<WaveSize> sizes,
                        In<TreeScale> scales, In<Job> jobs, In<ChildCounts> total_counts,
                        In<ChildBounds> threshold_bounds, In<u32> feature_list,
                        In<Feature> features, In<HistogramBin> pool, In<f32> gain_upper_bounds,
                        In<f32> gain_lower_bounds, Out<u8> splittable, Out<u64> keys,
                        Out<u32> category_lists, Out<SplitCandidate> candidates) {
    const Grid grid = params.split_params.grid;
    const u32 tree = t.group % grid.trees;
    const u32 tasks = 2 * (sizes[tree].searches != 0 ? sizes[tree].jobs : 0U) * params.count;
    const SplitParams p = for_tree(params.split_params, scales[tree]);
    const u32 stride = grid.groups * warps;
    for (u32 first = t.group / grid.trees * warps + t.warp; first < tasks;
         first += stride * warp_size) {
      const u32 task = first + t.lane * stride;
      const u32 node = 2 * tree * grid.max_jobs + task / params.count;
      const u32 number = feature_list[params.first + task % params.count];
      const bool survives =
          task < tasks &&
          is_searched(jobs[node / 2].kind, total_counts[node / 2], node % 2, p.min_data_in_leaf) &&
          survives_screen(p, node, number, gain_upper_bounds, gain_lower_bounds);
      for (u32 votes = ballot(t, survives); votes != 0; votes &= votes - 1) {
        const u32 lane = lowest_lane(votes);
        search(t, p, shuffle(t, node, lane), shuffle(t, number, lane), jobs, total_counts,
               threshold_bounds, features, pool, splittable, keys, category_lists, candidates);
      }
    }
  }
};

/// A candidate's gain, as it competes with other features'.
TW_FN Real weighted_gain(In<SplitCandidate> candidate, In<Feature> feature, Real monotone_weight) {
  const Real gain = candidate->gain * feature->weight;
  return either(feature->monotone != 0, gain * monotone_weight, gain);
}

struct BestFeature {
  u64 key;  // 0 for none
  u32 feature;
  u32 unused;
};

/// The best of every `step`th feature of a node. Ties go to the lowest.
TW_FN BestFeature best_feature_among(SplitParams p, u32 node, u32 first, u32 step, In<Job> jobs,
                                     In<ChildCounts> total_counts, In<u32> bitsets,
                                     In<u32> feature_list, In<Feature> features,
                                     In<f32> gain_upper_bounds, In<f32> gain_lower_bounds,
                                     In<SplitCandidate> candidates) {
  const In<Job> job = jobs + node / 2;
  const ChildCounts counts = total_counts[node / 2];
  BestFeature best = {0, 0, 0};
  if (!is_searched(job->kind, counts, node % 2, p.min_data_in_leaf)) return best;
  const Real monotone_weight = job->nodes[node % 2].monotone_weight;
  for (u32 i = first; i < p.listed; i += step) {
    const u32 feature = feature_list[i];
    if (!survives_screen(p, node, feature, gain_upper_bounds, gain_lower_bounds)) continue;
    const In<SplitCandidate> candidate = candidates + u64(node) * p.features + feature;
    if (candidate->kind == split_none || !is_sampled(job, counts, node % 2, feature, bitsets))
      continue;
    const Real gain = weighted_gain(candidate, features + feature, monotone_weight);
    const u64 key = is_nan(gain) ? 0UL : sort_key(gain);
    if (key > best.key || (key == best.key && feature < best.feature))
      best = BestFeature{key, feature, 0};
  }
  return best;
}

TW_FN void write_best_split(SplitParams p, u32 node, BestFeature winner, In<Job> jobs,
                            In<ChildCounts> worker_counts, In<ChildCounts> total_counts,
                            In<Feature> features, In<SplitCandidate> candidates,
                            In<u32> category_lists, Out<BestSplit> best_splits,
                            Out<u32> left_bins) {
  SplitCandidate best = no_candidate();
  if (winner.key != 0) {
    const In<SplitCandidate> candidate = candidates + u64(node) * p.features + winner.feature;
    best = *candidate;
    best.gain = weighted_gain(candidate, features + winner.feature,
                              jobs[node / 2].nodes[node % 2].monotone_weight);
  }
  best_splits[node] = BestSplit{best, winner.feature, total_counts[node / 2].rows[node % 2],
                                worker_counts[node / 2].rows[node % 2], 0};
  for (u32 i = 0; best.kind >= split_lowest_categories && i < best.threshold; ++i) {
    left_bins[u64(node) * p.max_left_categories + i] = category_lists
        [category_list_offset(p, node, features[winner.feature].categorical, best.kind) + i];
  }
}

/// A group takes one node.
struct SelectBestSplits {
  TW_KERNEL(256)
  using Params = SplitParams;
  struct Shared {
    BestFeature warp_winners[group_size / warp_size];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<WaveSize> sizes, In<Job> jobs,
                        In<ChildCounts> worker_counts, In<ChildCounts> total_counts,
                        In<u32> bitsets, In<u32> feature_list, In<Feature> features,
                        In<f32> gain_upper_bounds, In<f32> gain_lower_bounds,
                        In<SplitCandidate> candidates, In<u32> category_lists,
                        Out<BestSplit> best_splits, Out<u32> left_bins) {
    const u32 tree = t.group % p.grid.trees;
    if (t.group / p.grid.trees / 2 >= sizes[tree].jobs) return;
    const u32 node = 2 * tree * p.grid.max_jobs + t.group / p.grid.trees;
    BestFeature winner =
        best_feature_among(p, node, t.index, group_size, jobs, total_counts, bitsets, feature_list,
                           features, gain_upper_bounds, gain_lower_bounds, candidates);
    if (t.lane == best_lane(t, winner.key, ~winner.feature)) s.warp_winners[t.warp] = winner;
    barrier(t);
    if (t.warp != 0) return;
    winner = s.warp_winners[t.lane % (group_size / warp_size)];
    if (t.lane == best_lane(t, winner.key, ~winner.feature)) {
      write_best_split(p, node, winner, jobs, worker_counts, total_counts, features, candidates,
                       category_lists, best_splits, left_bins);
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
