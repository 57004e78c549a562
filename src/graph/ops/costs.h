// Cost estimates of launches, for backends that must keep dispatches short.
#pragma once

#include <algorithm>

#include "graph/ops/features.h"
#include "runtime/kernel.h"

namespace tanglewood::graph {

/// For gathering a row of `width` values per edge, which reads at least one 32-byte sector.
inline Cost cost_of_gathering(const Relation& relation, Scalar type, u64 width) {
  const double edges = relation.num_edges();
  return {.operations = 8 * edges * double(width),
          .bytes = edges * double(std::max<u64>(width * bytes_of(type), 32))};
}

}  // namespace tanglewood::graph
