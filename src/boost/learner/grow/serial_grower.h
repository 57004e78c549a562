#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "boost/io/forced_files.h"
#include "boost/learner/grow/cegb.h"
#include "boost/learner/grow/monotone.h"
#include "boost/learner/grow/wave_planner.h"

namespace tanglewood::boost {

/// Grows a tree on the host, one split and one wait at a time, for options under which a split
/// changes what other leaves may do, for forced splits, and for a CPU's samples by node.
class SerialGrower {
 public:
  static bool is_needed(const Parameters& parameters);
  /// Whether it is needed, or faster than waves.
  static bool suits(const WaveExecutor& executor, const Parameters& parameters);

  /// The executor must have the same parameters. It and the sampler must outlive this.
  SerialGrower(WaveExecutor& executor, FeatureSampler& sampler, const Parameters& parameters);
  SerialGrower(const SerialGrower&) = delete;
  SerialGrower& operator=(const SerialGrower&) = delete;

  /// Grows the root that the planner has started, and leaves the finished tree in its nodes.
  void grow(WavePlanner& planner, TreeProgress progress, std::span<const ForcedSplit> forced,
            GrowthHistory* history);

 private:
  /// A leaf that can be split. Ties in gain go to the lower feature, then the lower leaf.
  struct SplitQueueEntry {
    double gain;
    u32 feature;
    u32 leaf;
    u32 node;

    bool operator<(const SplitQueueEntry& other) const {
      return std::tie(other.gain, feature, leaf) < std::tie(gain, other.feature, other.leaf);
    }
  };

  [[nodiscard]] SplitQueueEntry queue_entry_of(u32 node) const;
  [[nodiscard]] u32 splits_left() const { return limits_.leaves - 1 - splits_; }

  void select_features();
  void search_root();
  void force_splits();
  bool take_forced_split(u32 node);
  void queue_forced_children(u32 parent);
  void pay_for(u32 node);
  /// Returns the leaves whose monotone bounds have changed.
  std::vector<u32> split(u32 parent);
  void search_again(std::vector<u32> leaves);
  void upload_nodes(WavePlanner& planner, TreeProgress progress);

  Job& add_job(u32 node, JobKind job_kind);
  NodeState state_for_search(u32 node);
  u32 child_feature_mask(u32 node);
  void run_wave();
  void take_best_splits(std::span<const u32> leaves);
  u32 take_histogram();
  void release_histogram(u32 node);

  WaveExecutor& executor_;
  FeatureSampler& sampler_;
  const Layout& layout_;
  GrowthLimits limits_;
  double monotone_penalty_;
  SplitParams params_{};
  Span<const TreeScale> scale_;

  std::vector<GrowNode> nodes_;
  MonotoneConstraints monotone_;
  std::optional<Cegb> cegb_;
  GrowthHistory* history_ = nullptr;
  std::vector<u32> features_;  // the tree's sample, and those of the forced splits
  std::span<const ForcedSplit> forced_;
  std::deque<u32> forced_queue_;  // of nodes
  bool has_warned_ = false;
  std::set<SplitQueueEntry> split_queue_;
  u32 splits_ = 0;
  u32 histograms_taken_ = 0;
  std::vector<u32> free_histograms_;

  // The next wave, and the results of the last.
  std::vector<Job> jobs_;
  std::vector<u32> bitsets_;
  std::vector<ChildBounds> threshold_bounds_;
  std::vector<u8> plan_;
  Array<u8> device_plan_;
  std::vector<BestSplit> best_splits_;
  std::vector<u32> left_bins_;
};

}  // namespace tanglewood::boost
