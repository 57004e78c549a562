// Messages of any form. `spmm_sum` and `sddmm_dot` are faster, where they apply.
#pragma once

#include "graph/ops/features.h"
#include "graph/ops/messages.kernel.h"

namespace tanglewood::graph {

/// Each column serves `repeat` neighbouring columns of the message, and the pattern repeats.
struct Operand {
  Features features{};
  Target target = Target::edge;
  u32 repeat = 1;
};

/// out[edge] = op(lhs, rhs).
void sddmm_elementwise(Queue& queue, const Relation& relation, Binary op, const Operand& lhs,
                       const Operand& rhs, const Features& out);

struct Reduction {
  Reducer reducer = Reducer::sum;
  Divisor divisor = Divisor::one;
  /// An extreme fills it with the edge that gave each value of `out`, or `no_id`.
  Span<u32> winners{};
  /// Such winners for the values of `lhs`. An edge carries only those that it won.
  Span<const u32> mask{};
};

/// Reduces op(lhs, rhs) over the in-edges of each node, or gives 0 without any. `lhs` belongs to
/// sources or edges, and `rhs` to edges.
void spmm_generic(Queue& queue, const Relation& relation, Binary op, const Operand& lhs,
                  const Operand& rhs, const Reduction& reduction, const Features& out);

}  // namespace tanglewood::graph
