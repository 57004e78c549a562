// The CPU loops of renumber.kernel.h.
#pragma once

#include "graph/structure/renumber.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

void run_on_cpu(CpuLaunch<FindFirstPositions> launch, const u32* ids, Atomic* table);

}  // namespace tanglewood::graph
