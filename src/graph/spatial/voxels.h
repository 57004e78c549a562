#pragma once

#include "graph/ops/features.h"

namespace tanglewood::graph::spatial {

/// Numbers each point's voxel, with the first axis running fastest. `grid` has three rows: the
/// lowest corner, a voxel's size and the highest corner. It waits for the device, to check them.
void number_voxels(Queue& queue, const Features& points, const Features& grid, Span<i64> voxels);

}  // namespace tanglewood::graph::spatial
