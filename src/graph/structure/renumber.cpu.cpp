#include "graph/structure/renumber.cpu.h"

namespace tanglewood::graph {

// One thread that stores from the last id to the first is faster than a few that contend on
// atomics.
void run_on_cpu(CpuLaunch<FindFirstPositions> launch, const u32* ids, Atomic* table) {
  const FindFirstPositions::Params p = launch.params;
  if (launch.thread_pool.size() > 4) {
    return launch.thread_pool.ranges(p.count, 8192, [=](u64 begin, u64 end) {
      for (u64 i = begin; i < end; ++i) FindFirstPositions::item(i, p, ids, table);
    });
  }
  for (u64 i = p.clear != 0 ? 0 : p.count; i-- > 0;) {
    __builtin_prefetch(table + ids[i - min_of<u64>(i, 32)], 1);
    atomic_store(table + ids[i], ~u32(i));
  }
}

}  // namespace tanglewood::graph
