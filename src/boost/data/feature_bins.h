#pragma once

#include <vector>

#include "boost/constants.kernel.h"

namespace tanglewood::boost {

/// How the values of one feature become bins.
struct FeatureBins {
  u32 count = 1;
  bool usable = false;  // false if it can never be split
  bool categorical = false;
  Missing missing = missing_none;
  u32 zero_bin = 0;
  /// The bin that holds at least 70% of the sample, or else the zero bin, as in LightGBM.
  /// Histograms get it by subtraction from the node's total.
  u32 most_freq_bin = 0;
  /// Numerical: each bin's upper bound, which is the threshold of a split after it. With
  /// `missing_nan` the last bin holds NaN and has no bound.
  std::vector<double> bounds;
  /// Categorical: each bin's category. Bin 0 takes NaN, negatives and leftovers, and holds -1.
  std::vector<i32> categories;
  double min = 0;
  double max = 0;
};

}  // namespace tanglewood::boost
