#pragma once

#include "kernel/dialect.kernel.h"
#include "runtime/buffer.h"

namespace tanglewood::boost {

/// The rows that one round's trees are grown on.
struct Bag {
  /// Every row of the table once: first those in the bag, ascending for speed, then the others.
  /// Empty if all rows are in the bag.
  Span<const u32> rows;
  Span<const u32> size;  // one value, unless `rows` is empty: how many are in the bag
};

}  // namespace tanglewood::boost
