#pragma once

#include "graph/ops/message.h"

namespace tanglewood::graph {

/// Generalised SDDMM: out[edge] = op(lhs, rhs). For dot products there is `sddmm_dot`.
void sddmm_elementwise(Queue& queue, const Relation& relation, Binary op, const Operand& lhs,
                       const Operand& rhs, const Features& out);

}  // namespace tanglewood::graph
