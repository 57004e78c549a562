// What boosting's launches cost, for backends that must keep dispatches short.
#pragma once

#include "runtime/kernel.h"

namespace tanglewood::boost {

/// The cost of `count` evaluations of an objective, link or loss: at most an exp and a log each.
inline Cost cost_of_formulas(std::uint64_t count) {
  return {.real_operations = 60 * double(count)};
}

}  // namespace tanglewood::boost
