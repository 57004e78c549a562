#include "graph/structure/join.h"

#include <array>
#include <tuple>
#include <vector>

#include "graph/structure/join.cpu.h"

namespace tanglewood::graph {
namespace {

Array<u32> join_end(Queue& queue, std::span<const ShiftedRelation> parts, End end, u32 total) {
  const auto joined = queue.allocate<u32>(total);
  std::size_t done = 0;
  for (std::size_t first = 0; first < parts.size(); first += JoinIds::parts) {
    JoinIds::Params params{};
    std::array<Span<const u32>, JoinIds::parts> ids;
    for (u32 k = 0; k < JoinIds::parts; ++k) {
      params.starts[k] = u32(params.count);
      if (first + k >= parts.size()) continue;
      const ShiftedRelation& part = parts[first + k];
      params.shifts[k] = end == End::src ? part.first_src : part.first_dst;
      ids[k] = part.relation->ids(end);
      params.count += ids[k].size();
    }
    const auto out = joined.subspan(done, params.count);
    std::apply([&](auto... each) { launch<JoinIds>(queue, params, out, each...); }, ids);
    done += params.count;
  }
  return joined;
}

Relation join_in_order(Queue& queue, std::span<const ShiftedRelation> parts, u32 num_src,
                       u32 num_dst, EdgeOrder order) {
  i64 edges = 0;
  for (const auto& [relation, first_src, first_dst] : parts) {
    if (u64{first_src} + relation->num_nodes(End::src) > num_src ||
        u64{first_dst} + relation->num_nodes(End::dst) > num_dst) {
      fail<GraphError>("a relation does not fit among ", num_src, " and ", num_dst, " nodes");
    }
    edges += relation->num_edges();
  }
  const u32 total = checked_count(edges, "edges");
  return {num_src, num_dst, join_end(queue, parts, End::src, total),
          join_end(queue, parts, End::dst, total), order};
}

}  // namespace

Relation join(Queue& queue, std::span<const ShiftedRelation> parts, u32 num_src, u32 num_dst) {
  return join_in_order(queue, parts, num_src, num_dst, {});
}

Relation batch(Queue& queue, std::span<const Relation* const> parts) {
  std::vector<ShiftedRelation> shifted;
  shifted.reserve(parts.size());
  u32 num_src = 0;
  u32 num_dst = 0;
  EdgeOrder order{true, true};
  for (const Relation* part : parts) {
    shifted.push_back({part, num_src, num_dst});
    num_src = checked_count(i64{num_src} + part->num_nodes(End::src), "nodes");
    num_dst = checked_count(i64{num_dst} + part->num_nodes(End::dst), "nodes");
    order.sorted_by_src &= part->sorted_by(End::src);
    order.sorted_by_dst &= part->sorted_by(End::dst);
  }
  return join_in_order(queue, shifted, num_src, num_dst, order);
}

Relation with_self_loops(Queue& queue, const Relation& relation) {
  const u32 nodes = relation.num_nodes(End::src);
  const auto each = iota(queue, nodes);
  const Relation loops(nodes, nodes, each, each);
  const std::array<ShiftedRelation, 2> parts{{{&relation, 0, 0}, {&loops, 0, 0}}};
  return join(queue, parts, nodes, relation.num_nodes(End::dst));
}

Relation select_edges(Queue& queue, const Relation& relation, Span<const u32> edges) {
  return {relation.num_nodes(End::src), relation.num_nodes(End::dst),
          gather(queue, relation.ids(End::src), edges),
          gather(queue, relation.ids(End::dst), edges)};
}

}  // namespace tanglewood::graph
