#pragma once

#include <utility>
#include <vector>

#include "boost/data/host_dataset.h"

namespace tanglewood::boost {

/// Calls `body(row, feature, bin)` for each value outside its feature's most frequent bin.
/// `features` stands for those of the table, which may have been dropped.
void for_each_stored_bin(const HostDataset& table, const std::vector<FeatureBins>& features,
                         const auto& body) {
  constexpr u32 none = ~0U;
  const Layout layout = make_layout(features, table.columns);
  std::vector<std::pair<u32, u32>> meanings(layout.total_bins, {none, 0});
  for (const Layout::UsedFeature& used : layout.used_features) {
    const FeatureBins& bins = features[used.feature];
    for (u32 bin = 0; bin < bins.count; ++bin) {
      if (bin != bins.most_freq_bin) meanings[used.bin_offset + bin] = {used.feature, bin};
    }
  }
  const auto visit = [&](u32 row, u32 global_bin) {
    if (const auto [feature, bin] = meanings[global_bin]; feature != none) body(row, feature, bin);
  };
  for (u32 column = 0; column < layout.columns(); ++column) {
    const u32 first_bin = layout.column_bin_offsets[column];
    const u8* codes = table.codes.data() + u64{column} * table.rows;
    for (u32 row = 0; row < table.rows; ++row) visit(row, first_bin + codes[row]);
  }
  for (u32 row = 0; row + 1 < table.entry_offsets.size(); ++row) {
    for (u64 i = table.entry_offsets[row]; i < table.entry_offsets[row + 1]; ++i) {
      visit(row, table.entries[i]);
    }
  }
}

}  // namespace tanglewood::boost
