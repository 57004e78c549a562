// Equal ids and parallel edges.
#pragma once

#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// Equal items, in ascending order of their value.
struct Groups {
  Array<u32> firsts;  // the position of each group's first item
  Array<u32> places;  // the group of each item
};

/// Ids lie below `bound`. It waits for the device.
Groups group_ids(Queue& queue, Span<const u32> ids, u32 bound);

/// Edges by source and then destination. It waits for the device.
Groups group_edges(Queue& queue, const Relation& relation);

}  // namespace tanglewood::graph
