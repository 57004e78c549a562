#pragma once

#include <optional>
#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/random.h"

namespace tanglewood::boost {

struct Parameters;

void check_interaction_constraints(const Layout& layout, const Parameters& parameters);

/// Column sampling by tree and by node, with LightGBM's random draws, and interaction constraints.
class FeatureSampler {
 public:
  FeatureSampler(const Layout& layout, const Parameters& parameters);

  /// The generator starts again only if its seed has changed.
  void reset_parameters(const Parameters& parameters);

  /// In ascending order.
  std::span<const u32> next_tree();
  [[nodiscard]] std::span<const u32> tree_features() const { return tree_features_; }

  [[nodiscard]] bool restricts_nodes() const { return samples_by_node() || !groups_.empty(); }
  /// If so, each node must get the sample that LightGBM's order of splits gives it.
  [[nodiscard]] bool samples_by_node() const { return node_fraction_ < 1; }
  /// The features of the next node, given those that its ancestors split on.
  std::vector<u32> next_node(std::span<const u32> branch_features);

  /// The used features that may interact.
  [[nodiscard]] const std::vector<std::vector<u32>>& groups() const { return groups_; }

  Random& random() { return random_; }

 private:
  [[nodiscard]] std::vector<u32> allowed_after(std::span<const u32> branch_features) const;

  const Layout& layout_;
  int seed_;
  Random random_;
  double tree_fraction_ = 1;
  double node_fraction_ = 1;
  std::vector<std::vector<u32>> groups_;  // of features that may interact, each sorted
  std::vector<u32> tree_features_;
};

}  // namespace tanglewood::boost
