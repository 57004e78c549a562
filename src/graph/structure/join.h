// Relations made of the edges of others. None of these waits for the device.
#pragma once

#include <span>

#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// A relation, and the ids that its first source and first destination get.
struct Placed {
  const Relation* relation;
  u32 first_src;
  u32 first_dst;
};

/// The edges of each part in turn, among so many nodes.
Relation join(Queue& queue, std::span<const Placed> parts, u32 num_src, u32 num_dst);

/// The parts side by side, each with nodes of its own.
Relation batch(Queue& queue, std::span<const Relation* const> parts);

/// The edges, and then a loop at each node.
Relation with_self_loops(Queue& queue, const Relation& relation);

/// The edges with these valid ids, in this order, among the same nodes.
Relation select_edges(Queue& queue, const Relation& relation, Span<const u32> edges);

}  // namespace tanglewood::graph
