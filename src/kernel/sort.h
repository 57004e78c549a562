#pragma once

#include "kernel/dialect.kernel.h"
#include "runtime/queue.h"

namespace tanglewood {

struct SortedPairs {
  Array<u32> keys;
  Array<u32> values;
};

/// Sorts fewer than 2^31 pairs by key, keeping equal keys in order. Keys lie below `key_bound`,
/// which sets the cost. With no `values`, each key's value is its position.
SortedPairs sort_pairs(Queue& queue, Span<const u32> keys, Span<const u32> values,
                       u64 key_bound = u64{1} << 32);

}  // namespace tanglewood
