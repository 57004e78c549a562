#include "graph/ops/plan/cluster.cpu.h"

#include <algorithm>
#include <array>

#include "runtime/simd.h"

namespace tanglewood::graph {

void run_on_cpu(CpuLaunch<PropagateLabels> launch, const u32* offsets, const u32* neighbors,
                const u32* labels, u32* next) {
  launch.thread_pool.ranges(launch.params.nodes, 1024, [=, p = launch.params](u64 begin, u64 end) {
    with_simd([=](auto /*simd*/) {
      for (auto node = u32(begin); node < end; ++node) {
        const u32 degree = offsets[node + 1] - offsets[node];
        const u32 voters = std::min<u32>(degree, warp_size);
        std::array<u32, warp_size> seen;
        seen.fill(PropagateLabels::label_of(node, p, offsets, labels));
        for (u32 i = 0; i < voters; ++i) {
          const u32 voter = neighbors[offsets[node] + PropagateLabels::sampled(i, degree, p)];
          seen[i] = PropagateLabels::label_of(voter, p, offsets, labels);
        }
        std::array<u32, warp_size> votes{};
        for (u32 i = 0; i < voters; ++i) {
          for (u32 k = 0; k < warp_size; ++k) votes[k] += u32(seen[k] == seen[i]);
        }
        u64 best = 0;
        for (u32 k = 0; k < warp_size; ++k) best = std::max(best, u64{votes[k]} << 32 | seen[k]);
        next[node] = PropagateLabels::output_label(u32(best), p);
      }
    });
  });
}

}  // namespace tanglewood::graph
