#pragma once

#include <span>

#include "boost/data/binned_table.h"
#include "boost/learner/partition/leaves.kernel.h"
#include "boost/model/tree.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Gives the first `count` positions of the order their plots' leaves.
void label_plots(Queue& queue, std::span<const Plot> plots, u32 count, Span<const u32> order,
                 Span<u32> leaves);

/// Gives the listed rows, or all if none is listed, their leaves in a tree.
void label_rows(Queue& queue, const BinnedTable& table, const Tree& tree, Span<const u32> rows,
                Span<u32> leaves);

void add_leaf_values(Queue& queue, const Tree& tree, Span<const u32> leaves, Span<Real> scores);

}  // namespace tanglewood::boost
