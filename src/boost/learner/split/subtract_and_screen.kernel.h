// Completes the histograms of each job's children, and screens their features. Job j's children are
// nodes 2j and 2j + 1.
#pragma once

#include "boost/learner/partition/routing.kernel.h"
#include "boost/learner/split/screen.kernel.h"
#include "boost/learner/split/warp_scan.kernel.h"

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

TW_FN u64 histogram_of(In<Job> job, Tally tally, u32 side) {
  const bool is_fresh = job->work != work_revisit && side == summed_side(job->work, tally);
  return is_fresh ? job->fresh : job->inherited;
}

/// Whether a child may be split on a feature, by the draw for its node.
TW_FN bool is_drawn(In<Job> job, Tally tally, u32 side, u32 feature, In<u32> words) {
  const u32 mask = job->masks[side ^ summed_side(job->work, tally)];
  return mask == absent || has_bit(words, mask, feature);
}

/// Whether taking bins from `total` one by one never rounds: each result is a multiple of the last
/// place of `total`, and no larger.
TW_FN bool subtracts_exactly(Searching p, Real total, i64 taken, bool any_negative) {
  const i64 whole = whole_hessian_units(p, total);
  return whole < 1L << 52 && rises_within(whole, taken, any_negative);
}

TW_FN Bin usual_bin_of(i64 gradient, Real hessian) { return Bin{gradient, i64(bits_of(hessian))}; }

/// A group takes one feature of one job. Its first warp completes the summed histogram with its
/// usual bin, while its second subtracts it from the parent's. Then each screens its own child.
struct SurveyFeatures {
  TW_KERNEL(64)
  enum : u32 { in_flight = 4, lane_steps = most_screened_bins / warp_size };
  using Params = Searching;
  struct Shared {
    Bin usual;
  };

  static TW_FN Bin usual_remainder(Thread t, Params p, Feature feature, Node node, In<Bin> bins) {
    Bin taken = {0, 0};
    i64 signs = 0;
    for (u32 bin = t.lane; bin < feature.bins; bin += warp_size) {
      const Bin stored = bins[bin];
      const i64 counts = bin != feature.usual_bin ? -1 : 0;
      taken = Bin{taken.gradient + (stored.gradient & counts),
                  taken.hessian + (stored.hessian & counts)};
      signs |= stored.hessian & counts;
    }
    taken = Bin{warp_sum(t, taken.gradient), warp_sum(t, taken.hessian)};
    if (subtracts_exactly(p, node.hessian, taken.hessian, ballot(t, signs < 0) != 0)) {
      return usual_bin_of(node.gradient - taken.gradient,
                          node.hessian - real(taken.hessian) * p.hessian_unit);
    }
    const Sums total = {node.gradient, node.hessian, 0, 0};
    const Sums rest = remainder(t, p, feature, total, real(0), false, bins);
    return usual_bin_of(rest.gradient, rest.hessian);
  }

  static TW_FN void subtract(Thread t, Feature feature, Out<Bin> bins, In<Bin> sibling) {
    for (u32 base = t.lane; base < feature.bins; base += in_flight * warp_size) {
      Bin rest[in_flight];
      TW_UNROLL
      for (u32 k = 0; k < in_flight; ++k) {
        const u32 bin = base + k * warp_size < feature.bins ? base + k * warp_size : base;
        const Bin whole = bins[bin];
        const Bin part = sibling[bin];
        // The usual bin holds no integers, and may wrap.
        rest[k] = Bin{i64(u64(whole.gradient) - u64(part.gradient)),
                      i64(u64(whole.hessian) - u64(part.hessian))};
      }
      TW_UNROLL
      for (u32 k = 0; k < in_flight; ++k) {
        const u32 bin = base + k * warp_size;
        if (bin < feature.bins && bin != feature.usual_bin) bins[bin] = rest[k];
      }
    }
  }

  /// A lane takes a run of steps, so that the warp needs only one running sum.
  static TW_FN Prospect screen_pass(Thread t, Params p, Screen screen, Feature feature, Pass pass,
                                    In<Bin> bins) {
    const u32 steps = divide_up(pass.steps, u32(warp_size));
    Bin sums[lane_steps];
    u32 rows[lane_steps];
    Bin own = {0, 0};
    Guess guess = {0, 0};
    i64 signs = 0;
    TW_UNROLL
    for (u32 k = 0; k < lane_steps; ++k) {
      const u32 step = t.lane * steps + k;
      const u32 bin = bin_of_step(pass, step);
      Bin next = {0, 0};
      if (k < steps && step < pass.steps && adds_bin(feature, pass, bin)) {
        next = bins[bin];
        if (bin == feature.usual_bin) next = screen.usual;
        const Guess more = guess_rows(screen, f32(next.hessian));
        guess = Guess{guess.least + more.least, guess.slack + more.slack};
      }
      signs |= next.hessian;
      own = Bin{own.gradient + next.gradient, own.hessian + next.hessian};
      sums[k] = own;
      rows[k] = guess.least;
    }
    const Bin through = {warp_running_sum(t, own.gradient), warp_running_sum(t, own.hessian)};
    const u32 rows_before = warp_running_sum(t, guess.least) - guess.least;
    const u32 slack = warp_sum(t, guess.slack);
    if (!rises_within(screen.whole.hessian, through.hessian, signs < 0)) return undecided();
    Prospect best = {0.0F, 0.0F};
    TW_UNROLL
    for (u32 k = 0; k < lane_steps; ++k) {
      if (k >= steps) continue;
      const Sides sides = sides_of(screen, through.gradient - own.gradient + sums[k].gradient,
                                   through.hessian - own.hessian + sums[k].hessian);
      best = better(best, prospect_of(p, screen, sides, Guess{rows_before + rows[k], slack}));
    }
    return best;
  }

  static TW_FN Prospect prospect(Thread t, Params p, Screen screen, Feature feature, In<Bin> bins) {
    if (!can_screen(p, screen, feature)) return undecided();
    Prospect best = {0.0F, 0.0F};
    for (u32 upward = 0; upward < pass_count(feature); ++upward) {
      best = better(best, screen_pass(t, p, screen, feature, start_pass(feature, upward), bins));
    }
    best = Prospect{warp_max(t, best.ceiling), warp_max(t, best.attained)};
    return either(best.ceiling < unbounded(), concluded(p, screen, best), undecided());
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Job> jobs, In<Tally> tallies,
                        In<u32> words, In<Feature> features, Out<Bin> pool, Out<u8> splittable,
                        Out<f32> ceilings, Out<Atomic> bars) {
    const u32 number = t.group % p.features;
    const In<Job> job = jobs + t.group / p.features;
    const Tally tally = tallies[t.group / p.features];
    const u32 work = job->work;
    if (work == work_finish) return;
    const u32 side = summed_side(work, tally) ^ t.warp;
    const u32 node = t.group / p.features * 2 + side;
    const bool is_fresh = t.warp == 0 && work != work_revisit;
    const bool exists = t.warp == 0 || work == work_expand;
    const u64 histogram = histogram_of(job, tally, side);

    const bool tried = exists && is_tried(p, job, tally, number, words, splittable);
    const Feature feature = features[number];
    const Out<Bin> bins = pool + (exists ? histogram * p.slots + feature.first_slot : 0);
    Bin usual = {0, 0};
    if (tried && !is_fresh && feature.usual_bin != 0) usual = bins[feature.usual_bin];
    if (tried && is_fresh && feature.usual_bin != 0) {
      usual = usual_remainder(t, p, feature, job->nodes[side], bins);
      if (t.lane == 0) s.usual = usual;
    } else if (tried && t.warp == 1) {
      subtract(t, feature, bins, pool + u64(job->fresh) * p.slots + feature.first_slot);
    }
    barrier(t);
    if (!exists) return;
    if (tried && t.warp == 1 && feature.usual_bin != 0) usual = usual_difference(usual, s.usual);

    Prospect best = {0.0F, 0.0F};
    if (tried && is_searched(work, tally, side, p.least_in_leaf)) {
      const u32 rows = side == 0 ? tally.rows[0] : tally.rows[1];
      best = prospect(t, p, start_screen(p, job->nodes[side], rows, usual), feature, bins);
    }
    // Every lane has read the bins by now: a screening ends with a shuffle.
    if (t.lane != 0) return;
    if (tried) bins[feature.usual_bin] = usual;
    splittable[histogram * p.features + number] = best.ceiling > 0 ? 1 : 0;
    ceilings[u64(node) * p.features + number] = best.ceiling;
    if (best.attained > 0 && is_drawn(job, tally, side, number, words)) {
      atomic_max(bars + node, bits_of(best.attained));
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
