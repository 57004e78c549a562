// Products of sparse matrices, whose rows are a relation's sources and whose columns are its
// destinations. Parallel edges add up.
#pragma once

#include <optional>

#include "graph/ops/features.h"

namespace tanglewood::graph {

struct SparseFactor {
  const Relation& relation;
  /// float32 or float64, one for each edge.
  Values values;
};

struct SparseProduct {
  Relation relation;  // without parallel edges, and sorted by source and then destination
  Array<std::byte> values;
};

/// Has an entry wherever a term exists, even if the sum is 0. If neither factor has values, nor has
/// the result. It waits for the device. `max_terms` has any device sort the terms, as a GPU does,
/// so many at a time.
SparseProduct sparse_product(Queue& queue, const SparseFactor& lhs, const SparseFactor& rhs,
                             std::optional<u32> max_terms = {});

/// The product's value at each edge of `mask`. Both gradients of a product have this form, and so
/// have its own.
void masked_product(Queue& queue, const Relation& mask, const SparseFactor& lhs,
                    const SparseFactor& rhs, Values out);

}  // namespace tanglewood::graph
