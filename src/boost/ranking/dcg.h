// Discounted cumulative gain.
#pragma once

#include <span>
#include <vector>

#include "boost/objective/target_checks.h"
#include "kernel/real.kernel.h"

namespace tanglewood::boost {

struct Parameters;

struct Dcg {
  /// Throws unless every label has a gain. There are discounts for the first `positions`.
  Dcg(const Parameters& parameters, const TargetChecks& check, u32 positions);

  /// For each query, 1 over its ideal DCG at `cutoff`, or 0 if that is 0.
  [[nodiscard]] std::vector<Real> inverse_max_dcgs(const ThreadPool& thread_pool,
                                                   const Targets& targets, u32 cutoff) const;

  std::vector<Real> gains;      // by label
  std::vector<Real> discounts;  // by position
};

}  // namespace tanglewood::boost
