// The CPU loops of cluster.kernel.h.
#pragma once

#include "graph/ops/plan/cluster.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

void run_on_cpu(CpuLaunch<PropagateLabels> launch, const u32* offsets, const u32* neighbors,
                const u32* labels, u32* next);

}  // namespace tanglewood::graph
