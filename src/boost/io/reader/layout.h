// Which column of a file is the label, the weight, the query or a feature.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <vector>

#include "boost/io/reader/raw_table.h"

namespace tanglewood::boost::reader {

/// Places among the features, where LightGBM keeps every column but the labels.
struct Roles {
  std::optional<std::size_t> weight;
  std::optional<std::size_t> group;
  std::set<std::size_t> ignored;
  std::set<std::size_t> unused;  // all of the above
  std::set<std::size_t> categorical;
};

struct Layout {
  std::vector<std::size_t> labels;  // in a file to predict, any columns that are no features
  /// The column of each, or none for an unused one that the file leaves out.
  std::vector<std::optional<std::size_t>> features;
  Texts names;  // of the features; empty without a header
  Roles roles;
};

Layout find_layout(const RawTable& raw, const Request& request);

}  // namespace tanglewood::boost::reader
