#pragma once

#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/learner/histogram/packed_bins.kernel.h"
#include "runtime/queue.h"

namespace tanglewood::boost {

/// Some packed columns on a device.
struct PackedView {
  PackedShape shape;
  Span<const PackedColumn> columns;
  Span<const u64> words;
};

/// The columns of these used features, or all columns where that is faster.
std::vector<u32> columns_to_pack(const Layout& layout, std::span<const u32> features);
/// Padded to whole words.
std::vector<PackedColumn> packed_columns(const Layout& layout, std::span<const u32> sources);
PackedShape packed_shape(u32 rows, u32 columns);
void pack_bins(Queue& queue, PackedShape shape, Span<const PackedColumn> columns,
               Span<const u8> codes, Span<u64> words);

/// A row-major copy of the columns that a tree needs.
class PackedBins {
 public:
  PackedBins(Queue& queue, const BinnedTable& table) : queue_(queue), table_(table) {}

  void select_features(std::span<const u32> features);

  /// Frees the copy until features are next selected.
  void release() {
    sources_.clear();
    shape_.words = 0;
    words_ = {};
  }

  [[nodiscard]] PackedView view() const { return {shape_, columns_, words_}; }

 private:
  Queue& queue_;
  const BinnedTable& table_;
  std::vector<u32> sources_;
  PackedShape shape_{table_.rows, 0, 1};
  Array<PackedColumn> columns_;
  Array<u64> words_;
};

}  // namespace tanglewood::boost
