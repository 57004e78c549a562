#pragma once

#include <memory>
#include <vector>

#include "boost/data/feature_bins.h"
#include "runtime/buffer.h"

namespace tanglewood::boost {

/// Where the bins of a table are stored. Validation sets and subsets share their reference's.
///
/// Every bin of every used feature has a *global bin*, its index in a histogram. A feature is
/// stored either in a dense *column* of bytes or as sparse *entries*:
///
/// - A column's *code* `c` stands for global bin `column_bin_offsets[column] + c`. A feature alone
///   in its column has code = bin. Mutually exclusive features may be bundled into one column,
///   where code 0 says that all are in their most frequent bins, and each has a range of codes.
/// - A feature that is too sparse for a column, or has more than 256 bins, has an entry with its
///   global bin in each row where it is outside its most frequent bin. Entries are stored as CSR,
///   and their global bins follow the columns'.
struct Layout {
  static constexpr u32 no_column = ~0U;

  struct UsedFeature {
    u32 feature;     // a column of the user's table
    u32 column;      // or `no_column`
    u32 bin_offset;  // the global bin of its bin 0; the others follow
  };

  std::vector<FeatureBins> features;       // one for each column of the user's table
  std::vector<UsedFeature> used_features;  // the usable ones, in ascending order
  std::vector<u32> column_bin_offsets{0};  // by column, and then the end of the last
  u32 total_bins = 0;

  [[nodiscard]] u32 columns() const { return u32(column_bin_offsets.size()) - 1; }
};

class SparePanels;

/// The bins of a table's rows, on a device.
struct BinnedTable {
  std::shared_ptr<const Layout> layout;
  u32 rows = 0;
  Array<u8> codes;           // [column][row]
  Array<u64> entry_offsets;  // rows + 1; empty unless some feature is sparse
  Array<u32> entries;        // global bins, ascending within each row

  /// A *paged* table has its codes here, in host memory, and none on the device. They go there
  /// through a window of this size.
  Array<u8> host_codes{};
  u64 window_bytes = 0;
  std::shared_ptr<SparePanels> spare_panels{};

  [[nodiscard]] bool is_paged() const { return window_bytes != 0; }
};

}  // namespace tanglewood::boost
