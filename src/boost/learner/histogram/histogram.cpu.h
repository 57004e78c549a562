#pragma once

#include "boost/learner/histogram/histogram.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

// The CPU cuts children into parts of its own, and takes only the length of the list from `cuts`.

void run_on_cpu(CpuLaunch<SliceHistograms> launch, const WaveSize* sizes, const Job* jobs,
                const ChildCounts* worker_counts, const ChildCounts* total_counts,
                const PackedColumn* columns, BuiltChild* children, Cut* cuts, HistogramBin* pool);

/// The loops around this one clear the sparse bins too.
inline void run_on_cpu(CpuLaunch<ClearSparseBins>, const BuiltChild*, const Cut*, HistogramBin*) {}

void run_on_cpu(CpuLaunch<BuildSparseHistograms> launch, const TreeScale* scales,
                const BuiltChild* children, const Cut* cuts, const u64* entry_offsets,
                const u32* entries, const u32* row_index, const GradientPair* pairs, Atomic* pool);

void build_dense_on_cpu(const HistogramParams& p, const ThreadPool& thread_pool,
                        const TreeScale* scales, const BuiltChild* children, const Cut* cuts,
                        const PackedColumn* columns, const u64* packed_bins, const u32* row_index,
                        const GradientPair* pairs, Atomic* pool);

template <u32 Columns, u32 Threads, class... Buffers>
void run_on_cpu(CpuLaunch<BuildDenseHistograms<Columns, Threads>> launch, Buffers*... buffers) {
  build_dense_on_cpu(launch.params, launch.thread_pool, buffers...);
}

}  // namespace tanglewood::boost
