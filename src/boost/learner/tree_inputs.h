#pragma once

#include <algorithm>
#include <span>

#include "boost/sampling/bag.h"

namespace tanglewood::boost {

/// What trees are grown from. Gradients and hessians are [tree][row].
struct TreeInputs {
  u32 trees = 0;
  Span<const f32> gradients;
  Span<const f32> hessians;
  Bag bag;
  u64 first_row = 0;  // of this worker's, in the whole table
  /// If the trees are those of several folds, one after another: how many of the table's rows each
  /// fold has. The bag's rows are then [fold][row], a fold's own first, and it has a size for each.
  std::span<const u32> fold_rows{};

  [[nodiscard]] u32 folds() const { return std::max<u32>(fold_rows.size(), 1); }
  /// 0 if there is no bag.
  [[nodiscard]] u32 trees_per_bag() const { return bag.rows.empty() ? 0 : trees / folds(); }
};

}  // namespace tanglewood::boost
