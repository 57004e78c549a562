#pragma once

#include <vector>

#include "boost/collective.h"

namespace tanglewood::boost {

/// A data set's labels and other per-row metadata, on the host. Absent fields are empty.
struct Targets {
  std::vector<f32> labels;
  std::vector<f32> weights;
  std::vector<double> init_scores;  // [output][row]
  std::vector<u32> query_offsets;   // queries + 1
  Shard shard{};
  /// Where each row was shown. They are numbered by first occurrence, unless workers share the
  /// table: those must agree on the numbers, and so keep them as given.
  std::vector<i32> positions{};

  /// A collective call.
  [[nodiscard]] bool has_init_scores() const {
    return on_any_worker(shard.collective.get(), !init_scores.empty());
  }
};

}  // namespace tanglewood::boost
