#pragma once

#include "boost/collective.h"
#include "boost/learner/records.kernel.h"
#include "boost/sampling/bag.h"

namespace tanglewood::boost {

/// What is known of a tree before its first split.
struct Root {
  Units units;
  Bin totals;
  u32 rows;              // in the bag, over all workers
  i32 constant_hessian;  // in units, or 0 if the rows differ
};

/// Turns a tree's gradients and hessians into integers, whose sums do not depend on their order.
class Quantiser {
 public:
  Quantiser(Queue& queue, u32 rows, Collective* collective);

  /// Waits for the totals of the bag's rows, and then lists them at the start of `order`.
  Root run(Span<const f32> gradients, Span<const f32> hessians, const Bag& bag, Span<u32> order);

  /// By row. Those outside the bag are not set.
  [[nodiscard]] Span<Pair> pairs() const { return pairs_; }

 private:
  Queue& queue_;
  Collective* collective_;
  Array<Pair> pairs_;
  Array<i64> summary_;
};

}  // namespace tanglewood::boost
