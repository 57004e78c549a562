// From one worker's rows to the whole table's, and back. To gather is a collective call.
#pragma once

#include <span>
#include <vector>

#include "boost/data/dataset.h"
#include "kernel/real.kernel.h"

namespace tanglewood::boost {

/// The values of all workers' rows. They and the result are laid out as [output][row].
std::vector<double> all_gather_rows(const Shard& shard, std::span<const double> own, u32 outputs);

/// The same for scores on a device. Without workers, it is a view of them.
Array<const Real> all_gather_scores(Queue& queue, const Shard& shard, Span<const Real> own,
                                    u32 outputs);

/// The reverse, for a worker with this many rows.
std::vector<double> own_rows(const Shard& shard, u64 rows, std::span<const double> all);

/// Empty if no worker has weights. The rows of one that has none weigh 1.
std::vector<f32> all_gather_weights(const Targets& own);

/// The targets of all workers' rows, in a table whose features have names but no bins, since those
/// may not fit on one machine.
HostDataset all_gather_targets(const Dataset& own, u32 outputs);

}  // namespace tanglewood::boost
