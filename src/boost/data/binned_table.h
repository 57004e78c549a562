#pragma once

#include <memory>
#include <vector>

#include "boost/data/feature_bins.h"
#include "runtime/buffer.h"

namespace tanglewood::boost {

/// Where the bins of a table are stored. Validation sets and subsets share their reference's.
///
/// Every bin of every usable feature has a *slot*, its index in a histogram. A feature lives either
/// in a *column* of bytes or among the *entries*:
///
/// - A column's *code* `c` stands for slot `column_slots[column] + c`. A feature alone in its
///   column has code = bin. Features that are never unusual in the same row may be bundled into one
///   column, where code 0 says that all are in their usual bins and each has a range of codes after
///   that.
/// - A feature that is too sparse for a column, or has more than 256 bins, has an entry that holds
///   its slot in each row where it is not in its usual bin. These slots follow the columns'.
struct Layout {
  static constexpr u32 no_column = ~0U;

  struct Place {
    u32 feature;     // a column of the user's table
    u32 column;      // or `no_column`
    u32 first_slot;  // that of bin 0; the other bins follow
  };

  std::vector<FeatureBins> features;  // one for each column of the user's table
  std::vector<Place> places;          // the usable features, in rising order
  std::vector<u32> column_slots{0};   // each column's first slot, and then the end of the last
  u32 slots = 0;

  [[nodiscard]] u32 columns() const { return u32(column_slots.size()) - 1; }
};

/// The bins of a table's rows, on a device.
struct BinnedTable {
  std::shared_ptr<const Layout> layout;
  u32 rows = 0;
  Array<u8> codes;           // [column][row]
  Array<u64> entry_offsets;  // rows + 1; empty unless some feature lives among the entries
  Array<u32> entries;        // slots, rising within each row
};

}  // namespace tanglewood::boost
