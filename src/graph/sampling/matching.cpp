#include "graph/sampling/matching.h"

#include "graph/ops/features.h"
#include "graph/sampling/matching.kernel.h"
#include "kernel/fill.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

Array<u32> match_greedily(Queue& queue, Values offsets, Values neighbors, Values weights,
                          u64 seed) {
  if (offsets.empty()) fail<GraphError>("the row offsets cannot be empty");
  const u64 nodes = offsets.size() - 1;
  const u64 edges = neighbors.size();
  if (!weights.empty() && weights.size() != edges) {
    fail<GraphError>("there are ", weights.size(), " weights for ", edges, " edges");
  }
  const auto csr =
      import_ids(queue, {offsets, edges + 1, "row offset"}, {neighbors, nodes, "node id"});
  if (!csr[0].sorted) fail<GraphError>("the row offsets must be sorted");

  auto clusters = iota(queue, nodes);
  const auto matched = zeros<u8>(queue, nodes);
  const auto proposals = queue.allocate<u32>(nodes);
  const auto claims = queue.allocate<u32>(nodes + 1);
  const u64 rounds_per_wait = queue.capabilities().runs_cpu_loops ? 1 : 4;
  for (u64 round = 1;; ++round) {
    const MatchingRound params{nodes, random_bits(scramble(seed), round), !weights.empty(),
                               round == 1};
    fill_zero(queue, claims);
    with_wide(queue, weights.type, [&]<class T>(T) {
      launch<ProposeMatches<T>>(queue, Cost{.operations = 32.0 * double(edges)}, params, csr[0].ids,
                                csr[1].ids, weights.span<const T>(), matched, proposals,
                                claims.as<Atomic>());
    });
    launch<SettleMatches>(queue, params, proposals, claims, matched, clusters);
    if (round % rounds_per_wait == 0 && queue.download(claims.subspan(nodes, 1))[0] == 0) break;
  }
  return clusters;
}

}  // namespace tanglewood::graph
