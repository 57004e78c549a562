#pragma once

#include "boost/collective.h"
#include "boost/learner/records.kernel.h"
#include "boost/sampling/bag.h"

namespace tanglewood::boost {

/// What is known of a tree before its first split.
struct RootStats {
  FixedPointUnits units;
  HistogramBin totals;
  u32 rows;              // in the bag, over all workers
  i32 constant_hessian;  // in fixed point, or 0 if the rows differ
  bool has_high_words;
};

/// Converts a tree's gradients and hessians to fixed point, so that sums do not depend on order.
class Quantiser {
 public:
  Quantiser(Queue& queue, u32 rows, Collective* collective);

  /// Waits for the totals of the bag's rows, and then lists them at the start of `row_index`.
  /// `min_divisor` is the least that a leaf's gradient can be divided by.
  RootStats run(Span<const f32> gradients, Span<const f32> hessians, const Bag& bag,
                double min_divisor, Span<u32> row_index);

  /// By row. Those outside the bag are not set.
  [[nodiscard]] Span<GradientPair> pairs() const { return pairs_; }
  [[nodiscard]] Span<const GradientPair> high_words() const { return high_words_; }

 private:
  Queue& queue_;
  Collective* collective_;
  Array<GradientPair> pairs_;
  Array<GradientPair> high_words_;  // from the first tree that needs them
  Array<i64> summary_;
};

}  // namespace tanglewood::boost
