// Typed linear maps, as in R-GCN and DGL's `gather_mm`: each edge uses the matrix of its type. No
// matrix or node row is copied per edge. Features are float32 or float64.
#pragma once

#include "graph/ops/features.h"
#include "graph/ops/typed/typed.kernel.h"

namespace tanglewood::graph {

/// The stored values of one matrix.
inline u64 matrix_width(TypedShape shape) {
  return u64{shape.blocks} * shape.inputs * shape.outputs;
}

/// Edges sorted by type, and the rows at their ends.
struct TypedEdges {
  /// Each of `types` is below `count`. Without a relation, edge i leads from row i to row i.
  TypedEdges(Queue& queue, const Relation* relation, const Array<u32>& types, u32 count);

  [[nodiscard]] TypedEdges reversed() const;
  [[nodiscard]] u32 num_types() const { return u32(by_type.offsets.size() - 1); }

  Adjacency by_type;
  Array<u32> src;
  Array<u32> dst;
  u32 num_src;
  u32 num_dst;
};

/// out[edge] = x[source] · matrices[type].
void typed_product(Queue& queue, const TypedEdges& edges, TypedShape shape, const Features& x,
                   const Features& matrices, const Features& out);

/// matrices[type] = Σ scales[edge] · x[source]ᵀ y[destination]. `scales` may be absent.
void typed_outer_sum(Queue& queue, const TypedEdges& edges, TypedShape shape, const Features& x,
                     const Features& y, const Features& scales, const Features& matrices);

}  // namespace tanglewood::graph
