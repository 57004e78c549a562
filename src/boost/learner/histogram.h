#pragma once

#include <span>

#include "boost/learner/histogram.kernel.h"
#include "boost/learner/tiles.h"
#include "boost/learner/wave.h"

namespace tanglewood::boost {

/// How one wave's histograms are cut into parts.
struct HistogramPlan {
  u32 part_rows;
  u32 parts;  // the most that there can be
  bool has_shared_jobs;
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
