// True row counts, for `exact_leaf_counts`. In the pool each histogram is followed by a count
// histogram, built from a hessian of 1 a row, so a bin's count lies `total_bins` after its sums.
#pragma once

#include "boost/learner/split/subtract_and_screen.kernel.h"

namespace tanglewood {
namespace boost {

/// Fills in the most frequent bin of the built child's counts, and subtracts them from the
/// parent's. An item is one feature of one job. It runs before `SubtractAndScreen`, which
/// overwrites the parent's `splittable` flags.
struct CompleteCounts {
  TW_KERNEL(64)
  enum : u32 { cpu_grain = 64 };
  struct Params {
    u64 count;
    SplitParams split_params;
  };

  static TW_FN void item(u64 i, Params params, In<WaveSize> sizes, In<Job> jobs,
                         In<ChildCounts> total_counts, In<u32> bitsets, In<u32> feature_list,
                         In<Feature> features, In<u8> splittable, Out<HistogramBin> pool) {
    const SplitParams p = params.split_params;
    const u32 number = feature_list[i % p.listed];
    const u32 tree = u32(i / p.listed) % p.grid.trees;
    const u32 own_job = u32(i / p.listed) / p.grid.trees;
    if (own_job >= sizes[tree].jobs) return;
    const In<Job> job = jobs + tree * p.grid.max_jobs + own_job;
    const ChildCounts counts = total_counts[tree * p.grid.max_jobs + own_job];
    if (!builds_histogram(job->kind, counts, p.min_data_in_leaf) ||
        !considers_feature(p, job, counts, number, bitsets, splittable))
      return;

    const Feature feature = features[number];
    const Out<HistogramBin> built =
        pool + u64(job->built_histogram + 1) * p.total_bins + feature.bin_offset;
    i64 most_freq = built_side(job->kind, counts) == 0 ? counts.rows[0] : counts.rows[1];
    for (u32 bin = 0; bin < feature.bins; ++bin) {
      if (bin != feature.most_freq_bin) most_freq -= built[bin].hessian;
    }
    built[feature.most_freq_bin].hessian = most_freq;
    if (job->kind != job_expand) return;
    const Out<HistogramBin> sibling =
        pool + u64(job->parent_histogram + 1) * p.total_bins + feature.bin_offset;
    for (u32 bin = 0; bin < feature.bins; ++bin) sibling[bin].hessian -= built[bin].hessian;
  }
};

}  // namespace boost
}  // namespace tanglewood
