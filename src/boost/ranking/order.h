#pragma once

#include "boost/data/targets.h"
#include "kernel/real.kernel.h"

namespace tanglewood::boost {

/// The rows by falling score, and by rising number among equals.
Array<u32> falling_order(Queue& queue, Span<const Real> scores);

/// The queries of a data set, on a device.
struct Queries {
  Queries(Queue& queue, const Targets& targets);

  /// As `falling_order`, within each query.
  [[nodiscard]] Array<u32> order(Queue& queue, Span<const Real> scores) const;

  u32 count = 0;
  u32 longest = 0;
  Array<u32> offsets;
  Array<u32> of_rows;
};

}  // namespace tanglewood::boost
