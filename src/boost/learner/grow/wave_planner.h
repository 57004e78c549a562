#pragma once

#include <deque>
#include <span>
#include <vector>

#include "boost/learner/grow/feature_sampler.h"
#include "boost/learner/grow/plan.kernel.h"
#include "boost/learner/grow/wave_executor.h"

namespace tanglewood::boost {

/// The nodes of some trees, on the device.
struct DeviceNodes {
  Array<TreeProgress> progress;
  Array<Node> nodes;
  Array<u32> left_bins;  // `max_left_categories` for each node
};

/// Queues whole trees, whose waves the device plans: see `plan.kernel.h`. The host only guesses how
/// many waves they will take. One too many costs a few empty launches, and one too few a wait.
class WavePlanner {
 public:
  /// The executor must have the same parameters. It and the sampler must outlive this.
  WavePlanner(WaveExecutor& executor, FeatureSampler& sampler, const Parameters& parameters);

  /// Draws the features of the next trees, the same for each fold. `first_tree` is how many came
  /// before.
  void prepare(const TreeInputs& inputs, u32 first_tree);

  /// Queues the roots of those trees, without their search.
  void queue_roots(const TreeInputs& inputs);
  /// Queues the roots and the waves that are likely to finish them.
  void queue_trees(const TreeInputs& inputs);
  /// Gives unfinished trees what they lack, and more waves.
  void queue_more(std::span<const TreeProgress> progress);
  /// Notes what the finished trees used.
  void conclude(std::span<const TreeProgress> progress);

  [[nodiscard]] Span<const TreeScale> scales() const { return scales_; }
  [[nodiscard]] const DeviceNodes& nodes() const { return nodes_; }
  /// Makes room for this many nodes in all.
  void reserve_nodes(u64 count);

 private:
  void draw_node_samples(u32 count);
  void write_masks();
  void queue_wave();
  void queue_alike_waves(u32 count);
  void batch(const std::function<void()>& work);
  [[nodiscard]] u32 expected_waves() const;

  WaveExecutor& executor_;
  Queue& queue_;
  FeatureSampler& sampler_;
  GrowthLimits limits_;
  u32 seed_;
  Real root_monotone_weight_;
  PlanWave::Params params_{};

  u32 trees_ = 0;
  u32 first_tree_ = 0;
  u32 waves_queued_ = 0;
  std::deque<u32> recent_waves_;

  std::vector<u32> drawn_masks_;       // by tree, and then by node
  std::vector<Random> after_samples_;  // the generator after each number of samples by node

  Array<BinPredicate> predicates_;  // by feature
  Array<Real> monotone_weights_;
  Array<u32> interaction_groups_;
  Array<TreeScale> scales_;
  DeviceNodes nodes_;
  Array<OrderEntry> orders_;
  Array<u32> free_lists_;
  Array<WaveSize> sizes_;
  Array<Job> jobs_;
  Array<ChildCounts> worker_counts_;
  Array<ChildCounts> total_counts_;
  Array<f32> gain_lower_bounds_;
  Array<u32> bitsets_;
  u32 planned_words_;  // of the bitsets, which the device writes; the drawn masks follow
};

}  // namespace tanglewood::boost
