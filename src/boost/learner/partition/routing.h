#pragma once

#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/learner/records.kernel.h"

namespace tanglewood::boost {

/// Sends the bins up to `threshold` left.
BinPredicate numerical_predicate(const Layout& layout, const Layout::UsedFeature& used,
                                 u32 threshold, bool default_left);

/// Sends the listed bins left, and appends their bitset to `bitsets`.
BinPredicate categorical_predicate(const Layout& layout, const Layout::UsedFeature& used,
                                   std::span<const u32> left_bins, std::vector<u32>& bitsets);

/// Appends a bitset of `bound` bits to `bitsets`, and returns its offset.
u32 append_bitset(std::span<const u32> members, u32 bound, std::vector<u32>& bitsets);

}  // namespace tanglewood::boost
