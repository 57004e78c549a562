#pragma once

#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/learner/records.kernel.h"

namespace tanglewood::boost {

/// Sends the bins up to `threshold` left.
Rule numerical_rule(const Layout& layout, const Layout::Place& place, u32 threshold,
                    bool missing_left);

/// Sends the listed bins left, and appends their set to `words`.
Rule categorical_rule(const Layout& layout, const Layout::Place& place,
                      std::span<const u32> left_bins, std::vector<u32>& words);

/// Appends a set of the numbers below `bound` to `words`, and returns where it starts.
u32 append_set(std::span<const u32> members, u32 bound, std::vector<u32>& words);

}  // namespace tanglewood::boost
