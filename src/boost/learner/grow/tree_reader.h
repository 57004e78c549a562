#pragma once

#include <span>
#include <vector>

#include "boost/learner/grow/finish.kernel.h"
#include "boost/learner/grow/wave_planner.h"
#include "boost/model/tree.h"

namespace tanglewood::boost {

/// Brings the trees that the device has grown to the host.
class TreeReader {
 public:
  /// The executor must outlive it, and keep its parameters.
  explicit TreeReader(const WaveExecutor& executor);

  /// Queues the listing of those trees that are finished by then, and of their rows' leaves.
  void queue_listing(const DeviceNodes& nodes, u32 trees);

  /// Waits for the listing, unless it has been read, and makes the copies `also` in the same wait.
  void read(std::span<const Readback> also = {});

  /// As of the last read.
  [[nodiscard]] std::span<const TreeProgress> progress() const;
  /// A finished tree, before shrinkage.
  Tree tree(u32 index);

  [[nodiscard]] Span<Real> leaf_values(u32 tree) const;

 private:
  [[nodiscard]] const GrownSplit& split_at(u32 tree, u32 split) const;
  [[nodiscard]] Tree::Split split_of(u32 tree, u32 index) const;

  const WaveExecutor& executor_;
  u32 max_leaves_;
  u32 max_left_categories_;
  u32 trees_ = 0;
  /// How many splits of each tree a read copies. A limit on leaves may be far from any tree's size.
  u32 splits_read_;
  bool is_read_ = false;

  // The progress of each tree and then the splits, so that one copy reads both.
  Array<u8> device_results_;
  Array<u32> device_left_bins_;
  Array<Real> leaf_values_;
  std::vector<HistogramBin> results_;  // for their alignment
  std::vector<u32> left_bins_;
};

}  // namespace tanglewood::boost
