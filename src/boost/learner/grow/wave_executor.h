#pragma once

#include <memory>
#include <optional>
#include <span>

#include "boost/learner/histogram/histogram.h"
#include "boost/learner/histogram/pages.h"
#include "boost/learner/histogram/quantise.h"
#include "boost/learner/memory_plan.h"
#include "boost/learner/split/search.h"

namespace tanglewood::boost {

/// The largest tree and wave that some parameters allow. Workers agree on it, whatever their
/// devices.
struct GrowthLimits {
  GrowthLimits(const Layout& layout, const Parameters& parameters, const MemoryPlan& plan = {});

  u32 leaves;
  u32 depth;
  u32 jobs;                 // of one tree in a wave
  u32 histograms_per_node;  // with a count histogram, if counts are exact
  u32 expected_histograms;  // of one tree
};

/// Runs waves. It holds the rows, their gradients and the histogram pool.
///
/// The row index lists each tree's rows grouped by node, and is double-buffered. A node's rows lie
/// in the half given by the parity of its depth, and its children's take the same positions in the
/// other.
class WaveExecutor {
 public:
  /// Up to `max_trees` trees may share a wave.
  WaveExecutor(Queue& queue, const BinnedTable& table, const Parameters& parameters, u32 max_trees,
               Span<u32> row_index, const MemoryPlan& plan, Collective* collective);

  /// Takes effect from the next tree. If it throws, nothing has changed.
  void configure(const Parameters& parameters);

  /// The used features that the next trees may split on. It must precede their waves.
  void select_features(std::span<const u32> features);
  /// Frees the packed bins and the pool, which the next trees make again.
  void release_memory();

  /// Makes the pool hold at least this many histograms, and keeps those that it has.
  void reserve_histograms(u64 count);
  [[nodiscard]] u32 histograms() const { return pool_size_; }
  [[nodiscard]] Span<const HistogramBin> pool() const { return pool_; }
  /// Has the children of a node sum a feature, even if the node had no valid split on it.
  void keep_feature(u32 histogram, u32 feature);

  /// Queues a wave, after which the split finder has the best splits.
  void run(const Wave& wave);
  /// Whether a wave waits and allocates, as those of workers and of a paged table do.
  [[nodiscard]] bool waits() const { return is_sharded() || table_.is_paged(); }

  [[nodiscard]] Queue& queue() const { return queue_; }
  [[nodiscard]] const BinnedTable& table() const { return table_; }
  [[nodiscard]] bool is_sharded() const { return collective_ != nullptr; }
  [[nodiscard]] Collective* collective() const { return collective_; }
  [[nodiscard]] u32 max_trees() const { return max_trees_; }
  [[nodiscard]] const GrowthLimits& limits() const { return limits_; }
  [[nodiscard]] Quantiser& quantiser() { return quantiser_; }
  [[nodiscard]] const SplitFinder& split_finder() const { return *split_finder_; }
  [[nodiscard]] Span<u32> row_index() const { return row_index_; }
  /// Scratch for two values a row of each tree, from its end to the start of the next.
  [[nodiscard]] Span<u32> row_scratch() const { return quantiser_.pairs().as<u32>(); }

 private:
  bool partition_rows(const Wave& wave);
  void build_all_histograms(const Wave& wave);
  void build_histograms(const Wave& wave, const PackedView& packed, bool sums_entries);
  void run_sharded(const Wave& wave);

  Queue& queue_;
  const BinnedTable& table_;
  Collective* collective_;
  u32 max_trees_;
  MemoryPlan plan_;
  GrowthLimits limits_;
  Quantiser quantiser_;
  bool has_wide_panels_ = false;
  PackedBins packed_bins_;
  std::optional<Pages> pages_;  // in their place, if the plan says so
  std::optional<HistogramBuilder> builder_;
  std::unique_ptr<SplitFinder> split_finder_;
  Span<u32> row_index_;
  Array<GradientPair> ones_;  // a hessian of 1 for each row, if counts are exact

  Array<HistogramBin> pool_;
  Array<u8> splittable_;
  u32 pool_size_ = 0;
};

}  // namespace tanglewood::boost
