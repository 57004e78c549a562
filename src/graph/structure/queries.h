// Queries on some of a relation's nodes. All ids must be valid.
#pragma once

#include "graph/structure/relation.h"

namespace tanglewood::graph {

/// Edges grouped by the nodes of a list. At that end, `relation` numbers nodes by their position in
/// the list; the other end keeps its ids.
struct FoundEdges {
  Relation relation;
  Array<u32> edges;  // their ids in the relation that they came from
};

/// Every edge that has one of `nodes` at this end, by position in `nodes` and then by edge id.
FoundEdges edges_at(Queue& queue, const Relation& relation, End end, Span<const u32> nodes);

Array<u32> degrees_at(Queue& queue, const Relation& relation, End end, Span<const u32> nodes);

/// For each pair of nodes, the lowest id of an edge between them, or `no_id`.
Array<u32> first_edges(Queue& queue, const Relation& relation, Span<const u32> src,
                       Span<const u32> dst);

/// The ids of all the edges between each pair in turn. It waits for the device.
Array<u32> edges_between(Queue& queue, const Relation& relation, Span<const u32> src,
                         Span<const u32> dst);

/// A CSR matrix with given row lengths, whose entries a kernel fills in.
struct CsrBuilder {
  /// Waits for the device, to learn the total.
  CsrBuilder(Queue& queue, Span<const u32> lengths);

  [[nodiscard]] FoundEdges found(Queue& queue, const Relation& from, End end) const;

  Array<u32> starts;
  Array<u32> rows;
  Array<u32> neighbors;
  Array<u32> edges;
};

}  // namespace tanglewood::graph
