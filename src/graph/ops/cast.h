// Lets the ops that take only float32 and float64 serve 16-bit features.
#pragma once

#include "graph/ops/features.h"

namespace tanglewood::graph {

/// `x` in its `wide_type`: a float32 copy of 16-bit features, and else `x` itself.
OwnedFeatures upcast(Queue& queue, const Features& x);

/// Rounds float32 to the 16-bit type of `out`.
void downcast(Queue& queue, const Features& x, const Features& out);

/// Calls `body(result)` with a matrix of the `wide_type` of `out`, and leaves its values in `out`.
template <class Body>
void with_wide_result(Queue& queue, const Features& out, const Body& body) {
  if (out.type == wide_type(out.type)) return body(out);
  const OwnedFeatures wide = allocate_features(queue, Scalar::float32, out.rows, out.width);
  body(wide);
  downcast(queue, wide, out);
}

}  // namespace tanglewood::graph
