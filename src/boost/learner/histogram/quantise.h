#pragma once

#include "boost/collective.h"
#include "boost/learner/histogram/quantise.kernel.h"
#include "boost/learner/tree_inputs.h"
#include "boost/parameters.h"

namespace tanglewood::boost {

/// Converts gradients and hessians to fixed point, so that sums do not depend on order.
class Quantiser {
 public:
  Quantiser(Queue& queue, u32 rows, u32 max_trees, Collective* collective);

  void configure(const Parameters& parameters);
  /// How many levels gradients are rounded to, or 0 without `use_quantized_grad`.
  [[nodiscard]] u32 levels() const { return levels_; }

  /// `min_divisor` is the least that a leaf's gradient can be divided by. `first_tree` counts the
  /// trees before these.
  void run(const TreeInputs& inputs, Real min_divisor, u32 first_tree);

  /// Most training never needs the high words, and is spared their memory and their launches.
  void allocate_high_words() {
    high_words_ = queue_.allocate<GradientPair>(pairs_.size());
    has_high_words_ = true;
  }
  [[nodiscard]] bool has_high_words() const { return has_high_words_; }

  /// Throws an error that names the first value that is not finite.
  [[noreturn]] void report_not_finite(const TreeInputs& inputs) const;

  /// [tree][row]. Those outside the bag are not set.
  [[nodiscard]] Span<GradientPair> pairs() const { return pairs_; }
  [[nodiscard]] Span<const GradientPair> high_words() const { return high_words_; }

  // By tree, over all workers.
  [[nodiscard]] Span<const u32> extremes() const { return extremes_; }
  [[nodiscard]] Span<const RowTotals> totals() const { return totals_; }
  [[nodiscard]] Span<const HistogramBin> wide_totals() const { return wide_totals_; }

 private:
  void allreduce_extremes();

  Queue& queue_;
  u32 rows_;
  Collective* collective_;
  u32 levels_ = 0;
  bool is_stochastic_ = false;
  u32 seed_ = 0;
  Array<GradientPair> pairs_;
  Array<GradientPair> high_words_;
  bool has_high_words_ = false;  // also on a worker without rows
  Array<i64> summary_;           // holds the three below, so that one launch clears them
  Span<HistogramBin> wide_totals_;
  Span<u32> extremes_;
  Span<RowTotals> totals_;
};

}  // namespace tanglewood::boost
