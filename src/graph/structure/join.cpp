#include "graph/structure/join.h"

#include <tuple>
#include <vector>

#include "graph/structure/join.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

template <class... Parts>
static void run_on_cpu(CpuLaunch<JoinIds> launch, u32* joined, const Parts*... parts) {
  const std::array<const u32*, JoinIds::parts> from{parts...};
  const JoinIds::Params& p = launch.params;
  launch.thread_pool.ranges(p.count, 1 << 16, [&](u64 begin, u64 end) {
    for (u32 part = 0; part < JoinIds::parts; ++part) {
      const u64 start = p.starts[part];
      const u64 stop = min_of<u64>(end, part + 1 < JoinIds::parts ? p.starts[part + 1] : p.count);
      const u32 shift = p.shifts[part];
      for (u64 i = max_of(begin, start); i < stop; ++i) joined[i] = from[part][i - start] + shift;
    }
  });
}

namespace {

Array<u32> join_end(Queue& queue, std::span<const Placed> parts, End end, u32 total) {
  const auto joined = queue.allocate<u32>(total);
  std::size_t done = 0;
  for (std::size_t first = 0; first < parts.size(); first += JoinIds::parts) {
    JoinIds::Params params{};
    std::array<Span<const u32>, JoinIds::parts> ids;
    for (u32 k = 0; k < JoinIds::parts; ++k) {
      params.starts[k] = u32(params.count);
      if (first + k >= parts.size()) continue;
      const Placed& part = parts[first + k];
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

Relation join_in_order(Queue& queue, std::span<const Placed> parts, u32 num_src, u32 num_dst,
                       EdgeOrder order) {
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

Relation join(Queue& queue, std::span<const Placed> parts, u32 num_src, u32 num_dst) {
  return join_in_order(queue, parts, num_src, num_dst, {});
}

Relation batch(Queue& queue, std::span<const Relation* const> parts) {
  std::vector<Placed> placed;
  placed.reserve(parts.size());
  u32 num_src = 0;
  u32 num_dst = 0;
  EdgeOrder order{true, true};
  for (const Relation* part : parts) {
    placed.push_back({part, num_src, num_dst});
    num_src = checked_count(i64{num_src} + part->num_nodes(End::src), "nodes");
    num_dst = checked_count(i64{num_dst} + part->num_nodes(End::dst), "nodes");
    order.sorted_by_src &= part->sorted_by(End::src);
    order.sorted_by_dst &= part->sorted_by(End::dst);
  }
  return join_in_order(queue, placed, num_src, num_dst, order);
}

Relation with_self_loops(Queue& queue, const Relation& relation) {
  const u32 nodes = relation.num_nodes(End::src);
  const auto each = iota(queue, nodes);
  const Relation loops(nodes, nodes, each, each);
  const std::array<Placed, 2> parts{{{&relation, 0, 0}, {&loops, 0, 0}}};
  return join(queue, parts, nodes, relation.num_nodes(End::dst));
}

Relation select_edges(Queue& queue, const Relation& relation, Span<const u32> edges) {
  return {relation.num_nodes(End::src), relation.num_nodes(End::dst),
          gather(queue, relation.ids(End::src), edges),
          gather(queue, relation.ids(End::dst), edges)};
}

}  // namespace tanglewood::graph
