#pragma once

#include "graph/ops/features.h"
#include "graph/ops/fold/fold.kernel.h"

namespace tanglewood::graph {

/// Reduces, at each destination, the rows of `x` of its in-edges, which are int64, float32 or
/// float64. Without edges the result is the identity: 0, 1, or the type's least or greatest value.
///
/// `arg_edges` has the shape of `out`. It gets the first edge that holds the max or min, or `no_id`
/// if no value beats the identity, as NaN never does.
void fold_edges(Queue& queue, const Relation& relation, Fold fold, const Features& x,
                const Features& out, Span<u32> arg_edges);

}  // namespace tanglewood::graph
