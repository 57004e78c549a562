#pragma once

#include <span>
#include <vector>

#include "boost/data/binned_table.h"
#include "boost/learner/histogram/packed_bins.kernel.h"
#include "boost/parameters.h"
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
/// Memory is fetched two sectors at a time. Sums of levels are fast enough for that to matter, and
/// on a wide table to be worth more padding.
bool wants_wide_panels(const Layout& layout, const Parameters& parameters);
PackedShape packed_shape(u32 rows, u32 columns, bool is_wide = false);
/// How far apart the rows of a panel lie.
inline std::size_t row_bytes(PackedShape shape) {
  return shape.unpadded_bytes != 0 ? shape.unpadded_bytes : shape.panel_words * sizeof(u64);
}
void pack_bins(Queue& queue, PackedShape shape, Span<const PackedColumn> columns,
               Span<const u8> codes, Span<u64> words);

/// A row-major copy of the columns that a tree needs.
class PackedBins {
 public:
  PackedBins(Queue& queue, const BinnedTable& table) : queue_(queue), table_(table) {}

  /// A CPU sums columns that share a byte at the cost of one, and then separates their bins. That
  /// pays only in large nodes.
  void select_features(std::span<const u32> features, bool has_large_nodes, bool is_wide = false);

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
  bool shares_bytes_ = false;
  bool is_wide_ = false;
  PackedShape shape_{table_.rows, 0, 1, 0};
  Array<PackedColumn> columns_;
  Array<u64> words_;
};

}  // namespace tanglewood::boost
