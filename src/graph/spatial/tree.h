// The k-d trees of tree.kernel.h.
#pragma once

#include "graph/spatial/blocks.h"

namespace tanglewood::graph::spatial {

/// Whether trees can be built for these points. Each axis takes a sorted list of them all.
bool fits_in_trees(const Points& points);

/// The ids of the points, leaf after leaf. Of `blocks` it needs only the layout.
Array<u32> order_as_tree(Queue& queue, const Points& points, const Blocks& blocks);

/// What each split knows of its children.
struct Splits {
  OwnedFeatures boxes;
  Array<u32> lowest_ids;
};

/// For blocks in tree order.
Splits bound_splits(Queue& queue, const Blocks& blocks);

}  // namespace tanglewood::graph::spatial
