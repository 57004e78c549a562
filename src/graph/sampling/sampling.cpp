#include "graph/sampling/sampling.h"

#include "graph/sampling/sampling.cpu.h"
#include "kernel/sort.h"

namespace tanglewood::graph {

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
  const CsrBuilder out(queue, picks);
  launch<PickEdges>(queue, params, all.offsets, all.neighbors, all.edges, nodes, weights, excluded,
                    eligible, out.starts, out.neighbors, out.edges);
  return out.found(queue, relation, end);
}

Array<u32> random_ids(Queue& queue, u32 count, u32 bound, u64 seed, Span<const u32> counters) {
  if (count > 0 && bound == 0) fail<GraphError>("there are no nodes to draw from");
  auto ids = queue.allocate<u32>(count);
  launch<RandomIds>(queue, {count, seed, bound, !counters.empty()}, counters, ids);
  return ids;
}

}  // namespace tanglewood::graph
