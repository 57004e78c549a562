#pragma once

#include <span>
#include <vector>

#include "boost/learner/records.kernel.h"

namespace tanglewood::boost {

/// A node of a growing tree. It is *expanded* once it has children. Expansion is speculative: its
/// split is committed later, or never.
struct GrowNode {
  NodeState state{};
  Real value{};            // its output as a leaf
  BestSplit best_split{};  // with its row counts
  std::vector<u32> left_bins{};
  u32 parent = absent;
  u32 children = absent;  // the left one, which the right one follows
  u32 depth = 0;
  u32 begin = 0;  // in the row index
  u32 histogram = absent;
  u32 leaf = absent;   // its leaf index, once it is part of the tree
  u32 split = absent;  // its split index, once the split is committed

  [[nodiscard]] const SplitCandidate& best() const { return best_split.candidate; }
  [[nodiscard]] bool can_split() const {
    return best().kind != split_none && best().gain > real(0);
  }
  [[nodiscard]] bool splits_categories() const { return best().kind >= split_one_hot; }
};

}  // namespace tanglewood::boost
