#include "kernel/scan.h"

#include <algorithm>
#include <numeric>

#include "kernel/scan.kernel.h"
#include "runtime/launch.h"

namespace tanglewood {

static void run_on_cpu(CpuLaunch<ScanTotals> launch, const u32* values, u64* totals) {
  const ScanShape p = launch.params;
  launch.thread_pool.run(launch.groups, [&](u64 group, unsigned) {
    const u64 end = std::min(p.count, (group + 1) * p.chunk);
    totals[group] = std::accumulate(values + group * p.chunk, values + end, u64{0});
  });
}

static void run_on_cpu(CpuLaunch<ScanChunks> launch, const u32* values, const u64* totals,
                       u32* sums) {
  const ScanShape p = launch.params;
  sums[0] = 0;
  launch.thread_pool.run(launch.groups, [&](u64 group, unsigned) {
    u64 sum = std::accumulate(totals, totals + group, u64{0});
    const u64 end = std::min(p.count, (group + 1) * p.chunk);
    for (u64 i = group * p.chunk; i < end; ++i) sums[i + 1] = saturated(sum += values[i]);
  });
}

Array<u32> exclusive_sums(Queue& queue, Span<const u32> values) {
  const bool on_cpu = queue.capabilities().runs_cpu_loops;
  const u64 most_groups = on_cpu ? queue.thread_pool().size() : 1024;
  const u64 least_stretch = u64{ScanChunks::tile} * (on_cpu ? 32 : 4);
  const ScanShape shape{values.size(),
                        std::max(least_stretch, divide_up<u64>(values.size(), most_groups))};
  const u64 groups = std::max<u64>(1, divide_up(shape.count, shape.chunk));

  const auto totals = queue.allocate<u64>(groups - 1);
  auto sums = queue.allocate<u32>(values.size() + 1);
  launch<ScanTotals>(queue, groups - 1, shape, values, totals);
  launch<ScanChunks>(queue, groups, shape, values, totals, sums);
  return sums;
}

}  // namespace tanglewood
