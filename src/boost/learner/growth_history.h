#pragma once

#include <vector>

#include "kernel/fill.h"

namespace tanglewood::boost {

/// What trees leave for later ones under forced splits and cost-efficient boosting. It stays empty
/// without those. Features are numbered among the used ones.
struct GrowthHistory {
  /// The output of the smaller child of the last split. LightGBM takes it for that of the next
  /// root, when it weighs the root's forced split.
  double last_output = 0;
  /// For coupled costs: a flag for each feature that some tree has split on.
  std::vector<u8> paid_features{};
  /// For lazy costs, as [row][word]: a bit for each feature on which the row has been split.
  /// If one worker has it, all do, with at least a row.
  Array<u32> paid_rows{};

  [[nodiscard]] GrowthHistory copied(Queue& queue) const {
    if (paid_rows.empty()) return *this;
    return {last_output, paid_features, enlarged(queue, paid_rows, paid_rows.size())};
  }
};

}  // namespace tanglewood::boost
