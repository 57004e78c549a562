#include "graph/structure/queries.h"

#include "graph/structure/queries.kernel.h"
#include "kernel/scan.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

CsrBuilder::CsrBuilder(Queue& queue, Span<const u32> lengths)
    : starts(exclusive_sums(queue, lengths)) {
  const u32 total = checked_count(queue.download(starts.subspan(lengths.size(), 1))[0], "edges");
  rows = csr_to_coo(queue, starts, total);
  neighbors = queue.allocate<u32>(total);
  edges = queue.allocate<u32>(total);
}

FoundEdges CsrBuilder::found(Queue& queue, const Relation& from, End end) const {
  const Relation by_dst(from.num_nodes(opposite(end)), u32(starts.size() - 1), neighbors, rows,
                        {.sorted_by_dst = true});
  by_dst.set_adjacency(End::dst, {starts, neighbors, iota(queue, rows.size())});
  return {end == End::dst ? by_dst : by_dst.reversed(), edges};
}

Array<u32> degrees_at(Queue& queue, const Relation& relation, End end, Span<const u32> nodes) {
  auto degrees = queue.allocate<u32>(nodes.size());
  launch<DegreesAt>(queue, {nodes.size()}, relation.adjacency(queue, end).offsets, nodes, degrees);
  return degrees;
}

FoundEdges edges_at(Queue& queue, const Relation& relation, End end, Span<const u32> nodes) {
  const Adjacency& all = relation.adjacency(queue, end);
  const CsrBuilder out(queue, degrees_at(queue, relation, end, nodes));
  launch<SliceRows>(queue, {out.rows.size()}, all.offsets, all.neighbors, all.edges, nodes,
                    out.starts, out.rows, out.neighbors, out.edges);
  return out.found(queue, relation, end);
}

namespace {

struct FoundPairs {
  Array<u32> begins;
  Array<u32> lengths;
  Array<u32> firsts;
};

FoundPairs find_pairs(Queue& queue, const Adjacency& out, Span<const u32> src,
                      Span<const u32> dst) {
  const std::size_t count = src.size();
  if (count != dst.size()) {
    fail<GraphError>("there are ", count, " sources but ", dst.size(), " destinations");
  }
  FoundPairs found{queue.allocate<u32>(count), queue.allocate<u32>(count),
                   queue.allocate<u32>(count)};
  launch<FindPairs>(queue, {count}, out.offsets, out.neighbors, out.edges, src, dst, found.begins,
                    found.lengths, found.firsts);
  return found;
}

}  // namespace

Array<u32> first_edges(Queue& queue, const Relation& relation, Span<const u32> src,
                       Span<const u32> dst) {
  return find_pairs(queue, relation.sorted_csr(queue), src, dst).firsts;
}

Array<u32> edges_between(Queue& queue, const Relation& relation, Span<const u32> src,
                         Span<const u32> dst) {
  const Adjacency& all = relation.sorted_csr(queue);
  const FoundPairs pairs = find_pairs(queue, all, src, dst);
  const CsrBuilder out(queue, pairs.lengths);
  launch<SliceRows>(queue, {out.rows.size()}, pairs.begins, all.neighbors, all.edges,
                    iota(queue, src.size()), out.starts, out.rows, out.neighbors, out.edges);
  return out.edges;
}

}  // namespace tanglewood::graph
