// What boosting's launches cost, for backends that must keep dispatches short.
#pragma once

#include "runtime/kernel.h"

namespace tanglewood::boost {

/// Of so many objectives, links or losses, each with an exponential and a logarithm at most.
inline Cost cost_of_formulas(std::uint64_t count) {
  return {.real_operations = 60 * double(count)};
}

}  // namespace tanglewood::boost
