// Finds the best split of each node of a wave. Job j's children are nodes 2j and 2j + 1.
#pragma once

#include "boost/learner/split/subtract_and_screen.kernel.h"

namespace tanglewood {
namespace boost {

/// Whether the survey leaves a feature of a node to be searched.
TW_FN bool is_contender(Searching p, u32 node, u32 feature, In<f32> ceilings, In<f32> bars) {
  return could_win(ceilings[u64(node) * p.features + feature], bars[node]);
}

/// A warp takes one feature of one node.
template <bool Categorical>
struct SearchFeatures {
  TW_KERNEL(128)
  enum : u32 { warps = group_size / warp_size };
  struct Params {
    Searching searching;
    u32 first;  // in the list of features, which holds the numerical ones first
    u32 count;
  };
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params params, TW_LOCAL Shared&, In<Job> jobs, In<Tally> tallies,
                        In<ChildBounds> slot_bounds, In<u32> list, In<Feature> features,
                        In<Bin> pool, In<f32> ceilings, In<f32> bars, Out<u8> splittable,
                        Out<u64> keys, Out<u32> lists, Out<Candidate> candidates) {
    const Searching p = params.searching;
    const u32 place = t.group * warps + t.warp;
    const u32 node = place / params.count;
    if (node >= 2 * p.jobs) return;
    const u32 number = list[params.first + place % params.count];
    const In<Job> job = jobs + node / 2;
    const Tally tally = tallies[node / 2];
    if (!is_searched(job->work, tally, node % 2, p.least_in_leaf) ||
        !is_contender(p, node, number, ceilings, bars)) {
      return;
    }
    const u64 histogram = histogram_of(job, tally, node % 2);
    const Feature feature = features[number];
    const In<Bin> bins = pool + histogram * p.slots + feature.first_slot;
    const u32 rows = node % 2 == 0 ? tally.rows[0] : tally.rows[1];
    const Scan scan =
        start_scan(p, job->nodes[node % 2], rows, feature, number, bins[feature.usual_bin]);
    Candidate best = no_candidate();
    if (!Categorical) {
      best = scan_numbers(t, p, scan, bins, slot_bounds);
    } else if (feature.bins <= p.one_hot_bins) {
      best = scan_single_categories(t, p, scan, bins);
    } else {
      best = scan_category_sets(t, p, scan, node, bins, keys, lists);
    }
    if (t.lane == 0) {
      splittable[histogram * p.features + number] = best.cut != cut_none ? 1 : 0;
      candidates[u64(node) * p.features + number] = best;
    }
  }
};

/// A candidate's gain, as it competes with other features'.
TW_FN Real weighted_gain(In<Candidate> candidate, In<Feature> feature, Real monotone_weight) {
  const Real gain = candidate->gain * feature->weight;
  return either(feature->monotone != 0, gain * monotone_weight, gain);
}

struct Pick {
  u64 key;  // 0 for none
  u32 feature;
  u32 unused;
};

/// The best of every `step`th feature of a node. Of equals, the lowest.
TW_FN Pick pick_among(Searching p, u32 node, u32 first, u32 step, In<Job> jobs, In<Tally> tallies,
                      In<u32> words, In<Feature> features, In<f32> ceilings, In<f32> bars,
                      In<Candidate> candidates) {
  const In<Job> job = jobs + node / 2;
  const Tally tally = tallies[node / 2];
  Pick best = {0, 0, 0};
  if (!is_searched(job->work, tally, node % 2, p.least_in_leaf)) return best;
  const Real monotone_weight = job->nodes[node % 2].monotone_weight;
  for (u32 feature = first; feature < p.features; feature += step) {
    if (!is_contender(p, node, feature, ceilings, bars)) continue;
    const In<Candidate> candidate = candidates + u64(node) * p.features + feature;
    if (candidate->cut == cut_none || !is_drawn(job, tally, node % 2, feature, words)) continue;
    const Real gain = weighted_gain(candidate, features + feature, monotone_weight);
    if (!is_nan(gain) && sort_key(gain) > best.key) best = Pick{sort_key(gain), feature, 0};
  }
  return best;
}

TW_FN void report_pick(Searching p, u32 node, Pick pick, In<Job> jobs, In<Tally> own,
                       In<Tally> tallies, In<Feature> features, In<Candidate> candidates,
                       In<u32> lists, Out<Outcome> outcomes, Out<u32> left_bins) {
  Candidate best = no_candidate();
  if (pick.key != 0) {
    const In<Candidate> candidate = candidates + u64(node) * p.features + pick.feature;
    best = *candidate;
    best.gain = weighted_gain(candidate, features + pick.feature,
                              jobs[node / 2].nodes[node % 2].monotone_weight);
  }
  outcomes[node] = Outcome{best, pick.feature, tallies[node / 2].rows[node % 2],
                           own[node / 2].rows[node % 2], 0};
  for (u32 i = 0; best.cut >= cut_lowest && i < best.threshold; ++i) {
    left_bins[u64(node) * p.most_categories + i] =
        lists[walk_list(p, node, features[pick.feature].categorical, best.cut) + i];
  }
}

/// A group takes one node.
struct PickSplits {
  TW_KERNEL(256)
  using Params = Searching;
  struct Shared {
    Pick picks[group_size / warp_size];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Job> jobs, In<Tally> own,
                        In<Tally> tallies, In<u32> words, In<Feature> features, In<f32> ceilings,
                        In<f32> bars, In<Candidate> candidates, In<u32> lists,
                        Out<Outcome> outcomes, Out<u32> left_bins) {
    Pick pick = pick_among(p, t.group, t.index, group_size, jobs, tallies, words, features,
                           ceilings, bars, candidates);
    if (t.lane == best_lane(t, pick.key, ~pick.feature)) s.picks[t.warp] = pick;
    barrier(t);
    if (t.warp != 0) return;
    pick = s.picks[t.lane % (group_size / warp_size)];
    if (t.lane == best_lane(t, pick.key, ~pick.feature)) {
      report_pick(p, t.group, pick, jobs, own, tallies, features, candidates, lists, outcomes,
                  left_bins);
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
