// Where bins begin and end. Each rule, down to its rounding, gives the bins that LightGBM finds.
#pragma once

#include <span>

#include "boost/data/distinct_values.h"
#include "boost/data/feature_bins.h"

namespace tanglewood::boost {

struct BinOptions {
  u32 sample_rows = 0;
  u32 max_bins = 255;
  u32 min_rows_in_bin = 3;
  u32 min_rows_in_leaf = 0;  // of the sample; a feature that cannot leave so many is not usable
  bool categorical = false;
  bool use_missing = true;
  bool zero_as_missing = false;
  std::span<const double> forced_bounds{};  // distinct; the first are taken if not all fit
};

struct FoundBins {
  FeatureBins bins;
  u32 stored_rows = 0;        // of the sample, outside the most frequent bin
  bool bad_category = false;  // some value is negative, or too large for a category
};

/// `distinct` holds the sampled values that are not zero.
FoundBins find_bins(const DistinctValues& distinct, const BinOptions& options);

}  // namespace tanglewood::boost
