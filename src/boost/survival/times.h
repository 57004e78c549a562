#pragma once

#include <cmath>
#include <vector>

#include "boost/objective/target_checks.h"

namespace tanglewood::boost {

/// The bounds between which each row's event lies. They are equal where it was seen, and the upper
/// one is infinite where it was still to come.
struct SurvivalTimes {
  std::vector<f32> lower;
  std::vector<f32> upper;
  std::vector<f32> weights;  // empty if all are 1

  /// From the data set's bounds; or else from its two columns of labels; or else from one, which is
  /// negative for a censored time. A collective call.
  static SurvivalTimes of(const Targets& targets, const TargetChecks& check);
  /// Those of all workers' rows, given the targets that these came from. A collective call.
  [[nodiscard]] SurvivalTimes all_gathered(const Targets& targets) &&;

  [[nodiscard]] u32 rows() const { return u32(lower.size()); }
  [[nodiscard]] bool is_exact(u64 row) const { return lower[row] == upper[row]; }
  [[nodiscard]] f32 weight(u64 row) const { return weights.empty() ? 1 : weights[row]; }

  /// Throws on every worker unless `accept(lower, upper)` holds for each row.
  void require(const TargetChecks& check, std::string_view wanted, const auto& accept) const {
    check_on_all_workers(check.collective(), [&] {
      for (u32 row = 0; row < rows(); ++row) {
        if (accept(lower[row], upper[row])) continue;
        fail(check.user(), " needs ", wanted, ", but row ", row, " has the lower bound ",
             lower[row], " and the upper bound ", upper[row]);
      }
    });
  }
};

}  // namespace tanglewood::boost
