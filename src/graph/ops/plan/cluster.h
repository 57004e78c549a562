#pragma once

#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// For each node, the id of a node that stands for its cluster. Nodes of one cluster share many
/// neighbours, so visiting them together finds those neighbours in cache.
Array<u32> find_clusters(Queue& queue, const Adjacency& adjacency);

}  // namespace tanglewood::graph
