#pragma once

#include "boost/learner/grow/wave.h"
#include "boost/learner/histogram/histogram.kernel.h"
#include "boost/learner/histogram/packed_bins.h"

namespace tanglewood::boost {

/// The variants of `BuildDenseHistograms`, by their local memory: 128 KB, 64 KB, 32 KB, and 32 KB
/// in groups of the portable size.
enum class HistogramVariant : u8 { columns_32, columns_16, columns_8, portable };

bool can_run(const Queue& queue, HistogramVariant variant);

struct HistogramMethod {
  HistogramVariant variant;
  bool has_teams = false;  // see `BuildDenseHistograms`
};

/// The fastest that the device can run, for a wave.
HistogramMethod method_for(const Queue& queue, PackedShape shape, const Wave& wave);

struct HistogramInputs {
  const BinnedTable& table;
  PackedView packed;
  Span<const u32> row_index;
  u32 min_data_in_leaf;
  HistogramMethod method;
  bool sums_entries = true;  // of sparse features, which only one page of a wave may do
  u32 levels = 0;            // if the low words hold levels, how many there are
};

/// Sums rows into the `built_histogram` of each job that has one.
class HistogramBuilder {
 public:
  /// `max_jobs` is over all trees.
  HistogramBuilder(Queue& queue, u32 max_jobs);

  /// High words must follow the low words of the same wave.
  void run(const HistogramInputs& inputs, const Wave& wave, HistogramTerms terms,
           Span<const GradientPair> pairs, Span<HistogramBin> pool);

 private:
  Queue* queue_;
  Array<BuiltChild> children_;
  Array<Cut> cuts_;
};

}  // namespace tanglewood::boost
