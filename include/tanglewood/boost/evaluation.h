// The values of metrics.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tanglewood/export.h"

namespace tanglewood::gbdt {

/// One metric on one data set.
struct EvalResult {
  std::string dataset{};
  std::string metric{};
  double value = 0;
  bool higher_is_better = false;
  /// In cross-validation, the standard deviation over the folds, of which `value` is the mean.
  std::optional<double> std_dev{};

  bool operator==(const EvalResult&) const = default;
};

/// One round's results, data set after data set.
using EvalResults = std::vector<EvalResult>;

/// As in "valid_0's l2: 0.25", with tabs between the results.
TANGLEWOOD_API std::string to_string(const EvalResults& results, bool with_std_dev = true);

}  // namespace tanglewood::gbdt
