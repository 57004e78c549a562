#pragma once

#include <vector>

#include "boost/constants.kernel.h"

namespace tanglewood::boost {

/// One tree, on raw feature values. Split 0 is the root, and a negative child `c` is leaf `~c`.
struct Tree {
  struct Split {
    i32 feature = 0;  // a column of the user's table
    f32 gain = 0;
    double threshold = 0;  // `x <= threshold` goes left; unused by a categorical split
    /// Bit c is set if category c goes left. Empty for a numerical split.
    std::vector<u32> categories{};
    Missing missing = missing_none;
    bool default_left = false;
    i32 left = 0;
    i32 right = 0;
    double value = 0;
    double weight = 0;
    i64 count = 0;
  };

  struct Leaf {
    double value = 0;
    double weight = 0;
    i64 count = 0;
  };

  std::vector<Split> splits;
  std::vector<Leaf> leaves;  // one more than the splits
  double shrinkage = 1;
};

}  // namespace tanglewood::boost
