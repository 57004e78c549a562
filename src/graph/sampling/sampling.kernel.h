// One thread samples one node, from a counter-based random stream keyed by the node's position in
// the list. All arithmetic is on integers, so every device gives the same sample.
#pragma once

#include "graph/structure/ids.kernel.h"
#include "kernel/random.kernel.h"

namespace tanglewood {
namespace graph {

struct SampleParams {
  u64 count;
  u64 seed;
  u32 fanout;  // `no_id` for all
  u32 replace;
  u32 weighted;
  u32 excluded;  // how many
};

/// The bits of an edge's float32 weight, which order as it does; 0 if it may not be drawn.
TW_FN u32 weight_bits(SampleParams p, In<u32> weights, In<u32> excluded, u32 edge) {
  const u32 at = lower_bound(excluded, 0, p.excluded, edge);
  if (at < p.excluded && excluded[at] == edge) return 0;
  if (p.weighted == 0) return 0x3F800000U;
  return weights[edge] <= 0x7F800000U ? weights[edge] : 0;
}

/// A weight in fixed point, where the largest of its row has 32 bits. No positive one becomes 0.
TW_FN u64 fixed_weight(u32 bits, u32 largest) {
  if (bits == 0) return 0;
  const u32 mantissa = (bits & 0x7FFFFFU) | (bits >> 23 != 0 ? 0x800000U : 0);
  const u32 shift = max_of<u32>(largest >> 23, 1) - max_of<u32>(bits >> 23, 1);
  return shift < 32 ? max_of<u32>((mantissa << 8) >> shift, 1) : 1;
}

struct CountPicks {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024 };
  using Params = SampleParams;
  static TW_FN void item(u64 i, Params p, In<u32> offsets, In<u32> edges, In<u32> nodes,
                         In<u32> weights, In<u32> excluded, Out<u32> eligible, Out<u32> picks) {
    const u32 first = offsets[nodes[i]];
    const u32 stop = offsets[nodes[i] + 1];
    u32 count = stop - first;
    if (p.weighted != 0 || p.excluded != 0) {
      for (u32 at = first; at < stop; ++at) {
        if (weight_bits(p, weights, excluded, edges[at]) == 0) --count;
      }
    }
    eligible[i] = count;
    const bool repeats = p.replace != 0 && p.fanout != no_id && count > 0;
    picks[i] = repeats ? p.fanout : min_of(count, p.fanout);
  }
};

struct PickEdges {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 256 };
  using Params = SampleParams;

  /// `wanted` draws among the `degree` entries of a CSR row, of which `eligible` may be drawn.
  struct Row {
    u64 stream;
    u32 first;
    u32 degree;
    u32 eligible;
    u32 wanted;
  };

  /// Floyd's algorithm, for few draws from a long row, which it never reads.
  static TW_FN void floyd_sample(Row row, Out<u32> picks) {
    for (u32 k = 0; k < row.wanted; ++k) {
      const u32 last = row.degree - row.wanted + k;
      const u32 drawn = row.first + random_below(random_bits(row.stream, k), last + 1);
      bool taken = false;
      for (u32 earlier = 0; earlier < k; ++earlier) taken |= picks[earlier] == drawn;
      picks[k] = taken ? row.first + last : drawn;
    }
  }

  /// Selection sampling (Knuth's Algorithm S): takes each edge with probability missing / left.
  static TW_FN void selection_sample(Row row, Params p, In<u32> edges, In<u32> weights,
                                     In<u32> excluded, Out<u32> picks) {
    u32 left = row.eligible;
    u32 taken = 0;
    for (u32 at = row.first; taken < row.wanted; ++at) {
      if (row.eligible < row.degree && weight_bits(p, weights, excluded, edges[at]) == 0) continue;
      const u32 missing = row.wanted - taken;
      if (missing == left || random_below(random_bits(row.stream, left), left) < missing) {
        picks[taken++] = at;
      }
      --left;
    }
  }

  struct Scale {
    u32 largest;
    u64 total;
  };

  /// Of the weights of a row's edges, less its first `taken` picks.
  static TW_FN Scale scale_of_rest(Row row, Params p, In<u32> edges, In<u32> weights,
                                   In<u32> excluded, Out<u32> picks, u32 taken) {
    Scale scale = {0, 0};
    for (u32 pass = 0; pass < 2; ++pass) {
      u32 passed = 0;
      for (u32 at = row.first; at < row.first + row.degree; ++at) {
        const u32 bits = weight_bits(p, weights, excluded, edges[at]);
        if (passed < taken && picks[passed] == at) {
          ++passed;
        } else if (pass == 0) {
          scale.largest = max_of(scale.largest, bits);
        } else {
          scale.total += fixed_weight(bits, scale.largest);
        }
      }
    }
    return scale;
  }

  /// Inverse transform sampling, with a pass over the row for each draw. Without replacement the
  /// picks stay sorted, so that a pass can skip them.
  static TW_FN void weighted_sample(Row row, Params p, In<u32> edges, In<u32> weights,
                                    In<u32> excluded, Out<u32> picks) {
    Scale scale = {0, 0};
    for (u32 k = 0; k < row.wanted; ++k) {
      // Once the heavy edges are taken, the rest have too few bits on their scale.
      if (scale.total >> 12 < row.degree) {
        scale = scale_of_rest(row, p, edges, weights, excluded, picks, p.replace != 0 ? 0 : k);
      }
      u64 target = multiply_high(random_bits(row.stream, k), scale.total);
      u32 passed = p.replace != 0 ? k : 0;
      u32 at = row.first;
      for (;; ++at) {
        if (passed < k && picks[passed] == at) {
          ++passed;
          continue;
        }
        const u64 weight =
            fixed_weight(weight_bits(p, weights, excluded, edges[at]), scale.largest);
        if (target < weight) {
          if (p.replace == 0) scale.total -= weight;
          break;
        }
        target -= weight;
      }
      for (u32 later = k; later > passed; --later) picks[later] = picks[later - 1];
      picks[passed] = at;
    }
  }

  /// Writes the CSR positions of a node's picks to `found_edges`.
  static TW_FN void pick(u64 i, Params p, In<u32> offsets, In<u32> edges, In<u32> nodes,
                         In<u32> weights, In<u32> excluded, In<u32> eligible, In<u32> starts,
                         Out<u32> found_edges) {
    const u32 first = offsets[nodes[i]];
    const Row row = {random_bits(scramble(p.seed), i), first, offsets[nodes[i] + 1] - first,
                     eligible[i], starts[i + 1] - starts[i]};
    if (row.wanted == 0) return;
    Out<u32> picks = found_edges + starts[i];
    const bool repeats = p.replace != 0 && p.fanout != no_id;
    const bool plain = p.weighted == 0 && row.eligible == row.degree;
    if (plain && repeats) {
      for (u32 k = 0; k < row.wanted; ++k) {
        picks[k] = first + random_below(random_bits(row.stream, k), row.degree);
      }
    } else if (repeats || (p.weighted != 0 && row.wanted < row.eligible)) {
      weighted_sample(row, p, edges, weights, excluded, picks);
    } else if (plain && row.wanted < row.degree &&
               u64(row.wanted) * row.wanted < 16 * u64(row.degree)) {
      floyd_sample(row, picks);
    } else {
      selection_sample(row, p, edges, weights, excluded, picks);
    }
  }

  static TW_FN void look_up(u32 begin, u32 end, In<u32> neighbors, In<u32> edges,
                            Out<u32> found_neighbors, Out<u32> found_edges) {
    for (u32 at = begin; at < end; ++at) {
      found_neighbors[at] = neighbors[found_edges[at]];
      found_edges[at] = edges[found_edges[at]];
    }
  }

  static TW_FN void item(u64 i, Params p, In<u32> offsets, In<u32> neighbors, In<u32> edges,
                         In<u32> nodes, In<u32> weights, In<u32> excluded, In<u32> eligible,
                         In<u32> starts, Out<u32> found_neighbors, Out<u32> found_edges) {
    pick(i, p, offsets, edges, nodes, weights, excluded, eligible, starts, found_edges);
    look_up(starts[i], starts[i + 1], neighbors, edges, found_neighbors, found_edges);
  }
};

struct RandomIds {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 seed;
    u32 bound;
    u32 has_counters;
  };
  static TW_FN void item(u64 i, Params p, In<u32> counters, Out<u32> ids) {
    const u64 counter = p.has_counters != 0 ? counters[i] : i;
    ids[i] = random_below(random_bits(scramble(p.seed), counter), p.bound);
  }
};

}  // namespace graph
}  // namespace tanglewood
