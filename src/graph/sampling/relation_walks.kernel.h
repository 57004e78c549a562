// Random walks over a relation: uniform, by weight, or with node2vec's bias. A thread owns a walk.
// Weights are summed as integers, so every device takes the same walks.
#pragma once

#include "graph/structure/ids.kernel.h"
#include "kernel/random.kernel.h"

namespace tanglewood {
namespace graph {

/// Edge weights of one type, which kernels get both as words and as bytes.
struct EdgeWeights {
  enum : u32 { none, float32, float64, bytes };

  /// The leading bits of a weight, which order as it does; 0 if the edge may not be taken.
  static TW_FN u32 bits_at(u32 edge, u32 type, In<u32> words, In<u8> mask) {
    if (type == bytes) return bits_of(f32(mask[edge]));
    if (type == float32) return words[edge] <= 0x7F800000U ? words[edge] : 0;
    const u32 high = words[2 * u64(edge) + 1];
    if (high == 0) return words[2 * u64(edge)] != 0 ? 1 : 0;
    return high <= 0x7FF00000U ? high : 0;
  }

  /// In fixed point, where the largest of its row has 32 bits. No positive one becomes 0.
  static TW_FN u64 fixed(u32 bits, u32 largest, u32 type) {
    if (bits == 0) return 0;
    const u32 width = type == float64 ? 20 : 23;
    const u32 one = 1U << width;
    const u32 mantissa = (bits & (one - 1)) | (bits >= one ? one : 0);
    const u32 shift = max_of(largest >> width, 1U) - max_of(bits >> width, 1U);
    return shift < 32 ? max_of((mantissa << (31 - width)) >> shift, 1U) : 1;
  }

  static TW_FN u32 largest_in(u32 begin, u32 end, u32 type, In<u32> edges, In<u32> words,
                              In<u8> mask) {
    u32 largest = 0;
    for (u32 at = begin; at < end; ++at) {
      largest = max_of(largest, bits_at(edges[at], type, words, mask));
    }
    return largest;
  }
};

/// The running sums of each row's weights, which turn a step into a binary search.
struct SumRowWeights {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 512 };
  struct Params {
    u64 count;
    u32 type;
  };
  static TW_FN void item(u64 i, Params p, In<u32> offsets, In<u32> edges, In<u32> words,
                         In<u8> mask, Out<u64> sums) {
    const u32 end = offsets[i + 1];
    u32 largest = 0;
    for (u32 at = offsets[i]; at < end; ++at) {
      const u32 bits = EdgeWeights::bits_at(edges[at], p.type, words, mask);
      largest = max_of(largest, bits);
      sums[at] = bits;
    }
    u64 sum = 0;
    for (u32 at = offsets[i]; at < end; ++at) {
      sum += EdgeWeights::fixed(u32(sums[at]), largest, p.type);
      sums[at] = sum;
    }
  }
};

struct WalkParams {
  u64 count;
  u64 seed;
  u32 steps;  // of a whole walk
  u32 first;  // this launch takes the steps from `first` to before `stop`
  u32 stop;
  u32 weights;  // their type
  u32 has_sums;
  u32 has_restarts;
  u32 has_edges;
  u32 is_biased;                  // if so, each row is sorted
  f32 of_back, of_near, of_away;  // of which the greatest is 1
  u32 is_wide;                    // the outputs are i64
};

/// What a walk reads. Its functions give a position in the CSR, or `no_id` at a dead end.
struct WalkRows {
  enum : u32 { max_proposals = 16 };
  /// A step leads back, to a node with an edge to the previous one, or away.
  enum : u32 { back, near, away };

  In<u32> offsets;
  In<u32> neighbors;
  In<u32> edges;
  In<u32> words;
  In<u8> mask;
  In<u64> sums;

  static TW_FN f32 fraction(u64 bits) { return f32(u32(bits >> 40)) / f32(1U << 24); }

  static TW_FN u64 weight_at(WalkRows g, WalkParams p, u32 at, u32 largest) {
    const u32 bits = EdgeWeights::bits_at(g.edges[at], p.weights, g.words, g.mask);
    return EdgeWeights::fixed(bits, largest, p.weights);
  }

  /// The same edge, with the running sums or without.
  static TW_FN u32 draw(WalkRows g, WalkParams p, u32 begin, u32 end, u64 bits) {
    if (p.weights == EdgeWeights::none) return begin + random_below(bits, end - begin);
    if (p.has_sums != 0) {
      if (g.sums[end - 1] == 0) return no_id;
      const u64 target = multiply_high(bits, g.sums[end - 1]);
      for (u32 high = end - 1; begin < high;) {
        const u32 middle = begin + (high - begin) / 2;
        if (g.sums[middle] <= target) {
          begin = middle + 1;
        } else {
          high = middle;
        }
      }
      return begin;
    }
    const u32 largest = EdgeWeights::largest_in(begin, end, p.weights, g.edges, g.words, g.mask);
    if (largest == 0) return no_id;
    u64 total = 0;
    for (u32 at = begin; at < end; ++at) total += weight_at(g, p, at, largest);
    const u64 target = multiply_high(bits, total);
    for (u64 sum = 0;; ++begin) {
      sum += weight_at(g, p, begin, largest);
      if (sum > target) return begin;
    }
  }

  static TW_FN u32 kind_of(WalkRows g, WalkParams p, u32 next, u32 previous) {
    if (next == previous) return back;
    if (p.of_near == p.of_away) return away;
    const u32 end = g.offsets[next + 1];
    const u32 at = lower_bound(g.neighbors, g.offsets[next], end, previous);
    return at < end && g.neighbors[at] == previous ? u32(near) : u32(away);
  }

  /// Weighs every edge: first one of each kind is drawn, and then the kind.
  static TW_FN u32 draw_exactly(WalkRows g, WalkParams p, u32 begin, u32 end, u32 previous,
                                u64 seed) {
    const bool weighted = p.weights != EdgeWeights::none;
    const u32 largest =
        weighted ? EdgeWeights::largest_in(begin, end, p.weights, g.edges, g.words, g.mask) : 0;
    u64 totals[3] = {0, 0, 0};
    u32 picks[3] = {no_id, no_id, no_id};
    for (u32 at = begin; at < end; ++at) {
      const u64 weight = weighted ? weight_at(g, p, at, largest) : 1;
      const u32 kind = kind_of(g, p, g.neighbors[at], previous);
      totals[kind] += weight;
      if (multiply_high(random_bits(seed, at - begin + 3), totals[kind]) < weight) picks[kind] = at;
    }
    const f32 biases[3] = {p.of_back, p.of_near, p.of_away};
    u32 pick = no_id;
    f32 total = 0;
    for (u32 kind = back; kind <= away; ++kind) {
      const f32 weight = biases[kind] * f32(totals[kind]);
      const bool is_alone = total == 0;
      total += weight;
      if (is_alone || fraction(random_bits(seed, kind)) * total < weight) pick = picks[kind];
    }
    return pick;
  }

  /// Proposes edges until one is accepted, while that costs less than weighing them all.
  static TW_FN u32 draw_biased(WalkRows g, WalkParams p, u32 begin, u32 end, u32 previous,
                               u64 seed) {
    const f32 biases[3] = {p.of_back, p.of_near, p.of_away};
    const bool is_quick = p.weights == EdgeWeights::none || p.has_sums != 0;
    const u64 proposals = is_quick ? max_of(u32(max_proposals), end - begin) : 0;
    for (u64 tried = 0; tried < proposals; ++tried) {
      const u32 at = draw(g, p, begin, end, random_bits(seed, 2 * tried));
      if (at == no_id) return at;
      const f32 bar = fraction(random_bits(seed, 2 * tried + 1));
      if (g.neighbors[at] != previous) {  // most draws are decided without a search
        if (bar < min_of(p.of_near, p.of_away)) return at;
        if (bar >= max_of(p.of_near, p.of_away)) continue;
      }
      if (bar < biases[kind_of(g, p, g.neighbors[at], previous)]) return at;
    }
    return draw_exactly(g, p, begin, end, previous, scramble(seed));
  }

  /// `stream` is the walk's own.
  static TW_FN u32 step_from(WalkRows g, WalkParams p, u32 node, u32 previous, u64 stream, u32 step,
                             In<f32> restarts) {
    if (node == no_id) return no_id;
    const u64 bits = random_bits(stream, step);
    if (p.has_restarts != 0 && fraction(scramble(bits)) < restarts[step]) return no_id;
    const u32 begin = g.offsets[node];
    const u32 end = g.offsets[node + 1];
    if (begin == end) return no_id;
    if (p.is_biased == 0 || step == 0) return draw(g, p, begin, end, bits);
    return draw_biased(g, p, begin, end, previous, bits);
  }
};

/// Each row of the traces already holds the nodes up to step `first`. Of the narrow and the wide
/// outputs, one pair is absent. A `Plain` walk has no weights and no bias, and needs few registers.
template <bool Plain>
struct WalkRelation {
  TW_KERNEL(128)
  // A tile of steps passes through local memory, so that a walk's ids are written side by side.
  enum : u32 { tile = 16 };
  using Params = WalkParams;
  struct Shared {
    u32 nodes[group_size][tile + 1];
    u32 entries[group_size][tile + 1];
  };

  static TW_FN void write(u32 id, u64 at, Params p, Out<i32> narrow, Out<i64> wide) {
    if (p.is_wide != 0) {
      wide[at] = i32(id);
    } else {
      narrow[at] = i32(id);
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> offsets, In<u32> neighbors,
                        In<u32> edges, In<u32> words, In<u8> mask, In<u64> sums, In<f32> restarts,
                        Out<i32> traces, Out<i32> taken, Out<i64> wide_traces,
                        Out<i64> wide_taken) {
    if (Plain) {
      p.weights = EdgeWeights::none;
      p.is_biased = 0;
    }
    const WalkRows rows = {offsets, neighbors, edges, words, mask, sums};
    const u64 first_walk = u64(t.group) * group_size;
    const u64 width = u64(p.steps) + 1;
    const u64 stream = random_bits(scramble(p.seed), first_walk + t.index);
    u32 node = no_id;
    u32 previous = no_id;
    if (first_walk + t.index < p.count) {
      const u64 here = (first_walk + t.index) * width + p.first;
      const u64 before = p.first == 0 ? here : here - 1;
      node = p.is_wide != 0 ? u32(wide_traces[here]) : u32(traces[here]);
      previous = p.is_wide != 0 ? u32(wide_traces[before]) : u32(traces[before]);
    }
    for (u32 first = p.first; first < p.stop; first += tile) {
      const u32 steps = min_of(p.stop - first, u32(tile));
      for (u32 k = 0; k < steps; ++k) {
        const u32 at = WalkRows::step_from(rows, p, node, previous, stream, first + k, restarts);
        previous = node;
        node = at == no_id ? at : neighbors[at];
        s.nodes[t.index][k] = node;
        s.entries[t.index][k] = at;
      }
      warp_barrier(t);
      const u32 k = t.lane % tile;
      TW_UNROLL
      for (u32 pass = 0; pass < tile; ++pass) {
        const u32 own = t.warp * warp_size + pass * (warp_size / tile) + t.lane / tile;
        const u64 walk = first_walk + own;
        if (k >= steps || walk >= p.count) continue;
        write(s.nodes[own][k], walk * width + first + k + 1, p, traces, wide_traces);
        if (p.has_edges == 0) continue;
        const u32 at = s.entries[own][k];
        write(at == no_id ? at : edges[at], walk * p.steps + first + k, p, taken, wide_taken);
      }
      warp_barrier(t);
    }
  }
};

}  // namespace graph
}  // namespace tanglewood
