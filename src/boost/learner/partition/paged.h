// Routing the rows of a paged table. Only the columns that are split on go to the device.
#pragma once

#include <span>

#include "boost/data/binned_table.h"
#include "boost/learner/grow/wave.h"
#include "boost/learner/partition/leaves.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// As `partition`, with as many columns at a time as `scratch` holds. It waits for the jobs, and
/// returns whether any of them may build a histogram.
bool partition_paged(Queue& queue, const BinnedTable& table, const Wave& wave, Span<u32> row_index,
                     Span<u8> scratch);

/// Writes the leaf of every row, a window of rows at a time.
void assign_paged_leaves(Queue& queue, const BinnedTable& table, std::vector<BinnedSplit> splits,
                         Span<const u32> bitsets, Span<u32> leaves);

}  // namespace tanglewood::boost
