#pragma once

#include <span>

#include "boost/objective/loss.h"

namespace tanglewood::boost {

/// Throws unless there are some, and they rise strictly from above 0 to below 1.
void check_quantile_levels(std::span<const double> alphas);

/// Writes [row][alpha], on the host, for a distribution's raw scores, [row][2].
void find_quantiles(const ThreadPool& thread_pool, Link link, std::span<const double> scores,
                    std::span<const double> alphas, std::span<double> quantiles);

}  // namespace tanglewood::boost
