#pragma once

#include "graph/ops/plan/subwarp.h"

namespace tanglewood::graph {

/// SDDMM: out[edge, head] = src[u, head] · dst[v, head] for each edge u→v, with `out.width` heads.
void sddmm_dot(Queue& queue, const Relation& relation, const Features& src, const Features& dst,
               const Features& out);

/// The same, for vectorised heads of at most 32 bytes.
void sddmm_narrow_dot(Queue& queue, const Relation& relation, const DenseOperand& src,
                      const DenseOperand& dst, const Features& out);

}  // namespace tanglewood::graph
