// True row counts, for `exact_leaf_counts`. In the pool each histogram is followed by a twin that
// sums a hessian of 1 for every row, so a bin's count lies `slots` after its sums.
#pragma once

#include "boost/learner/split/subtract_and_screen.kernel.h"

namespace tanglewood {
namespace boost {

/// Gives the summed child's twin its usual bin, and takes that twin from the parent's. An item is
/// one feature of one job. It runs before the survey, which overwrites the parent's flags.
struct CompleteCounts {
  TW_KERNEL(64)
  enum : u32 { cpu_grain = 64 };
  struct Params {
    u64 count;
    Searching searching;
  };

  static TW_FN void item(u64 i, Params params, In<Job> jobs, In<Tally> tallies, In<u32> words,
                         In<Feature> features, In<u8> splittable, Out<Bin> pool) {
    const Searching p = params.searching;
    const u32 number = u32(i % p.features);
    const In<Job> job = jobs + i / p.features;
    const Tally tally = tallies[i / p.features];
    if (job->work == work_revisit || !is_tried(p, job, tally, number, words, splittable)) return;

    const Feature feature = features[number];
    const Out<Bin> summed = pool + u64(job->fresh + 1) * p.slots + feature.first_slot;
    i64 usual = summed_side(job->work, tally) == 0 ? tally.rows[0] : tally.rows[1];
    for (u32 bin = 0; bin < feature.bins; ++bin) {
      if (bin != feature.usual_bin) usual -= summed[bin].hessian;
    }
    summed[feature.usual_bin].hessian = usual;
    if (job->work != work_expand) return;
    const Out<Bin> sibling = pool + u64(job->inherited + 1) * p.slots + feature.first_slot;
    for (u32 bin = 0; bin < feature.bins; ++bin) sibling[bin].hessian -= summed[bin].hessian;
  }
};

}  // namespace boost
}  // namespace tanglewood
