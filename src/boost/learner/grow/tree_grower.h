#pragma once

#include <optional>
#include <set>
#include <vector>

#include "boost/learner/grow/feature_sampler.h"
#include "boost/learner/grow/monotone.h"
#include "boost/learner/grow/wave_executor.h"

namespace tanglewood::boost {

/// Grows a tree best first (leaf-wise), with a serial learner's result but far fewer device waits.
///
/// A node's best split does not depend on the order of growth. So best-first growth is replayed
/// over the nodes known so far, and every node that it would split is expanded in one wave. Splits
/// are committed for as long as the best leaf is already expanded.
class TreeGrower {
 public:
  /// The executor must have the same parameters. It and the sampler must outlive this.
  TreeGrower(WaveExecutor& executor, FeatureSampler& sampler, const Layout& layout,
             const Parameters& parameters, bool speculates_freely);
  TreeGrower(const TreeGrower&) = delete;
  TreeGrower& operator=(const TreeGrower&) = delete;

  /// Returns all nodes, the root first. `key` seeds the thresholds of `extra_trees`.
  const std::vector<GrowNode>& grow(const RootStats& root, u32 worker_rows, u64 key);

 private:
  /// A leaf that can be split. Ties in gain go to the lower feature, then the lower leaf.
  struct SplitQueueEntry {
    double gain;
    u32 feature;
    u32 leaf;
    u32 node;

    bool operator<(const SplitQueueEntry& other) const {
      return std::tie(other.gain, feature, leaf, node) <
             std::tie(gain, other.feature, other.leaf, other.node);
    }
  };

  [[nodiscard]] SplitQueueEntry queue_entry_of(u32 node) const;
  [[nodiscard]] u32 splits_left() const { return max_leaves_ - 1 - splits_; }
  [[nodiscard]] bool expands_serially() const;

  void search_root(const RootStats& root, u32 worker_rows, u64 key);
  void commit_expanded_splits();
  void prune_split_queue();
  void release_unneeded_histograms();
  [[nodiscard]] std::vector<u32> select_wave() const;
  /// Returns the leaves whose monotone bounds have changed.
  std::vector<u32> expand(const std::vector<u32>& parents);
  void search_again(std::vector<u32> leaves);

  void add_children(u32 parent);
  Job& add_job(u32 node, JobKind job_kind);
  NodeState state_for_search(u32 node);
  u32 child_feature_mask(u32 node);
  void run_wave(u32 tree_features = absent);
  void take_best_split(u32 node, std::size_t wave_node);
  void release_histograms(u32 node);

  WaveExecutor& executor_;
  FeatureSampler& sampler_;
  const Layout& layout_;
  u32 max_leaves_;
  u32 max_depth_;
  /// How many splits below each unexpanded leaf are expected to precede the next best leaf.
  u32 expected_child_splits_;

  std::vector<GrowNode> nodes_;
  MonotoneConstraints monotone_;
  std::set<SplitQueueEntry> split_queue_;
  u32 splits_ = 0;
  Wave wave_;
};

}  // namespace tanglewood::boost
