#pragma once

#include <span>

#include "boost/learner/grow/wave.h"
#include "boost/learner/histogram/histogram.kernel.h"
#include "boost/learner/histogram/packed_bins.h"

namespace tanglewood::boost {

/// The variants of `SumColumns`, by their local memory: 128 KB, 64 KB, 32 KB, and 32 KB in groups
/// of the portable size.
enum class HistogramVariant : u8 { columns_32, columns_16, columns_8, portable };

bool can_run(const Queue& queue, HistogramVariant variant);

/// How one wave's histograms are cut into parts.
struct HistogramPlan {
  HistogramVariant variant;
  u32 part_rows;
  u32 parts;  // the most that there can be
  bool has_shared_jobs;
  u64 likely_rows;
};

/// Sets each job's `first_part`. With `sharded`, the summed child may hold all of a worker's rows.
HistogramPlan plan_histograms(const Queue& queue, const Tiles& tiles, std::span<Job> jobs,
                              bool sharded);

struct HistogramInputs {
  const BinnedTable& table;
  const Tiles& tiles;
  Span<const u32> order;
  Span<const Pair> pairs;
  u32 least_in_leaf;
  i32 constant_hessian;
};

/// Fills the fresh histogram of each job that has one.
void sum_histograms(Queue& queue, const HistogramInputs& inputs, const WaveBuffers& wave,
                    const HistogramPlan& plan, Span<Bin> pool);

}  // namespace tanglewood::boost
