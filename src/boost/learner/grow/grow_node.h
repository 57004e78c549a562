#pragma once

#include <vector>

#include "boost/learner/grow/node.kernel.h"

namespace tanglewood::boost {

/// A node of a tree that the host grows.
struct GrowNode : Node {
  std::vector<u32> left_bins{};
  u32 leaf = absent;
  u32 forced = absent;          // the forced split that it waits for
  bool may_gain_later = false;  // when another leaf pays for a feature

  [[nodiscard]] const SplitCandidate& best() const { return best_split.candidate; }
  [[nodiscard]] bool can_split() const { return boost::can_split(best()); }
  [[nodiscard]] bool may_be_chosen() const { return can_split() || may_gain_later; }
  [[nodiscard]] bool splits_categories() const { return best().kind >= split_one_hot; }
};

}  // namespace tanglewood::boost
