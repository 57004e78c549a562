#pragma once

#include "kernel/dialect.kernel.h"
#include "runtime/queue.h"

namespace tanglewood {

/// One more item than `values`: item i is the sum of the values before i, so the last is the total.
/// A sum that does not fit reads 2^32 - 1.
Array<u32> exclusive_sums(Queue& queue, Span<const u32> values);

}  // namespace tanglewood
