#pragma once

#include "graph/ops/message.h"
#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood::graph {

struct Reduction {
  Reducer reducer = Reducer::sum;
  Divisor divisor = Divisor::one;
  /// Max and min write their argmax or argmin here: for each value of `out` an edge id, or `no_id`.
  Span<u32> arg_edges{};
  /// For the backward pass of max and min: the `arg_edges` of `lhs`. An edge passes on only the
  /// values for which it was selected.
  Span<const u32> mask{};
};

/// Generalised SpMM: reduces op(lhs, rhs) over each node's in-edges, or gives 0 if it has none.
/// `lhs` has a row for each source or edge, and `rhs` for each edge. `spmm_sum` is faster where it
/// applies.
void spmm_generic(Queue& queue, const Relation& relation, Binary op, const Operand& lhs,
                  const Operand& rhs, const Reduction& reduction, const Features& out);

}  // namespace tanglewood::graph
