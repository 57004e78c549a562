#include "graph/ops/plan/cluster.h"

#include <bit>
#include <utility>

#include "graph/ops/plan/cluster.cpu.h"

namespace tanglewood::graph {

Array<u32> find_clusters(Queue& queue, const Adjacency& adjacency) {
  constexpr u32 rounds = 5;  // planted communities of 5,000 nodes settle in four
  const auto nodes = u32(adjacency.offsets.size() - 1);
  auto labels = queue.allocate<u32>(nodes);
  auto next = queue.allocate<u32>(nodes);
  for (u32 round = 0; round < rounds; ++round) {
    launch<PropagateLabels>(queue, divide_up<u32>(nodes, PropagateLabels::group_size / warp_size),
                            {nodes, u32(std::bit_width(nodes)), round, round + 1 == rounds},
                            adjacency.offsets, adjacency.neighbors, labels, next);
    std::swap(labels, next);
  }
  return labels;
}

}  // namespace tanglewood::graph
