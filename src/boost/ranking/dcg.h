// Discounted cumulative gain.
#pragma once

#include <span>
#include <vector>

#include "boost/objective/target_checks.h"
#include "kernel/real.kernel.h"

namespace tanglewood::boost {

struct Parameters;

struct Dcg {
  /// Throws unless every label has a gain. There are discounts for the first `places`.
  Dcg(const Parameters& parameters, const TargetChecks& check, u32 places);

  /// For each query, 1 over the most that its first `cut` places can hold, or 0 if that is nothing.
  [[nodiscard]] std::vector<Real> inverse_ideals(const ThreadPool& thread_pool,
                                                 const Targets& targets, u32 cut) const;

  std::vector<Real> gains;      // by label
  std::vector<Real> discounts;  // by place
};

}  // namespace tanglewood::boost
