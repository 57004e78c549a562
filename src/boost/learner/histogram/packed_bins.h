#pragma once

#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/learner/histogram/packed_bins.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// A row-major copy of the columns that a tree needs.
class PackedBins {
 public:
  PackedBins(Queue& queue, const BinnedTable& table) : queue_(queue), table_(table) {}

  /// Packs the columns of these used features, and leaves the others out where that is faster.
  void select_features(std::span<const u32> features);

  [[nodiscard]] PackedShape shape() const { return shape_; }
  [[nodiscard]] Span<const PackedColumn> columns() const { return columns_; }
  [[nodiscard]] Span<const u64> words() const { return words_; }

 private:
  void pack(std::vector<u32> sources);

  Queue& queue_;
  const BinnedTable& table_;
  std::vector<u32> sources_;
  PackedShape shape_{0, 0, 1};
  Array<PackedColumn> columns_;
  Array<u64> words_;
};

}  // namespace tanglewood::boost
