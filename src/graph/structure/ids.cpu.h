// The CPU loops of ids.kernel.h.
#pragma once

#include "graph/structure/ids.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

void run_on_cpu(CpuLaunch<ImportIds> launch, const u32* words, u32* ids, Atomic* stats);

void run_on_cpu(CpuLaunch<SearchSorted> launch, const u32* keys, u32* out);

}  // namespace tanglewood::graph
