#pragma once

#include <span>
#include <vector>

#include "boost/collective.h"

namespace tanglewood::boost {

/// A data set's labels and other per-row metadata, on the host. Absent fields are empty.
struct Targets {
  std::vector<f32> labels;  // [column][row]
  std::vector<f32> weights;
  std::vector<double> init_scores;  // [output][row]
  std::vector<u32> query_offsets;   // queries + 1
  Shard shard{};
  /// Where each row was shown. They are numbered by first occurrence, unless workers share the
  /// table: those must agree on the numbers, and so keep them as given.
  std::vector<i32> positions{};
  u32 label_columns = 1;
  std::vector<f32> lower_bounds{};  // of survival times
  std::vector<f32> upper_bounds{};

  [[nodiscard]] u32 rows() const { return u32(labels.size() / label_columns); }
  [[nodiscard]] std::span<const f32> label_column(u32 column) const {
    return std::span(labels).subspan(u64{column} * rows(), rows());
  }

  /// Throws unless all workers have as many. A collective call.
  [[nodiscard]] u32 agreed_label_columns() const {
    for (const u32 theirs : all_gather_values<u32>(shard.collective.get(), {label_columns})) {
      if (theirs == label_columns) continue;
      fail("label has ", label_columns, " columns here, and ", theirs, " on another worker");
    }
    return label_columns;
  }

  /// A collective call.
  [[nodiscard]] bool has_init_scores() const {
    return on_any_worker(shard.collective.get(), !init_scores.empty());
  }
};

}  // namespace tanglewood::boost
