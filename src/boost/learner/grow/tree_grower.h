#pragma once

#include <optional>
#include <set>
#include <vector>

#include "boost/learner/grow/feature_sampler.h"
#include "boost/learner/grow/monotone.h"
#include "boost/learner/grow/wave_executor.h"

namespace tanglewood::boost {

/// Chooses a tree's splits best first, as a serial learner would, in far fewer steps.
///
/// A node's best split does not depend on the order of growth. So the choice is replayed over the
/// nodes known so far, and every node that it would take is expanded in one wave. Splits are
/// chosen for as long as the best leaf is already expanded.
class Growth {
 public:
  /// The workshop must be configured with the same parameters. It and the sampler must outlive
  /// this.
  Growth(Workshop& workshop, FeatureSampler& sampler, const Layout& layout,
         const Parameters& parameters, bool speculates_freely);
  Growth(const Growth&) = delete;
  Growth& operator=(const Growth&) = delete;

  /// Returns all buds, the root first. `key` seeds the thresholds of `extra_trees`.
  const std::vector<Bud>& grow(const Root& root, u32 own_rows, u64 key);

 private:
  /// A leaf that can be split. Of equal gains the lower feature goes first, then the lower leaf.
  struct Claim {
    double gain;
    u32 feature;
    u32 leaf;
    u32 bud;

    bool operator<(const Claim& other) const {
      return std::tie(other.gain, feature, leaf, bud) <
             std::tie(gain, other.feature, other.leaf, other.bud);
    }
  };

  [[nodiscard]] Claim claim_of(u32 bud) const;
  [[nodiscard]] u32 splits_left() const { return most_leaves_ - 1 - splits_; }
  [[nodiscard]] bool goes_one_by_one() const;

  void search_root(const Root& root, u32 own_rows, u64 key);
  void choose_known_splits();
  void drop_hopeless_leaves();
  void release_hopeless_buds();
  [[nodiscard]] std::vector<u32> likely_splits() const;
  /// Returns the leaves whose monotone bounds have changed.
  std::vector<u32> expand(const std::vector<u32>& parents);
  void revisit(const std::vector<u32>& leaves);

  void add_children(u32 parent);
  Job& add_job(u32 bud, Work work);
  Node node_for_search(u32 bud);
  u32 mask_below(u32 bud);
  void run_wave(u32 tree_features = absent);
  void take_outcome(u32 bud, std::size_t node);
  void release_histograms(u32 bud);

  Workshop& workshop_;
  FeatureSampler& sampler_;
  const Layout& layout_;
  u32 most_leaves_;
  u32 most_depth_;
  /// How many splits each unexpanded leaf is expected to put before a worse one.
  u32 caution_;

  std::vector<Bud> buds_;
  Monotone monotone_;
  std::set<Claim> frontier_;
  u32 splits_ = 0;
  Wave wave_;
};

}  // namespace tanglewood::boost
