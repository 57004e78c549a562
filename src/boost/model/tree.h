#pragma once

#include <cmath>
#include <vector>

#include "boost/constants.kernel.h"

namespace tanglewood::boost {

/// What a leaf of a linear tree gives: a constant, plus a coefficient times each of some features.
struct LinearModel {
  struct Term {
    u32 feature = 0;
    double coefficient = 0;
  };

  double constant = 0;
  std::vector<Term> terms{};

  /// For the row whose values `value_of(feature)` gives, or `if_nan` if a term has NaN.
  [[nodiscard]] double output(const auto& value_of, double if_nan) const {
    double sum = constant;
    for (const Term& term : terms) {
      const double x = value_of(term.feature);
      if (std::isnan(x)) return if_nan;
      sum += term.coefficient * x;
    }
    return sum;
  }
};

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
  /// One for each leaf, or none. A leaf's value then serves only the rows that its model cannot.
  std::vector<LinearModel> linear{};

  [[nodiscard]] bool is_linear() const { return !linear.empty(); }
};

}  // namespace tanglewood::boost
