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
  /// Throws if a per-feature parameter does not match the table. `max_jobs` is over all trees.
  SplitFinder(Queue& queue, const Layout& layout, const Parameters& parameters, u32 max_jobs);

  /// The used features that the next trees may split on. No other is touched.
  void select_features(std::span<const u32> features);

  /// `splittable` holds a flag for each feature of each histogram in the pool.
  void run(const Wave& wave, Span<HistogramBin> pool, Span<u8> splittable);

  /// Two for each job of the last wave.
  [[nodiscard]] Span<const BestSplit> best_splits() const { return best_splits_; }
  /// For each of those, `max_left_categories` places for the bins that it sends left.
  [[nodiscard]] Span<const u32> left_bins() const { return left_bins_; }

  /// As [node][feature]. A feature has a candidate only if its bound survives the screen.
  [[nodiscard]] Span<const SplitCandidate> candidates() const { return candidates_; }
  [[nodiscard]] Span<const f32> gain_upper_bounds() const { return gain_upper_bounds_; }
  [[nodiscard]] Span<const u32> category_lists() const { return category_lists_; }

  [[nodiscard]] Span<const Feature> device_features() const { return device_features_; }
  [[nodiscard]] const SplitParams& params() const { return params_; }
  [[nodiscard]] const std::vector<Feature>& features() const { return features_; }

 private:
  Queue& queue_;
  SplitParams params_;
  std::vector<Feature> features_;
  Array<Feature> device_features_;
  Array<u32> feature_list_;
  u32 listed_categoricals_ = 0;
  u32 unscreened_ = 0;  // numerical features that are always searched
  Array<u64> keys_;
  Array<u32> category_lists_;
  Array<f32> gain_upper_bounds_;
  Array<SplitCandidate> candidates_;
  Array<BestSplit> best_splits_;
  Array<u32> left_bins_;
};

}  // namespace tanglewood::boost
