#pragma once

#include "kernel/dialect.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::graph {

struct WalkOptions {
  u32 steps = 0;
  /// A step back has the weight 1 / p, and one to a node without an edge to the previous one 1 / q.
  double p = 1;
  double q = 1;
  bool rows_are_sorted = false;  // which makes the search for such an edge quicker
  u64 seed = 0;
};

/// node2vec's weights of a step, of which the greatest is 1.
struct WalkBias {
  /// Throws unless both are positive.
  WalkBias(double p, double q);

  f32 of_back, of_near, of_away;
  bool is_biased;
};

/// Walks from each of `starts` over a CSR. Each walk fills `steps + 1` of `nodes`, and `steps` of
/// `edges` with positions in `neighbors`. At a dead end the node repeats and the edge is -1. It
/// waits for the device, and throws if a walk met an id or an offset that is not valid.
void take_walks(Queue& queue, Span<const i64> offsets, Span<const i64> neighbors,
                Span<const i64> starts, const WalkOptions& options, Span<i64> nodes,
                Span<i64> edges);

}  // namespace tanglewood::graph
