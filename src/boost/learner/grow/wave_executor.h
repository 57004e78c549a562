#pragma once

#include <memory>
#include <span>
#include <vector>

#include "boost/learner/histogram/packed_bins.h"
#include "boost/learner/histogram/quantise.h"
#include "boost/learner/split/search.h"

namespace tanglewood::boost {

/// The device's side of growing a tree: it keeps the rows' order and the histograms, and runs
/// waves.
///
/// The order has two halves. A node's rows lie in one of them, by the parity of its depth, and its
/// children's take the same positions in the other.
class Workshop {
 public:
  Workshop(Queue& queue, const BinnedTable& table, Span<u32> order, Collective* collective);

  /// Comes before the first tree, and again whenever the parameters change.
  void configure(const Parameters& parameters);

  /// Waits for the device. `features` are the usable ones that this tree may split on.
  Root start_tree(Span<const f32> gradients, Span<const f32> hessians, const Bag& bag,
                  std::span<const u32> features);

  /// The number of a histogram that no node holds.
  u32 take_histogram();
  void release_histogram(u32 histogram) { free_histograms_.push_back(histogram); }

  /// Runs at most `most_jobs`, and waits. The searcher then has their outcomes.
  void run(Wave& wave, u32 tree_features);

  [[nodiscard]] u32 most_jobs() const { return most_jobs_; }
  [[nodiscard]] const Searcher& searcher() const { return *searcher_; }
  [[nodiscard]] Span<const u32> order() const { return order_; }
  /// Where a position of a node at this depth lies in the order.
  [[nodiscard]] u64 order_offset(u32 depth, u32 position) const {
    return depth % 2 * (order_.size() / 2) + position;
  }
  /// Room for one value a row, from the end of one tree to the start of the next.
  [[nodiscard]] Span<u32> spare_room() const {
    return quantiser_.pairs().as<u32>().subspan(0, table_.rows);
  }

 private:
  WaveBuffers upload(const Wave& wave);
  /// The places in the pool that a node takes: its histogram's, and a twin's if counts are exact.
  [[nodiscard]] u32 places_each() const { return 1 + searcher_->rules().exact_counts; }
  /// The histogram that a job sums, with its twin.
  [[nodiscard]] Span<Bin> fresh_bins(const Job& job) const;
  void make_room_in_pool();
  void share_histograms(const Wave& wave);

  Queue& queue_;
  const BinnedTable& table_;
  Collective* collective_;
  Quantiser quantiser_;
  Tiles tiles_;
  std::unique_ptr<Searcher> searcher_;
  u32 most_jobs_ = 1;
  i32 constant_hessian_ = 0;
  Span<u32> order_;
  Array<Pair> ones_;  // a hessian of 1 for each row, if counts are exact

  Array<Bin> pool_;
  Array<u8> splittable_;
  u32 pool_size_ = 0;
  u32 expected_histograms_ = 0;
  u32 histograms_taken_ = 0;
  std::vector<u32> free_histograms_;

  std::vector<u8> plan_;
  Array<u8> device_plan_;
};

}  // namespace tanglewood::boost
