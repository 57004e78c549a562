#include "boost/survival/times.h"

#include "boost/data/shards.h"

namespace tanglewood::boost {

SurvivalTimes SurvivalTimes::of(const Targets& targets, const TargetChecks& check) {
  SurvivalTimes times{targets.lower_bounds, targets.upper_bounds, targets.weights};
  check.weights_are_not_negative();
  if (on_any_worker(check.collective(), !times.lower.empty() || !times.upper.empty())) {
    check_on_all_workers(check.collective(), [&] {
      if (times.lower.size() == targets.rows() && times.upper.size() == targets.rows()) return;
      fail(check.user(), " needs both bounds, but ",
           times.lower.empty() ? "label_lower_bound" : "label_upper_bound", " is not set");
    });
  } else if (targets.label_columns == 2) {
    times.lower.assign(targets.label_column(0).begin(), targets.label_column(0).end());
    times.upper.assign(targets.label_column(1).begin(), targets.label_column(1).end());
  } else if (targets.label_columns == 1) {
    check.labels_are_finite();
    for (const f32 label : targets.labels) {
      times.lower.push_back(std::abs(label));
      times.upper.push_back(std::signbit(label) ? INFINITY : label);
    }
  } else {
    fail(check.user(),
         " needs a label of one column, or of a lower and an upper bound, but it has ",
         targets.label_columns, " columns");
  }
  times.require(check, "finite lower bounds of 0 or more, and no NaN", [](f32 lower, f32 upper) {
    return lower >= 0 && std::isfinite(lower) && !std::isnan(upper);
  });
  times.require(check, "label_lower_bound to be at most label_upper_bound", std::less_equal{});
  return times;
}

SurvivalTimes SurvivalTimes::all_gathered(const Targets& targets) && {
  Collective* collective = targets.shard.collective.get();
  return {all_gather_values(collective, std::move(lower)),
          all_gather_values(collective, std::move(upper)), all_gather_weights(targets)};
}

}  // namespace tanglewood::boost
