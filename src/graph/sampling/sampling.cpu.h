// The CPU loops of sampling.kernel.h.
#pragma once

#include "graph/sampling/sampling.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

void run_on_cpu(CpuLaunch<PickEdges> launch, const u32* offsets, const u32* neighbors,
                const u32* edges, const u32* nodes, const u32* weights, const u32* excluded,
                const u32* eligible, const u32* starts, u32* found_neighbors, u32* found_edges);

}  // namespace tanglewood::graph
