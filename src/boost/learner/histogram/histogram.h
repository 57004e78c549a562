#pragma once

#include <span>

#include "boost/learner/grow/wave.h"
#include "boost/learner/histogram/histogram.kernel.h"
#include "boost/learner/histogram/packed_bins.h"

namespace tanglewood::boost {

/// The variants of `BuildDenseHistograms`, by their local memory: 128 KB, 64 KB, 32 KB, and 32 KB
/// in groups of the portable size.
enum class HistogramVariant : u8 { columns_32, columns_16, columns_8, portable };

bool can_run(const Queue& queue, HistogramVariant variant);

/// How one wave's histograms are cut into parts.
struct HistogramPlan {
  HistogramVariant variant;
  u32 part_rows;
  u32 parts;  // an upper bound
  bool has_multipart_jobs;
  u64 expected_rows;
};

/// Sets each job's `first_part`. With `sharded`, the built child may hold all of a worker's rows.
HistogramPlan plan_histograms(const Queue& queue, const PackedBins& packed_bins,
                              std::span<Job> jobs, bool sharded);

struct HistogramInputs {
  const BinnedTable& table;
  const PackedBins& packed_bins;
  Span<const u32> row_index;
  Span<const GradientPair> pairs;
  u32 min_data_in_leaf;
  i32 constant_hessian;
  u32 shift = 0;  // `word_bits` to add high words to the sums of the low ones
};

/// Fills the `built_histogram` of each job that has one.
void build_histograms(Queue& queue, const HistogramInputs& inputs, const WaveBuffers& wave,
                      const HistogramPlan& plan, Span<HistogramBin> pool);

}  // namespace tanglewood::boost
