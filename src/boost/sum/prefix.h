#pragma once

#include "boost/sum/prefix.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

/// Adds to each value all those before it.
template <class T>
void accumulate(Queue& queue, Span<T> values) {
  const auto length = u32(values.size());
  const u32 runs = divide_up<u32>(length, run_length);
  const auto totals = queue.allocate<T>(runs);
  launch<ScanRuns<T>>(queue, {runs, length, 0}, values, totals);
  if (runs <= 1) return;
  accumulate<T>(queue, totals);
  launch<ScanRuns<T>>(queue, {runs, length, 1}, values, totals);
}

}  // namespace tanglewood::boost
