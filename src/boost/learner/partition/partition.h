#pragma once

#include <span>

#include "boost/data/binned_table.h"
#include "boost/learner/grow/wave.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Sets each job's `first_block`, and returns the number of blocks.
u32 plan_partition(std::span<Job> jobs);

/// Moves each parent's rows to its children's range of `row_index`, and counts them.
void partition(Queue& queue, const BinnedTable& table, const WaveBuffers& wave, u32 blocks,
               Span<u32> row_index);

}  // namespace tanglewood::boost
