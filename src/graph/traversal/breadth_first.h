// Searches along the out-edges of a square relation. Every device finds the same order.
#pragma once

#include <vector>

#include "graph/structure/relation.h"

namespace tanglewood::graph {

struct Levels {
  Array<u32> nodes;  // the sources, and then each level in order of discovery
  Array<u32> edges;  // for each node after the sources, the edge that found it
  std::vector<u32> sizes;
};

/// The nodes by their distance from valid and distinct sources. It waits for the device.
Levels breadth_first(Queue& queue, const Relation& relation, Span<const u32> sources);

/// The same, but a node is found by the last of its in-edges. The sources are the nodes that have
/// none. A node on or behind a cycle is never found.
Levels topological(Queue& queue, const Relation& relation);

/// Fills a row of `distances` for each valid root, with -1 where no path leads, and returns the
/// greatest. Unless it is empty, `paths` has that many edge ids for each distance, padded with -1.
u32 shortest_paths(Queue& queue, const Relation& relation, Span<const u32> roots,
                   Span<i64> distances, Span<i64> paths = {});

}  // namespace tanglewood::graph
