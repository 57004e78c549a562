#include "graph/sampling/sampling.cpu.h"

#include "runtime/interrupt.h"

namespace tanglewood::graph {

// Each pick costs two cache misses, so it is prefetched at once and read `lag` nodes later.
void run_on_cpu(CpuLaunch<PickEdges> launch, const u32* offsets, const u32* neighbors,
                const u32* edges, const u32* nodes, const u32* weights, const u32* excluded,
                const u32* eligible, const u32* starts, u32* found_neighbors, u32* found_edges) {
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

}  // namespace tanglewood::graph
