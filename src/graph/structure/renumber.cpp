#include "graph/structure/renumber.h"

#include "graph/structure/renumber.cpu.h"
#include "kernel/fill.h"
#include "kernel/scan.h"

namespace tanglewood::graph {

Renumbered renumber(Queue& queue, Span<const u32> ids, u32 bound, u32 kept) {
  const u64 count = checked_count(i64(ids.size()), "ids");
  if (count == 0) return {};
  const auto table = queue.allocate<u32>(bound);
  for (const u32 clear : {1U, 0U}) {
    launch<FindFirstPositions>(queue, {count, clear}, ids, table.as<Atomic>());
  }

  const auto first_positions = queue.allocate<u32>(count);
  const auto is_new = queue.allocate<u32>(count);
  launch<MarkFirstOccurrences>(queue, {count, kept}, ids, table, first_positions, is_new);
  const auto new_before = exclusive_sums(queue, is_new);
  const u32 distinct = queue.download(new_before.subspan(count, 1))[0];

  const Renumbered out{queue.allocate<u32>(distinct), queue.allocate<u32>(count)};
  launch<AssignNewIds>(queue, {count}, ids, first_positions, new_before, out.distinct, out.new_ids);
  return out;
}

void inverted_first_positions(Queue& queue, Span<const u32> ids, Span<u32> table) {
  fill<u32>(queue, table, 0);
  launch<FindFirstPositions>(queue, {ids.size(), 0}, ids, table.as<Atomic>());
}

CompactSources compact_sources(Queue& queue, std::span<const Relation* const> relations,
                               Span<const u32> first, u32 bound) {
  std::size_t total = first.size();
  for (const Relation* relation : relations) {
    if (relation->num_nodes(End::src) > bound) {
      fail<GraphError>("a relation has more than the ", bound, " sources of its node type");
    }
    total += relation->num_edges();
  }
  const auto ids = queue.allocate<u32>(total);
  copy<u32>(queue, first, ids.subspan(0, first.size()));
  std::size_t at = first.size();
  for (const Relation* relation : relations) {
    copy<u32>(queue, relation->ids(End::src), ids.subspan(at, relation->num_edges()));
    at += relation->num_edges();
  }

  const auto [nodes, new_ids] = renumber(queue, ids, bound, u32(first.size()));
  CompactSources out{nodes, {}};
  at = first.size();
  for (const Relation* old : relations) {
    const auto src = queue.allocate<u32>(old->num_edges());
    copy<u32>(queue, new_ids.subspan(at, src.size()), src);
    at += src.size();
    const Relation& made =
        out.relations.emplace_back(u32(nodes.size()), old->num_nodes(End::dst), src,
                                   old->ids(End::dst), EdgeOrder{false, old->sorted_by(End::dst)});
    if (old->sorted_by(End::dst) && old->has_adjacency(End::dst)) {
      const Adjacency& rows = old->adjacency(queue, End::dst);
      made.set_adjacency(End::dst, {rows.offsets, src, rows.edges});
    }
  }
  return out;
}

}  // namespace tanglewood::graph
