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
class Searcher {
 public:
  /// Throws if a list of the parameters does not fit the table.
  Searcher(Queue& queue, const Layout& layout, const Parameters& parameters, u32 most_jobs);

  void start_tree(Units units);

  /// `splittable` holds a flag for each feature of each histogram in the pool. `tree_features`, for
  /// the root, is where their set starts among the words. Waits for the device.
  void run(const WaveBuffers& wave, u32 tree_features, Span<Bin> pool, Span<u8> splittable);

  [[nodiscard]] const Outcome& outcome(std::size_t node) const;
  /// The bins that a node's categorical split sends left.
  [[nodiscard]] std::span<const u32> left_bins(std::size_t node) const;

  [[nodiscard]] const Searching& rules() const { return rules_; }
  [[nodiscard]] const std::vector<Feature>& features() const { return features_; }

 private:
  Queue& queue_;
  Searching rules_;
  bool is_screened_;  // the bounds hold only for plain gains and guessed counts
  std::vector<Feature> features_;
  Array<Feature> device_features_;
  Array<u32> list_;
  Array<u64> keys_;
  Array<u32> lists_;
  Array<f32> ceilings_;
  Array<Candidate> candidates_;
  // The outcomes and then the left bins, so that one copy brings both.
  Array<u8> device_report_;
  std::vector<u8> report_;
};

}  // namespace tanglewood::boost
