#pragma once

#include "graph/ops/features.h"

namespace tanglewood::graph {

/// For each edge u→v, src[u] · dst[v] over each of `out.width` equal runs of columns.
void sddmm_dot(Queue& queue, const Relation& relation, const Features& src, const Features& dst,
               const Features& out);

}  // namespace tanglewood::graph
