// Relations made of the edges of others. None of these waits for the device.
#pragma once

#include <span>

#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// A relation, and the offsets that are added to its source and destination ids.
struct ShiftedRelation {
  const Relation* relation;
  u32 first_src;
  u32 first_dst;
};

/// Concatenates the edges of the parts, among `num_src` and `num_dst` nodes.
Relation join(Queue& queue, std::span<const ShiftedRelation> parts, u32 num_src, u32 num_dst);

/// The disjoint union of the parts.
Relation batch(Queue& queue, std::span<const Relation* const> parts);

/// The edges, and then a self-loop at each node.
Relation with_self_loops(Queue& queue, const Relation& relation);

/// The edges with these valid ids, in this order, among the same nodes.
Relation select_edges(Queue& queue, const Relation& relation, Span<const u32> edges);

}  // namespace tanglewood::graph
