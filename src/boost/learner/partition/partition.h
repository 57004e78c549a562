#pragma once

#include "boost/data/binned_table.h"
#include "boost/learner/grow/wave.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Moves each parent's rows to its children's range of `row_index`, and counts them.
void partition(Queue& queue, const BinnedTable& table, const Wave& wave, Span<u32> row_index);

}  // namespace tanglewood::boost
