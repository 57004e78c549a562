// Finds the best split of each node of a wave. Job j's children are nodes 2j and 2j + 1.
#pragma once

#include "boost/learner/routing.kernel.h"
#include "boost/learner/wave_scan.kernel.h"

namespace tanglewood {
namespace boost {

/// Whether a job has anything to do for a feature. One that had no valid split in a parent is not
/// tried in its children.
TW_FN bool is_tried(Searching p, In<Job> job, Tally tally, u32 feature, In<u32> words,
                    In<u8> splittable) {
  if (job->work != work_revisit && !is_summed(job->work, tally, p.least_in_leaf)) return false;
  if (job->work != work_root) return splittable[u64(job->inherited) * p.features + feature] != 0;
  return p.tree_features == absent || has_bit(words, p.tree_features, feature);
}

/// A group takes one feature of one job. Its first wave completes the summed histogram with its
/// usual bin, while its second subtracts it from the parent's. Then each searches its own child.
template <bool Categorical>
struct SearchFeatures {
  TW_KERNEL(64)
  struct Params {
    Searching searching;
    u32 first;  // in the list of features, which holds the numerical ones first
    u32 count;
  };
  struct Shared {
    Bin usual;
  };

  static TW_FN void run(Thread t, Params params, TW_LOCAL Shared& s, In<Job> jobs,
                        In<Tally> tallies, In<u32> words, In<ChildBounds> slot_bounds, In<u32> list,
                        In<Feature> features, Out<Bin> pool, Out<u8> splittable, Out<u64> keys,
                        Out<u32> lists, Out<Candidate> candidates) {
    const Searching p = params.searching;
    const u32 number = list[params.first + t.group % params.count];
    const In<Job> job = jobs + t.group / params.count;
    const Tally tally = tallies[t.group / params.count];
    const u32 work = job->work;
    if (work == work_finish) return;
    const u32 side = summed_side(work, tally) ^ t.wave;
    const u32 node = t.group / params.count * 2 + side;
    const bool is_fresh = t.wave == 0 && work != work_revisit;
    const bool exists = t.wave == 0 || work == work_expand;
    const u64 histogram = is_fresh ? job->fresh : job->inherited;

    Candidate best = no_candidate();
    const bool tried = is_tried(p, job, tally, number, words, splittable);
    const Feature feature = features[number];
    const Out<Bin> bins = pool + (exists ? histogram * p.slots + feature.first_slot : 0);
    Bin usual = {0, 0};
    if (tried && exists && !is_fresh && feature.usual_bin != 0) usual = bins[feature.usual_bin];
    if (tried && is_fresh && feature.usual_bin != 0) {
      const Sums total = {job->nodes[side].gradient, job->nodes[side].hessian, 0, 0};
      const Sums rest = remainder(t, p, feature, total, real(0), false, bins);
      usual = Bin{rest.gradient, i64(bits_of(rest.hessian))};
      if (t.lane == 0) s.usual = usual;
    } else if (tried && t.wave == 1 && exists) {
      const In<Bin> sibling = pool + u64(job->fresh) * p.slots + feature.first_slot;
      for (u32 bin = t.lane; bin < feature.bins; bin += wave_size) {
        if (bin == feature.usual_bin) continue;
        const Bin whole = bins[bin];
        const Bin part = sibling[bin];
        bins[bin] = Bin{whole.gradient - part.gradient, whole.hessian - part.hessian};
      }
    }
    barrier(t);
    if (!exists) return;
    if (tried && t.wave == 1 && feature.usual_bin != 0) usual = usual_difference(usual, s.usual);

    if (tried && is_searched(work, tally, side, p.least_in_leaf)) {
      const u32 rows = side == 0 ? tally.rows[0] : tally.rows[1];
      const Scan scan = start_scan(p, job->nodes[side], rows, feature, number, usual);
      if (!Categorical) {
        best = scan_numbers(t, p, scan, bins, slot_bounds);
      } else if (feature.bins <= p.one_hot_bins) {
        best = scan_single_categories(t, p, scan, bins);
      } else {
        best = scan_category_sets(t, p, scan, node, bins, keys, lists);
      }
    }
    // Every lane has read the bins by now: a search ends with a shuffle.
    if (t.lane == 0) {
      if (tried) bins[feature.usual_bin] = usual;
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
                      In<u32> words, In<Feature> features, In<Candidate> candidates) {
  const In<Job> job = jobs + node / 2;
  const Tally tally = tallies[node / 2];
  Pick best = {0, 0, 0};
  if (!is_searched(job->work, tally, node % 2, p.least_in_leaf)) return best;
  const u32 mask = job->masks[node % 2 ^ summed_side(job->work, tally)];
  const Real monotone_weight = job->nodes[node % 2].monotone_weight;
  for (u32 feature = first; feature < p.features; feature += step) {
    const In<Candidate> candidate = candidates + u64(node) * p.features + feature;
    if (candidate->cut == cut_none || (mask != absent && !has_bit(words, mask, feature))) continue;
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
    Pick picks[group_size / wave_size];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Job> jobs, In<Tally> own,
                        In<Tally> tallies, In<u32> words, In<Feature> features,
                        In<Candidate> candidates, In<u32> lists, Out<Outcome> outcomes,
                        Out<u32> left_bins) {
    Pick pick =
        pick_among(p, t.group, t.index, group_size, jobs, tallies, words, features, candidates);
    if (t.lane == best_lane(t, pick.key, ~pick.feature)) s.picks[t.wave] = pick;
    barrier(t);
    if (t.wave != 0) return;
    pick = s.picks[t.lane % (group_size / wave_size)];
    if (t.lane == best_lane(t, pick.key, ~pick.feature)) {
      report_pick(p, t.group, pick, jobs, own, tallies, features, candidates, lists, outcomes,
                  left_bins);
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
