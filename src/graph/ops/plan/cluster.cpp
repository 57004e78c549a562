#include "graph/ops/plan/cluster.h"

#include <algorithm>
#include <array>
#include <bit>

#include "graph/ops/plan/cluster.kernel.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::graph {

static void run_on_cpu(CpuLaunch<SpreadLabels> launch, const u32* offsets, const u32* neighbors,
                       const u32* labels, u32* next) {
  launch.thread_pool.ranges(launch.params.nodes, 1024, [=, p = launch.params](u64 begin, u64 end) {
    with_simd([=](auto /*simd*/) {
      for (auto node = u32(begin); node < end; ++node) {
        const u32 degree = offsets[node + 1] - offsets[node];
        const u32 voters = std::min<u32>(degree, warp_size);
        std::array<u32, warp_size> seen;
        seen.fill(SpreadLabels::label_of(node, p, offsets, labels));
        for (u32 i = 0; i < voters; ++i) {
          const u32 voter = neighbors[offsets[node] + SpreadLabels::sampled(i, degree, p)];
          seen[i] = SpreadLabels::label_of(voter, p, offsets, labels);
        }
        std::array<u32, warp_size> votes{};
        for (u32 i = 0; i < voters; ++i) {
          for (u32 k = 0; k < warp_size; ++k) votes[k] += u32(seen[k] == seen[i]);
        }
        u64 best = 0;
        for (u32 k = 0; k < warp_size; ++k) best = std::max(best, u64{votes[k]} << 32 | seen[k]);
        next[node] = SpreadLabels::finished(u32(best), p);
      }
    });
  });
}

Array<u32> find_clusters(Queue& queue, const Adjacency& adjacency) {
  constexpr u32 rounds = 5;  // planted communities of 5,000 nodes settle in four
  const auto nodes = u32(adjacency.offsets.size() - 1);
  auto labels = queue.allocate<u32>(nodes);
  auto next = queue.allocate<u32>(nodes);
  for (u32 round = 0; round < rounds; ++round) {
    launch<SpreadLabels>(queue, divide_up<u32>(nodes, SpreadLabels::group_size / warp_size),
                         {nodes, u32(std::bit_width(nodes)), round, round + 1 == rounds},
                         adjacency.offsets, adjacency.neighbors, labels, next);
    std::swap(labels, next);
  }
  return labels;
}

}  // namespace tanglewood::graph
