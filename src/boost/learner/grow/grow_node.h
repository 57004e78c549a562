#pragma once

#include <span>
#include <vector>

#include "boost/learner/records.kernel.h"

namespace tanglewood::boost {

/// A node of a growing tree. It is *expanded* once it has children, which may be before its split
/// is chosen, and may be in vain.
struct Bud {
  Node node{};
  Real value{};       // what it answers as a leaf
  Outcome outcome{};  // its rows and its best split
  std::vector<u32> left_bins{};
  u32 parent = absent;
  u32 children = absent;  // the left one, which the right one follows
  u32 depth = 0;
  u32 begin = 0;  // in the order
  u32 histogram = absent;
  u32 leaf = absent;   // its number, once it is part of the tree
  u32 split = absent;  // the number of its split, once that is chosen

  [[nodiscard]] const Candidate& best() const { return outcome.best; }
  [[nodiscard]] bool can_split() const { return best().cut != cut_none && best().gain > real(0); }
  [[nodiscard]] bool splits_categories() const { return best().cut >= cut_one_category; }
};

}  // namespace tanglewood::boost
