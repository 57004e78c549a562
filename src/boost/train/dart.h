#pragma once

#include <vector>

#include "boost/random.h"

namespace tanglewood::boost {

struct Parameters;

/// DART's state: which earlier rounds a round drops, and how the trees are then normalised.
struct Dart {
  /// One round's choice. The factors apply one after the other, as they do in LightGBM.
  struct Choice {
    std::vector<u32> rounds;
    double rate = 0;  // of the new trees
    /// Minus a dropped tree, times this, is the change in scores that still include the tree.
    double to_change = 0;
    /// That change, times this, is what remains of the tree.
    double to_remainder = 0;
  };

  Choice choose(const Parameters& parameters);
  /// Records that the round was trained.
  void commit(const Parameters& parameters, const Choice& choice);
  void pop_round();

  Random random;
  std::vector<double> weights{};  // of each round
  double total_weight = 0;
};

}  // namespace tanglewood::boost
