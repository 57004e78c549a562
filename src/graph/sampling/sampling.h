// Neighbour sampling and negative sampling. A seed gives the same sample on every device and thread
// count.
#pragma once

#include "graph/structure/queries.h"

namespace tanglewood::graph {

struct SampleOptions {
  /// Edges for each node; `no_id` takes all that are eligible.
  u32 fanout = no_id;
  bool replace = false;
  u64 seed = 0;
  /// One for each edge, or none. An edge whose weight is not positive is never drawn.
  Span<const f32> weights{};
  /// Edges that are never drawn, and so do not use up the fan-out.
  Span<const u32> excluded{};
};

/// A sample of the edges that have one of `nodes` at this end. It waits for the device.
FoundEdges sample_edges(Queue& queue, const Relation& relation, End end, Span<const u32> nodes,
                        const SampleOptions& options);

/// Independent ids, uniform below `bound`. Given `count` counters, equal ones draw the same id.
Array<u32> random_ids(Queue& queue, u32 count, u32 bound, u64 seed, Span<const u32> counters = {});

}  // namespace tanglewood::graph
