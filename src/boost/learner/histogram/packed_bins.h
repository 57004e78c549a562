#pragma once

#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/learner/histogram/packed_bins.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// The columns that a tree needs, laid out by row.
class Tiles {
 public:
  Tiles(Queue& queue, const BinnedTable& table) : queue_(queue), table_(table) {}

  /// Makes sure of the columns of these usable features, and leaves others out where that pays.
  void hold(std::span<const u32> features);

  [[nodiscard]] TileShape shape() const { return shape_; }
  [[nodiscard]] Span<const TileColumn> columns() const { return columns_; }
  [[nodiscard]] Span<const u64> words() const { return words_; }

 private:
  void pack(std::vector<u32> sources);

  Queue& queue_;
  const BinnedTable& table_;
  std::vector<u32> sources_;
  TileShape shape_{0, 0, 1};
  Array<TileColumn> columns_;
  Array<u64> words_;
};

}  // namespace tanglewood::boost
