// Some work of the fixed kernels is faster as a fused expression, where that is compiled. The
// results are the same up to rounding.
#pragma once

#include "graph/ops/spmm/spmm_generic.h"

namespace tanglewood::graph {

/// Whether the fused kernels are compiled for their expression, load vectors of such a head, and
/// have enough edges to repay that.
bool fuses_well(const Queue& queue, const Relation& relation, u32 head_width);

/// As `spmm_generic`: a maximum or minimum of copies, or its backward pass.
void fused_selection(Queue& queue, const Relation& relation, const Operand& x,
                     const Reduction& reduction, const Features& out);

/// As `spmm_sum`, with a weight for each edge and head.
void fused_weighted_sum(Queue& queue, const Relation& relation, const Operand& x,
                        const Features& weights, Divisor divisor, const Features& out);

/// As `sddmm_dot`.
void fused_dot(Queue& queue, const Relation& relation, const Features& src, const Features& dst,
               const Features& out);

}  // namespace tanglewood::graph
