#pragma once

#include <memory>

#include "boost/collective.h"
#include "boost/data/batches.h"
#include "boost/data/binned_table.h"

namespace tanglewood::boost {

/// Bins every row on the queue's device. Features that turn out to conflict with another of their
/// bundle leave it, so the table may get another layout of the same bins, and be read again. A
/// collective's workers all get the same.
BinnedTable bin_rows(Queue& queue, const Batches& batches, std::shared_ptr<const Layout> layout,
                     Collective* collective = nullptr);

}  // namespace tanglewood::boost
