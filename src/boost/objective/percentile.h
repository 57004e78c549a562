#pragma once

#include <vector>

#include "boost/collective.h"
#include "boost/sampling/bag.h"
#include "kernel/real.kernel.h"

namespace tanglewood::boost {

/// LightGBM's percentiles of residuals, over the rows of all workers.
struct Percentiles {
  Queue& queue;
  Collective* collective;
  Array<f32> labels;
  Array<f32> weights;
  double total_weight;  // 0 without weights, which have a different formula
  double alpha;

  [[nodiscard]] double of_labels() const;

  /// Of label minus score, in each leaf. NaN for a leaf with no weight in the bag. With no
  /// `leaves_of_rows` there is one leaf, and no scores.
  [[nodiscard]] std::vector<double> of_leaves(u32 leaves, Span<const u32> leaves_of_rows,
                                              const Bag& bag, Span<const Real> scores) const;
};

}  // namespace tanglewood::boost
