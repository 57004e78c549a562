#pragma once

#include "boost/learner/grow/wave.h"
#include "boost/learner/histogram/histogram.kernel.h"
#include "boost/learner/histogram/packed_bins.h"
#include "boost/learner/histogram/parts.kernel.h"

namespace tanglewood::boost {

/// The variants of `BuildDenseHistograms`, by their local memory: 128 KB, 64 KB, 32 KB, and 32 KB
/// in groups of the portable size.
enum class HistogramVariant : u8 { columns_32, columns_16, columns_8, portable };

bool can_run(const Queue& queue, HistogramVariant variant);

/// The widest that the device can run and the packed columns can fill more than half of.
HistogramVariant variant_for(const Queue& queue, PackedShape shape);

/// For waves that `trees` trees share.
PartSizing part_sizing(const Queue& queue, PackedShape shape, u32 trees, bool sharded);

struct HistogramInputs {
  const BinnedTable& table;
  const PackedBins& packed_bins;
  Span<const u32> row_index;
  u32 min_data_in_leaf;
  HistogramVariant variant;
};

/// Sums `pairs` into the `built_histogram` of each job that has one.
void build_histograms(Queue& queue, const HistogramInputs& inputs, const Wave& wave,
                      HistogramTerms terms, Span<const GradientPair> pairs,
                      Span<HistogramBin> pool);

}  // namespace tanglewood::boost
