#pragma once

#include "boost/data/binned_table.h"
#include "boost/learner/partition/leaves.kernel.h"
#include "boost/model/tree.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Writes the leaf in `tree` of each listed row, or of all rows if none is listed or the table is
/// paged.
void assign_row_leaves(Queue& queue, const BinnedTable& table, const Tree& tree,
                       Span<const u32> rows, Span<u32> leaves);

void add_leaf_values(Queue& queue, const Tree& tree, Span<const u32> leaves, Span<Real> scores);

/// Adds leaf values that are on the device, shrunk as `shrink` would.
void add_shrunk_values(Queue& queue, Span<const Real> values, double factor, Span<const u32> leaves,
                       Span<Real> scores);

}  // namespace tanglewood::boost
