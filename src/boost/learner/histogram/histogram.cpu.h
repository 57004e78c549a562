#pragma once

#include "boost/learner/histogram/histogram.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

void run_on_cpu(CpuLaunch<ClearHistograms> launch, const Job* jobs, const Tally* own,
                const Tally* all, Bin* pool);

void run_on_cpu(CpuLaunch<SumEntries> launch, const Job* jobs, const Tally* own, const Tally* all,
                const u64* entry_offsets, const u32* entries, const u32* order, const Pair* pairs,
                Atomic* pool);

void sum_columns_on_cpu(const Summing& p, const ThreadPool& thread_pool, const Job* jobs,
                        const Tally* own, const Tally* all, const TileColumn* columns,
                        const u64* tiles, const u32* order, const Pair* pairs, Atomic* pool);

template <u32 Columns, u32 Threads, class... Buffers>
void run_on_cpu(CpuLaunch<SumColumns<Columns, Threads>> launch, Buffers*... buffers) {
  sum_columns_on_cpu(launch.params, launch.thread_pool, buffers...);
}

}  // namespace tanglewood::boost
