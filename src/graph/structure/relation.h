#pragma once

#include <array>
#include <memory>

#include "graph/structure/cache.h"
#include "graph/structure/ids.h"
#include "kernel/sort.h"

namespace tanglewood::graph {

enum class End : u8 { src, dst };

constexpr End opposite(End end) { return end == End::src ? End::dst : End::src; }

/// The edges of each node at one end: CSR for sources, CSC for destinations.
struct Adjacency {
  Array<u32> offsets;    // one for each node, and then the number of edges
  Array<u32> neighbors;  // the node at the other end
  Array<u32> edges;
  /// A row is in order of edge id, unless a user has sorted it. Copies must then keep the order.
  bool is_reordered = false;
};

struct DegreeRange {
  u32 min;
  u32 max;
};

/// Which ends are known to be sorted. A sorted end needs no sort for its adjacency.
struct EdgeOrder {
  bool sorted_by_src = false;
  bool sorted_by_dst = false;
};

struct PlanCache;

/// A bipartite graph on one device, in COO form, with CSR and CSC built on first use. It is
/// immutable, and copies share its arrays and caches.
class Relation {
 public:
  /// The ids must be valid, and nothing may write to them afterwards.
  Relation(u32 num_src, u32 num_dst, Array<u32> src, Array<u32> dst, EdgeOrder order = {});

  /// Edge i leads from item i to the segment that holds it. `lengths` must add up to `total`.
  static Relation of_segments(Queue& queue, Span<const u32> lengths, u32 total);

  [[nodiscard]] u32 num_nodes(End end) const { return side(end).nodes; }
  [[nodiscard]] u32 num_edges() const { return u32(ids(End::src).size()); }

  /// The node at this end of each edge.
  [[nodiscard]] const Array<u32>& ids(End end) const { return side(end).ids; }
  [[nodiscard]] bool sorted_by(End end) const { return side(end).sorted; }
  [[nodiscard]] EdgeOrder order() const { return {sorted_by(End::src), sorted_by(End::dst)}; }

  const Adjacency& adjacency(Queue& queue, End end) const;
  [[nodiscard]] bool has_adjacency(End end) const { return side(end).adjacency.find() != nullptr; }
  /// Skips the sort, for a caller that already has exactly the arrays that it would give.
  void set_adjacency(End end, Adjacency known) const;

  /// Each edge's source and id, in order of source, then of destination and then of id.
  [[nodiscard]] SortedPairs sorted_by_ends(Queue& queue) const;
  /// The adjacency of the sources, but with each row in order of destination and then of edge id.
  const Adjacency& sorted_csr(Queue& queue) const;

  const Array<u32>& degrees(Queue& queue, End end) const;
  /// Zeros without nodes. The first call waits for the device.
  DegreeRange degree_range(Queue& queue, End end) const;
  /// Skips that wait, for a caller that knows the answer.
  void set_degree_range(End end, DegreeRange known) const;
  /// An upper bound on the degrees, which is exact if their range is cached.
  [[nodiscard]] u32 degree_bound(End end) const;

  /// The same edges, which the adjacency at this end lists in this order. That must hold each edge
  /// once, and be sorted by that end.
  [[nodiscard]] Relation with_row_order(Queue& queue, End end, const Array<u32>& edges) const;
  /// What `with_row_order` was given, or nothing.
  [[nodiscard]] Array<u32> row_order(End end) const;

  [[nodiscard]] Relation reversed() const;
  /// The same edges among as many nodes or more.
  [[nodiscard]] Relation resized(u32 num_src, u32 num_dst) const;

  /// The cached plan for the rows at this end.
  [[nodiscard]] const Cached<std::shared_ptr<PlanCache>>& plans(End end) const {
    return side(end).plans;
  }

 private:
  struct Side {
    Side(u32 count, Array<u32> of_edges, bool in_order)
        : nodes(count), ids(std::move(of_edges)), sorted(in_order) {}

    u32 nodes;
    Array<u32> ids;
    bool sorted;
    Cached<Adjacency> adjacency;
    Cached<Adjacency> sorted_csr;
    Cached<Array<u32>> degrees;
    Cached<DegreeRange> degree_range;
    Cached<std::shared_ptr<PlanCache>> plans;
  };

  [[nodiscard]] const Side& side(End end) const { return *sides_[std::size_t(end)]; }

  std::array<std::shared_ptr<const Side>, 2> sides_;
};

}  // namespace tanglewood::graph
