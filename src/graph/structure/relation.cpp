#include "graph/structure/relation.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernel/scan.h"
#include "kernel/sort.h"

namespace tanglewood::graph {
namespace {

/// On the CPU, for so few edges that the passes of a radix sort would cost more than its work.
Adjacency counting_sort(Queue& queue, Span<const u32> keys, Span<const u32> others, u32 rows) {
  const std::vector<u32> own = queue.download(keys);
  const std::vector<u32> other = queue.download(others);
  std::vector<u32> offsets(rows + 1);
  for (const u32 row : own) ++offsets[row];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  std::vector<u32> neighbors(own.size());
  std::vector<u32> edges(own.size());
  for (auto edge = u32(own.size()); edge-- > 0;) {
    const u32 at = --offsets[own[edge]];
    neighbors[at] = other[edge];
    edges[at] = edge;
  }
  return {queue.upload(offsets), queue.upload(neighbors), queue.upload(edges)};
}

}  // namespace

Relation::Relation(u32 num_src, u32 num_dst, Array<u32> src, Array<u32> dst, EdgeOrder order) {
  if (src.size() != dst.size()) {
    fail<GraphError>("there are ", src.size(), " sources but ", dst.size(), " destinations");
  }
  checked_count(i64(src.size()), "edges");
  sides_ = {
      std::make_shared<Side>(checked_count(num_src, "nodes"), std::move(src), order.sorted_by_src),
      std::make_shared<Side>(checked_count(num_dst, "nodes"), std::move(dst), order.sorted_by_dst)};
}

Relation Relation::of_segments(Queue& queue, Span<const u32> lengths, u32 total) {
  const auto offsets = exclusive_sums(queue, lengths);
  const auto items = iota(queue, total);
  Relation segments(total, u32(lengths.size()), items, csr_to_coo(queue, offsets, total),
                    {true, true});
  segments.set_adjacency(End::dst, {offsets, items, items});
  return segments;
}

const Adjacency& Relation::adjacency(Queue& queue, End end) const {
  return side(end).adjacency.get([&]() -> Adjacency {
    const u32 rows = num_nodes(end);
    const Array<u32>& others = ids(opposite(end));
    if (sorted_by(end)) {
      return {coo_to_csr(queue, ids(end), rows), others, iota(queue, num_edges())};
    }
    if (queue.capabilities().runs_cpu_loops && std::max(rows, num_edges()) <= 1U << 15) {
      return counting_sort(queue, ids(end), others, rows);
    }
    const auto [sorted, edges] = sort_pairs(queue, ids(end), {}, rows);
    return {coo_to_csr(queue, sorted, rows), gather(queue, others, edges), edges};
  });
}

void Relation::set_adjacency(End end, Adjacency known) const {
  side(end).adjacency.get([&] { return std::move(known); });
}

SortedPairs Relation::sorted_by_ends(Queue& queue) const {
  const auto by_dst = sort_pairs(queue, ids(End::dst), {}, num_nodes(End::dst)).values;
  return sort_pairs(queue, gather(queue, ids(End::src), by_dst), by_dst, num_nodes(End::src));
}

const Adjacency& Relation::sorted_csr(Queue& queue) const {
  return side(End::src).sorted_csr.get([&]() -> Adjacency {
    const u32 rows = num_nodes(End::src);
    const auto [sorted, edges] = sorted_by_ends(queue);
    return {coo_to_csr(queue, sorted, rows), gather(queue, ids(End::dst), edges), edges};
  });
}

const Array<u32>& Relation::degrees(Queue& queue, End end) const {
  return side(end).degrees.get([&] { return row_lengths(queue, adjacency(queue, end).offsets); });
}

DegreeRange Relation::degree_range(Queue& queue, End end) const {
  return side(end).degree_range.get([&]() -> DegreeRange {
    if (num_edges() == 0) return {0, 0};
    const Values values{degrees(queue, end).buffer(), Scalar::int32};
    const ImportedIds seen = import_ids(queue, values, max_count, "degree");
    return {seen.min_id, seen.bound - 1};
  });
}

void Relation::set_degree_range(End end, DegreeRange known) const {
  side(end).degree_range.get([&] { return known; });
}

u32 Relation::degree_bound(End end) const {
  const DegreeRange* known = side(end).degree_range.find();
  return known != nullptr ? known->max : num_edges();
}

Relation Relation::with_row_order(Queue& queue, End end, const Array<u32>& edges) const {
  Relation other(num_nodes(End::src), num_nodes(End::dst), ids(End::src), ids(End::dst));
  other.set_adjacency(end, {coo_to_csr(queue, gather(queue, ids(end), edges), num_nodes(end)),
                            gather(queue, ids(opposite(end)), edges), edges, true});
  if (const Array<u32> kept = row_order(opposite(end)); !kept.empty()) {
    other.set_adjacency(opposite(end), adjacency(queue, opposite(end)));
  }
  return other;
}

Array<u32> Relation::row_order(End end) const {
  const Adjacency* rows = side(end).adjacency.find();
  return rows != nullptr && rows->is_reordered ? rows->edges : Array<u32>();
}

Relation Relation::reversed() const {
  Relation other = *this;
  std::swap(other.sides_[0], other.sides_[1]);
  return other;
}

Relation Relation::resized(u32 num_src, u32 num_dst) const {
  if (num_src == num_nodes(End::src) && num_dst == num_nodes(End::dst)) return *this;
  if (num_src < num_nodes(End::src) || num_dst < num_nodes(End::dst)) {
    fail<GraphError>("edges among ", num_nodes(End::src), " and ", num_nodes(End::dst),
                     " nodes do not fit among ", num_src, " and ", num_dst);
  }
  return {num_src, num_dst, ids(End::src), ids(End::dst), order()};
}

}  // namespace tanglewood::graph
