#pragma once

#include <cmath>
#include <span>

#include "boost/data/first_where.h"
#include "runtime/fail.h"

namespace tanglewood::boost {

/// Throws unless every value of a field, laid out as [output][row], is finite. `more` ends the
/// message.
template <class T>
void check_finite(const ThreadPool& thread_pool, const char* name, std::span<const T> values,
                  std::size_t rows, const auto&... more) {
  const auto bad = values.begin() +
                   first_where(thread_pool, values, [](T value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  fail(name, " must be finite, but is ", std::isnan(*bad) ? "missing (NaN)" : concat(*bad),
       " in row ", (bad - values.begin()) % rows, more...);
}

}  // namespace tanglewood::boost
