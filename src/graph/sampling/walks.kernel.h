// Random walks over a caller's CSR, with node2vec's bias. A thread owns a walk. It checks the ids
// that it meets, so that a few walks do not cost a pass over the graph.
#pragma once

#include "kernel/random.kernel.h"

namespace tanglewood {
namespace graph {

struct TakeWalks {
  TW_KERNEL(128)
  enum : u32 { cpu_grain = 64, max_proposals = 16 };
  enum : u32 { bad_node = 1, bad_offset = 2 };
  /// A step leads back, to a node with an edge to the previous one, or away.
  enum : u32 { back, near, away };
  struct Params {
    u64 count;
    u64 seed;
    i64 nodes;
    i64 edges;
    u32 steps;
    u32 rows_are_sorted;
    u32 is_biased;
    f32 of_back, of_near, of_away;  // weights, of which the greatest is 1
  };
  struct Row {
    i64 begin, end;
  };

  /// Empty, with a fault, if the node or its offsets are not valid.
  static TW_FN Row row_of(i64 node, Params p, In<i64> offsets, Out<Atomic> faults) {
    if (node < 0 || node >= p.nodes) {
      atomic_or(faults, bad_node);
      return {0, 0};
    }
    const Row row = {offsets[node], offsets[node + 1]};
    if (0 <= row.begin && row.begin <= row.end && row.end <= p.edges) return row;
    atomic_or(faults, bad_offset);
    return {0, 0};
  }

  static TW_FN u32 kind_of(i64 next, i64 previous, Params p, In<i64> offsets, In<i64> neighbors,
                           Out<Atomic> faults) {
    if (next == previous) return back;
    if (p.of_near == p.of_away) return away;
    Row row = row_of(next, p, offsets, faults);
    while (row.begin < row.end) {
      const i64 at = p.rows_are_sorted != 0 ? row.begin + (row.end - row.begin) / 2 : row.begin;
      if (neighbors[at] == previous) return near;
      if (p.rows_are_sorted != 0 && neighbors[at] > previous) {
        row.end = at;
      } else {
        row.begin = at + 1;
      }
    }
    return away;
  }

  static TW_FN i64 any_below(u64 bits, i64 bound) { return i64(multiply_high(bits, u64(bound))); }
  static TW_FN f32 fraction(u64 bits) { return f32(u32(bits >> 40)) / f32(1U << 24); }

  /// Proposes edges until one is accepted. If that takes long, it weighs them all.
  static TW_FN i64 biased_edge(Row row, i64 previous, u64 seed, Params p, In<i64> offsets,
                               In<i64> neighbors, Out<Atomic> faults) {
    const f32 weights[3] = {p.of_back, p.of_near, p.of_away};
    u64 draw = 0;
    for (i64 tries = max_of(i64(max_proposals), row.end - row.begin); tries > 0; --tries) {
      const i64 edge = row.begin + any_below(random_bits(seed, draw++), row.end - row.begin);
      const f32 bar = fraction(random_bits(seed, draw++));
      if (neighbors[edge] != previous) {  // most draws are decided without a search
        if (bar < min_of(p.of_near, p.of_away)) return edge;
        if (bar >= max_of(p.of_near, p.of_away)) continue;
      }
      if (bar < weights[kind_of(neighbors[edge], previous, p, offsets, neighbors, faults)]) {
        return edge;
      }
    }
    i64 counts[3] = {0, 0, 0};
    i64 picks[3] = {0, 0, 0};  // uniform among the edges of each kind
    for (i64 edge = row.begin; edge < row.end; ++edge) {
      const u32 kind = kind_of(neighbors[edge], previous, p, offsets, neighbors, faults);
      if (any_below(random_bits(seed, draw++), ++counts[kind]) == 0) picks[kind] = edge;
    }
    i64 pick = 0;
    f32 total = 0;
    for (u32 kind = back; kind <= away; ++kind) {
      const f32 weight = weights[kind] * f32(counts[kind]);
      const bool is_alone = total == 0;
      total += weight;
      if (is_alone || fraction(random_bits(seed, draw++)) * total < weight) pick = picks[kind];
    }
    return pick;
  }

  static TW_FN void item(u64 i, Params p, In<i64> offsets, In<i64> neighbors, In<i64> starts,
                         Out<i64> nodes, Out<i64> edges, Out<Atomic> faults) {
    i64 node = starts[i];
    i64 previous = node;
    for (u32 step = 0;; ++step) {
      nodes[i * (u64(p.steps) + 1) + step] = node;
      const Row row = row_of(node, p, offsets, faults);
      if (step == p.steps) return;
      const u64 seed = random_bits(p.seed, i, step);
      const i64 degree = row.end - row.begin;
      i64 edge = degree == 0 ? -1 : row.begin + any_below(seed, degree);
      if (p.is_biased != 0 && step > 0 && degree > 1) {
        edge = biased_edge(row, previous, seed, p, offsets, neighbors, faults);
      }
      edges[i * p.steps + step] = edge;
      previous = node;
      if (degree > 0) node = neighbors[edge];
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
