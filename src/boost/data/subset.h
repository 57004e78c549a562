#pragma once

#include <span>

#include "boost/data/binned_table.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Some rows of a table on the queue's device. Each must exist.
BinnedTable take_rows(Queue& queue, const BinnedTable& whole, std::span<const u32> rows);

}  // namespace tanglewood::boost
