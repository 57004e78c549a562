#pragma once

#include <span>

#include "boost/data/binned_table.h"
#include "boost/learner/partition/leaves.kernel.h"
#include "boost/model/tree.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Writes the leaf of each row in the first `count` positions of the row index.
void assign_segment_leaves(Queue& queue, std::span<const LeafSegment> segments, u32 count,
                           Span<const u32> row_index, Span<u32> leaves);

/// Writes the leaf in `tree` of each listed row, or of all rows if none is listed.
void assign_row_leaves(Queue& queue, const BinnedTable& table, const Tree& tree,
                       Span<const u32> rows, Span<u32> leaves);

void add_leaf_values(Queue& queue, const Tree& tree, Span<const u32> leaves, Span<Real> scores);

}  // namespace tanglewood::boost
