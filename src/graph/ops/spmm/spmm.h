#pragma once

#include "graph/ops/message.h"
#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood::graph {

/// Generalised SpMM by the fastest kernel that applies, for callers that need no argmax. The
/// operands are as for `spmm_generic`, and `divisor` applies to each destination's sum.
void spmm(Queue& queue, const Relation& relation, Binary op, const Operand& lhs, const Operand& rhs,
          Reducer reducer, Divisor divisor, const Features& out);

}  // namespace tanglewood::graph
