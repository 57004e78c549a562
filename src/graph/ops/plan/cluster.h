#pragma once

#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// Each node's cluster, as the id of a representative node. The nodes of a cluster share many
/// neighbours, so visiting them together improves the cache hit rate.
Array<u32> find_clusters(Queue& queue, const Adjacency& adjacency);

}  // namespace tanglewood::graph
