// Greedy matching, in rounds. Each free node proposes to its heaviest free neighbour, and claims
// both with a random priority. A proposal that holds both claims is a match. The highest always
// does, and no result depends on the order of threads.
#pragma once

#include "graph/structure/ids.kernel.h"
#include "kernel/random.kernel.h"

namespace tanglewood {
namespace graph {

struct MatchingRound {
  u64 count;  // of nodes
  u64 seed;   // of this round
  u32 has_weights;
  u32 is_first;
};

/// No two nodes have the same, since each step can be undone.
TW_FN u32 claim_of(u32 node, u64 seed) {
  u32 x = (node ^ u32(seed)) * 0x9E3779B1U;
  x = ((x ^ (x >> 15)) + u32(seed >> 32)) * 0x85EBCA6BU;
  return x ^ (x >> 13);
}

/// `claims` start as zeros, and their one more item is set if any node proposes.
template <class T>
struct ProposeMatches {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024 };
  using Params = MatchingRound;
  static TW_FN void item(u64 i, Params p, In<u32> offsets, In<u32> neighbors, In<T> weights,
                         In<u8> matched, Out<u32> proposals, Out<Atomic> claims) {
    if (p.is_first == 0 && proposals[i] == no_id) return;
    u32 choice = no_id;
    T heaviest = 0;
    u64 luckiest = 0;
    const u32 end = matched[i] != 0 ? 0 : offsets[i + 1];
    for (u32 edge = offsets[i]; edge < end; ++edge) {
      const u32 other = neighbors[edge];
      const T weight = p.has_weights != 0 ? weights[edge] : T(0);
      if (other == i || !(weight >= heaviest) || matched[other] != 0) continue;
      const u64 luck = random_bits(p.seed, edge);
      if (weight == heaviest && luck < luckiest) continue;
      choice = other;
      heaviest = weight;
      luckiest = luck;
    }
    proposals[i] = choice;
    if (choice == no_id) return;
    atomic_max(claims + i, claim_of(u32(i), p.seed));
    atomic_max(claims + choice, claim_of(u32(i), p.seed));
    if (atomic_load(claims + p.count) == 0) atomic_store(claims + p.count, 1);
  }
};

struct SettleMatches {
  TW_KERNEL(256)
  using Params = MatchingRound;
  static TW_FN void item(u64 i, Params p, In<u32> proposals, In<u32> claims, Out<u8> matched,
                         Out<u32> clusters) {
    const u32 node = u32(i);
    const u32 other = proposals[i];
    const u32 claim = claim_of(node, p.seed);
    if (other == no_id || claims[node] != claim || claims[other] != claim) return;
    matched[node] = 1;
    matched[other] = 1;
    clusters[max_of(node, other)] = min_of(node, other);
  }
};

}  // namespace graph
}  // namespace tanglewood
