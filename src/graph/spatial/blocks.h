#pragma once

#include "graph/spatial/blocks.kernel.h"
#include "graph/spatial/points.h"

namespace tanglewood::graph::spatial {

/// A batch of points, laid out as blocks.kernel.h says.
struct Blocks {
  Offsets offsets;  // of each member's blocks
  u32 longest = 0;  // the most blocks that a member has
  Array<Owner> owners;
  Array<u32> ids;
  OwnedFeatures coordinates;
};

/// With `tree_order`, each member's blocks are the leaves of a k-d tree. Otherwise points stay in
/// order.
Blocks make_blocks(Queue& queue, const Points& points, bool tree_order);

}  // namespace tanglewood::graph::spatial
