#pragma once

#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/learner/grow/wave.h"
#include "boost/learner/split/scan.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

struct Parameters;

/// Finds the best split of each node of a wave.
class SplitFinder {
 public:
  /// Throws if a per-feature parameter does not match the table.
  SplitFinder(Queue& queue, const Layout& layout, const Parameters& parameters, u32 max_jobs);

  void start_tree(FixedPointUnits units);

  /// `splittable` holds a flag for each feature of each histogram in the pool. `tree_features`, for
  /// the root, is the offset of their bitset. Waits for the device.
  void run(const WaveBuffers& wave, u32 tree_features, Span<HistogramBin> pool,
           Span<u8> splittable);

  [[nodiscard]] const BestSplit& best_split(std::size_t node) const;
  /// The bins that a node's categorical split sends left.
  [[nodiscard]] std::span<const u32> left_bins(std::size_t node) const;

  [[nodiscard]] const SplitParams& params() const { return params_; }
  [[nodiscard]] const std::vector<Feature>& features() const { return features_; }

 private:
  Queue& queue_;
  SplitParams params_;
  bool is_screened_;  // the bounds hold only for plain gains and estimated counts
  std::vector<Feature> features_;
  Array<Feature> device_features_;
  Array<u32> feature_list_;
  Array<u64> keys_;
  Array<u32> category_lists_;
  Array<f32> gain_upper_bounds_;
  Array<SplitCandidate> candidates_;
  // The best splits and then the left bins, so that one copy reads both.
  Array<u8> device_results_;
  std::vector<u8> results_;
};

}  // namespace tanglewood::boost
