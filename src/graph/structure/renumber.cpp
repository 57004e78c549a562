#include "graph/structure/renumber.h"

#include "graph/structure/renumber.kernel.h"
#include "kernel/fill.h"
#include "kernel/scan.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

// One thread that stores, from the last id to the first, beats a few that compete for the words.
static void run_on_cpu(CpuLaunch<ClaimIds> launch, const u32* ids, Atomic* table) {
  const ClaimIds::Params p = launch.params;
  if (launch.thread_pool.size() > 4) {
    return launch.thread_pool.ranges(p.count, 8192, [=](u64 begin, u64 end) {
      for (u64 i = begin; i < end; ++i) ClaimIds::item(i, p, ids, table);
    });
  }
  for (u64 i = p.clear != 0 ? 0 : p.count; i-- > 0;) {
    __builtin_prefetch(table + ids[i - min_of<u64>(i, 32)], 1);
    atomic_store(table + ids[i], ~u32(i));
  }
}

Renumbered renumber(Queue& queue, Span<const u32> ids, u32 bound, u32 kept) {
  const u64 count = checked_count(i64(ids.size()), "ids");
  if (count == 0) return {};
  const auto table = queue.allocate<u32>(bound);
  for (const u32 clear : {1U, 0U}) launch<ClaimIds>(queue, {count, clear}, ids, table.as<Atomic>());

  const auto origins = queue.allocate<u32>(count);
  const auto is_new = queue.allocate<u32>(count);
  launch<FindOrigins>(queue, {count, kept}, ids, table, origins, is_new);
  const auto new_before = exclusive_sums(queue, is_new);
  const u32 distinct = queue.download(new_before.subspan(count, 1))[0];

  const Renumbered out{queue.allocate<u32>(distinct), queue.allocate<u32>(count)};
  launch<PlaceIds>(queue, {count}, ids, origins, new_before, out.distinct, out.places);
  return out;
}

void find_inverted_places(Queue& queue, Span<const u32> ids, Span<u32> table) {
  fill<u32>(queue, table, 0);
  launch<ClaimIds>(queue, {ids.size(), 0}, ids, table.as<Atomic>());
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

  const auto [nodes, places] = renumber(queue, ids, bound, u32(first.size()));
  CompactSources out{nodes, {}};
  at = first.size();
  for (const Relation* old : relations) {
    const auto src = queue.allocate<u32>(old->num_edges());
    copy<u32>(queue, places.subspan(at, src.size()), src);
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
