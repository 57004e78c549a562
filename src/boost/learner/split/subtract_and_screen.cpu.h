#pragma once

#include "boost/learner/split/subtract_and_screen.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

void run_on_cpu(CpuLaunch<SubtractAndScreen> launch, const WaveSize* sizes, const TreeScale* scales,
                const Job* jobs, const ChildCounts* total_counts, const u32* bitsets,
                const u32* feature_list, const Feature* features, HistogramBin* pool,
                u8* splittable, f32* gain_upper_bounds, Atomic* gain_lower_bounds);

}  // namespace tanglewood::boost
