#pragma once

#include <memory>
#include <span>
#include <vector>

#include "boost/learner/histogram/packed_bins.h"
#include "boost/learner/histogram/quantise.h"
#include "boost/learner/split/search.h"

namespace tanglewood::boost {

/// The device's side of growing a tree: it owns the row index and the histogram pool, and runs
/// waves.
///
/// The row index lists rows grouped by node, and is double-buffered. A node's rows lie in the half
/// given by the parity of its depth, and its children's take the same positions in the other.
class WaveExecutor {
 public:
  WaveExecutor(Queue& queue, const BinnedTable& table, Span<u32> row_index, Collective* collective);

  /// Comes before the first tree, and again whenever the parameters change.
  void configure(const Parameters& parameters);

  /// Waits for the device. `features` are the used features that this tree may split on.
  RootStats start_tree(Span<const f32> gradients, Span<const f32> hessians, const Bag& bag,
                       std::span<const u32> features);

  /// The index of a free histogram.
  u32 take_histogram();
  void release_histogram(u32 histogram) { free_histograms_.push_back(histogram); }

  /// Runs at most `max_jobs` jobs, and waits. The split finder then has their best splits.
  void run(Wave& wave, u32 tree_features);

  [[nodiscard]] u32 max_jobs() const { return max_jobs_; }
  [[nodiscard]] const SplitFinder& split_finder() const { return *split_finder_; }
  [[nodiscard]] Span<const u32> row_index() const { return row_index_; }
  /// The offset in the row index of a position of a node at this depth.
  [[nodiscard]] u64 row_index_offset(u32 depth, u32 position) const {
    return depth % 2 * (row_index_.size() / 2) + position;
  }
  /// Scratch for one value a row, from the end of one tree to the start of the next.
  [[nodiscard]] Span<u32> row_scratch() const {
    return quantiser_.pairs().as<u32>().subspan(0, table_.rows);
  }

 private:
  WaveBuffers upload(const Wave& wave);
  /// A node takes a histogram, and a count histogram too if counts are exact.
  [[nodiscard]] u32 histograms_per_node() const { return 1 + split_finder_->params().exact_counts; }
  /// The histogram that a job builds, with its count histogram.
  [[nodiscard]] Span<HistogramBin> built_bins(const Job& job) const;
  void grow_pool();
  void allreduce_histograms(const Wave& wave);

  Queue& queue_;
  const BinnedTable& table_;
  Collective* collective_;
  Quantiser quantiser_;
  PackedBins packed_bins_;
  std::unique_ptr<SplitFinder> split_finder_;
  u32 max_jobs_ = 1;
  i32 constant_hessian_ = 0;
  bool has_high_words_ = false;
  Span<u32> row_index_;
  Array<GradientPair> ones_;  // a hessian of 1 for each row, if counts are exact

  Array<HistogramBin> pool_;
  Array<u8> splittable_;
  u32 pool_size_ = 0;
  u32 expected_histograms_ = 0;
  u32 histograms_taken_ = 0;
  std::vector<u32> free_histograms_;

  std::vector<u8> plan_;
  Array<u8> device_plan_;
};

}  // namespace tanglewood::boost
