#pragma once

#include <memory>

#include "boost/data/targets.h"
#include "boost/model/tree.h"
#include "boost/objective/loss.h"
#include "boost/sampling/bag.h"

namespace tanglewood::boost {

/// A loss bound to the targets of one data set, as they now are. They and the queue must outlive
/// it.
class Objective {
 public:
  Objective() = default;
  Objective(const Objective&) = delete;
  Objective& operator=(const Objective&) = delete;
  virtual ~Objective() = default;

  /// Queues the derivatives of the loss at `scores`. All three are [output][row].
  virtual void gradients(Span<const Real> scores, Span<f32> gradients, Span<f32> hessians) = 0;

  /// Draws random numbers from now on as if `gradients` had been called `round` times so far.
  virtual void set_round(u32 /*round*/) {}

  /// The best constant score, for `boost_from_average`.
  [[nodiscard]] virtual double starting_score(u32 /*output*/) const { return 0; }

  /// False if the labels leave nothing to learn, as for a class that never occurs.
  [[nodiscard]] virtual bool needs_training(u32 /*output*/) const { return true; }

  /// Whether the best value of a leaf is a percentile of its residuals, not a Newton step.
  [[nodiscard]] virtual bool renews_leaves() const { return false; }

  /// If `renews_leaves`, sets each leaf of a tree, before shrinkage, to that percentile over its
  /// rows in the bag. `scores` are those of its output that the gradients were taken at.
  virtual void renew_leaves(u32 /*output*/, Tree& /*tree*/, Span<const u32> /*leaves_of_rows*/,
                            const Bag& /*bag*/, Span<const Real> /*scores*/) {}
};

/// Null for a custom objective. Throws if a label or a weight does not suit the loss.
std::unique_ptr<Objective> make_objective(Queue& queue, const Parameters& parameters,
                                          const Targets& targets);

}  // namespace tanglewood::boost
