#include "graph/sampling/sampling.h"

#include "graph/sampling/sampling.kernel.h"
#include "kernel/sort.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

// Each pick is two misses of the cache, so it is asked for at once and read some nodes later.
static void run_on_cpu(CpuLaunch<PickEdges> launch, const u32* offsets, const u32* neighbors,
                       const u32* edges, const u32* nodes, const u32* weights, const u32* excluded,
                       const u32* eligible, const u32* starts, u32* found_neighbors,
                       u32* found_edges) {
  const SampleParams p = launch.params;
  launch.thread_pool.ranges(p.count, PickEdges::cpu_grain, [=](u64 begin, u64 end) {
    constexpr u64 lag = 8;
    for (u64 i = begin; i < end + lag; ++i) {
      if (i < end) {
        __builtin_prefetch(offsets + nodes[min_of(i + lag, end - 1)]);
        PickEdges::pick(i, p, offsets, edges, nodes, weights, excluded, eligible, starts,
                        found_edges);
        for (u32 at = starts[i]; at < starts[i + 1]; ++at) {
          __builtin_prefetch(neighbors + found_edges[at], 0, 2);
          __builtin_prefetch(edges + found_edges[at], 0, 2);
        }
      }
      if (i < begin + lag) continue;
      if (i % PickEdges::cpu_grain == 0) poll_in_task();
      PickEdges::look_up(starts[i - lag], starts[i - lag + 1], neighbors, edges, found_neighbors,
                         found_edges);
    }
  });
}

FoundEdges sample_edges(Queue& queue, const Relation& relation, End end, Span<const u32> nodes,
                        const SampleOptions& options) {
  const auto weights = options.weights.as<u32>();
  if (!weights.empty() && weights.size() != relation.num_edges()) {
    fail<GraphError>("there are ", weights.size(), " weights for ", relation.num_edges(), " edges");
  }
  if (options.fanout == no_id && weights.empty() && options.excluded.empty()) {
    return edges_at(queue, relation, end, nodes);
  }
  Array<u32> excluded;
  if (!options.excluded.empty()) {
    excluded = sort_pairs(queue, options.excluded, {}, relation.num_edges()).keys;
  }
  const SampleParams params{nodes.size(),    options.seed,     options.fanout,
                            options.replace, !weights.empty(), u32(excluded.size())};
  const Adjacency& all = relation.adjacency(queue, end);
  const auto eligible = queue.allocate<u32>(nodes.size());
  const auto picks = queue.allocate<u32>(nodes.size());
  launch<CountPicks>(queue, params, all.offsets, all.edges, nodes, weights, excluded, eligible,
                     picks);
  const EdgeRows out(queue, picks);
  launch<PickEdges>(queue, params, all.offsets, all.neighbors, all.edges, nodes, weights, excluded,
                    eligible, out.starts, out.neighbors, out.edges);
  return out.found(queue, relation, end);
}

Array<u32> random_ids(Queue& queue, u32 count, u32 bound, u64 seed) {
  if (count > 0 && bound == 0) fail<GraphError>("there are no nodes to draw from");
  auto ids = queue.allocate<u32>(count);
  launch<RandomIds>(queue, {count, seed, bound}, ids);
  return ids;
}

}  // namespace tanglewood::graph
