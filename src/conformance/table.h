// One table of cases for every backend. The tests, `tanglewood doctor` and the support matrix all
// run it, and together its cases launch every variant that a device can run.
#pragma once

#include <cmath>
#include <cstddef>
#include <iomanip>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/fail.h"
#include "runtime/queue.h"

namespace tanglewood {

/// Runs ops on a queue, and throws if a result differs from a plain reference.
struct ConformanceCase {
  std::string name;  // "part/what"
  void (*run)(Queue& queue);
};

/// An object of this type at namespace scope adds a case to the table.
struct Conformance {
  Conformance(const char* name, void (*run)(Queue& queue));
};

/// All cases, sorted by name.
const std::vector<ConformanceCase>& conformance_table();

/// Throws unless value i is within `bound(i)` of its reference.
template <class Actual, class Expected, class Bound>
void expect_within(std::string_view what, const Actual& actual, const Expected& expected,
                   const Bound& bound) {
  if (actual.size() != expected.size()) {
    fail(what, ": ", actual.size(), " values, expected ", expected.size());
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto got = +actual[i];
    const auto wanted = +expected[i];
    const double gap = std::abs(double(got) - double(wanted));
    const bool close = bound(i) > 0 && std::isfinite(gap) && gap <= bound(i);
    if (got == wanted || close || (std::isnan(got) && std::isnan(wanted))) continue;
    fail(what, ": value ", i, " is ", std::setprecision(17), got, ", expected ", wanted);
  }
}

/// Throws unless each value is within `tolerance` of its reference, relative to that or to the
/// references' mean size, whichever is more: a value far below the mean comes of terms that cancel.
template <class Actual, class Expected>
void expect_close(std::string_view what, const Actual& actual, const Expected& expected,
                  double tolerance) {
  double mean = 0;
  for (const auto value : expected) {
    if (std::isfinite(double(value))) mean += std::abs(double(value)) / double(expected.size());
  }
  expect_within(what, actual, expected, [&](std::size_t i) {
    return tolerance * std::fmax(mean, std::abs(double(expected[i])));
  });
}

template <class Actual, class Expected>
void expect_equal(std::string_view what, const Actual& actual, const Expected& expected) {
  expect_within(what, actual, expected, [](std::size_t) { return 0.0; });
}

}  // namespace tanglewood
