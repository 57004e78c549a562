#pragma once

#include "graph/ops/features.h"

namespace tanglewood::graph::spatial {

/// Scales each row to length 1, so that Euclidean distance ranks rows as the cosine does. A row of
/// zeros is filled with `of_zero`. Unlike a library's norm, it has the same bits on every device.
void unit_vectors(Queue& queue, const Features& rows, double of_zero, const Features& out);

}  // namespace tanglewood::graph::spatial
