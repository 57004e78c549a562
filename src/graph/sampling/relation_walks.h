// Random walks over a graph's own relations. A seed gives the same walks on every device.
#pragma once

#include <span>

#include "graph/structure/relation.h"

namespace tanglewood::graph {

struct WalkStep {
  const Relation* relation;
  /// One for each edge, as float32, float64, uint8 or bool; or none. An edge whose weight is not
  /// positive is never taken.
  Values weights{};
};

struct RelationWalkOptions {
  u64 seed = 0;
  /// For each step, the probability that a walk ends before it; or none.
  Span<const f32> restarts{};
  /// node2vec's bias, as in `WalkOptions`.
  double p = 1;
  double q = 1;
};

/// `traces` has a row of `steps.size() + 1` int32 or int64 ids for each walk, which starts with a
/// valid node. This fills the rest, and unless `edges` is empty a row of that with the edges taken.
/// Both hold -1 once a walk has ended. It does not wait for the device.
void walk_relations(Queue& queue, std::span<const WalkStep> steps,
                    const RelationWalkOptions& options, Values traces, Values edges);

}  // namespace tanglewood::graph
