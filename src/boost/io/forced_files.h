// The JSON files of `forcedbins_filename` and `forcedsplits_filename`. Reading one is a collective
// call, and throws unless all workers have the same text.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "boost/collective.h"
#include "boost/data/binned_table.h"

namespace tanglewood::boost {

/// For each column, its distinct bounds in the order of the file. As in LightGBM, a file that
/// cannot be opened, or a categorical column, gets a warning and no bounds.
std::vector<std::vector<double>> read_forced_bins(const std::string& path,
                                                  const std::vector<bool>& is_categorical,
                                                  Collective* collective);

/// Features are numbered among the used ones.
struct ForcedSplit {
  u32 feature;
  u32 bin;                                       // of the threshold, or of the category
  std::array<std::optional<u32>, 2> children{};  // their places in the list
  std::vector<u32> features_below{};             // of its descendants, in ascending order
};

/// In breadth-first order.
std::vector<ForcedSplit> read_forced_splits(const std::string& path, const Layout& layout,
                                            Collective* collective);

}  // namespace tanglewood::boost
