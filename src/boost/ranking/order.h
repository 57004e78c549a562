#pragma once

#include "boost/data/targets.h"
#include "kernel/real.kernel.h"

namespace tanglewood::boost {

/// The rows by descending score. Ties go to the lower row.
Array<u32> descending_order(Queue& queue, Span<const Real> scores);

/// The queries of a data set, on a device.
struct Queries {
  Queries(Queue& queue, const Targets& targets);

  /// As `descending_order`, within each query.
  [[nodiscard]] Array<u32> order(Queue& queue, Span<const Real> scores) const;

  u32 count = 0;
  u32 longest = 0;
  Array<u32> offsets;
  Array<u32> of_rows;
};

}  // namespace tanglewood::boost
