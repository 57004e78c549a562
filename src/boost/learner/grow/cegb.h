#pragma once

#include <span>
#include <vector>

#include "boost/learner/grow/grow_node.h"
#include "boost/learner/grow/wave_executor.h"
#include "boost/learner/growth_history.h"

namespace tanglewood::boost {

/// Cost-efficient gradient boosting (Peter et al., 2017). A feature's gain at a leaf is lowered by
///
///     tradeoff * (split cost * rows + coupled cost + lazy cost * rows)
///
/// where the coupled cost is due until the model has used the feature, and the lazy one for the
/// rows that have not yet been split on it. The device finds each feature's best split and counts
/// those rows, and the host chooses among the features.
class Cegb {
 public:
  /// A leaf's best split on one feature.
  struct Offer {
    SplitCandidate candidate;
    u32 feature;
    std::vector<u32> left_bins;

    [[nodiscard]] bool beats(const GrowNode& leaf) const;
    void give_to(GrowNode& leaf) const;
  };

  static bool is_used(const Parameters& parameters);

  /// The executor must have the same parameters. It and the nodes must outlive this.
  Cegb(WaveExecutor& executor, const Parameters& parameters, std::vector<GrowNode>& nodes);

  /// Whether a split may raise the gains of other leaves.
  [[nodiscard]] bool couples_leaves() const { return !coupled_.empty(); }

  /// `features` are those that the tree searches. They and the history must outlive the tree.
  void start_tree(GrowthHistory& history, std::span<const u32> features);

  /// Replaces the best splits that a wave found. `leaves` has a node or `absent` for either side
  /// of each job.
  void choose_splits(std::span<const u32> leaves, std::span<const Job> jobs,
                     std::span<const u32> bitsets);

  /// Pays for a node's best split, before its rows are partitioned. Returns the other leaves that
  /// have a better split now.
  std::vector<std::pair<u32, Offer>> pay_for(u32 node);

 private:
  void read_wave(std::span<const u32> leaves);
  [[nodiscard]] Offer offer_of(u32 wave_node, u32 feature) const;
  [[nodiscard]] double cost_of(u32 wave_node, u32 rows, u32 feature) const;
  [[nodiscard]] u64 first_row_of(const GrowNode& node) const;

  WaveExecutor& executor_;
  std::vector<GrowNode>& nodes_;
  double tradeoff_;
  double split_cost_;
  std::vector<double> coupled_;
  std::vector<double> lazy_;
  bool has_interaction_constraints_;
  u32 words_;

  GrowthHistory* history_ = nullptr;
  std::span<const u32> features_;
  std::vector<std::vector<Offer>> unpaid_offers_;  // by node, before any cost

  // Of the last wave.
  std::vector<SplitCandidate> candidates_;
  std::vector<f32> gain_upper_bounds_;
  std::vector<u32> category_lists_;
  Array<i64> device_paid_counts_;
  std::vector<i64> paid_counts_;
};

}  // namespace tanglewood::boost
