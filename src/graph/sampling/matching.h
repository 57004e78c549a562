#pragma once

#include "kernel/dialect.kernel.h"
#include "kernel/scalar.h"
#include "runtime/queue.h"

namespace tanglewood::graph {

/// Graclus's coarsening: in a random order, each free node is paired with its heaviest free
/// neighbour. Returns the lower id of each node's pair, or its own. `offsets` and `neighbors` are a
/// CSR of int32 or int64, and `weights` are float32, float64 or absent. Loops, and edges whose
/// weight is negative or NaN, are left out. It waits for the device.
Array<u32> match_greedily(Queue& queue, Values offsets, Values neighbors, Values weights, u64 seed);

}  // namespace tanglewood::graph
