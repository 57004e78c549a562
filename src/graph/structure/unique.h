// Sort-based deduplication of ids and of parallel edges.
#pragma once

#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// The distinct items in ascending order, as NumPy's `unique` describes them.
struct Unique {
  Array<u32> firsts;   // the position of each one's first occurrence
  Array<u32> inverse;  // for each item, the index of its distinct item
  Array<u32> order;    // the positions of all items, sorted
};

/// Ids lie below `bound`. It waits for the device.
Unique unique_ids(Queue& queue, Span<const u32> ids, u32 bound);

/// Edges by source and then destination. It waits for the device.
Unique unique_edges(Queue& queue, const Relation& relation);

}  // namespace tanglewood::graph
