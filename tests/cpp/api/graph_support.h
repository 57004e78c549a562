// What the tests of the graph API share. They run on the device in TANGLEWOOD_TEST_DEVICE.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "tanglewood/graph.h"

namespace tanglewood::graph_tests {

using Floats = std::vector<float>;
using Ids = std::vector<std::int64_t>;

inline std::string test_device() {
  const char* name = std::getenv("TANGLEWOOD_TEST_DEVICE");
  return name != nullptr && *name != '\0' ? name : "cpu";
}

inline testing::AssertionResult refused(const std::function<void()>& call, const char* cause) {
  try {
    call();
  } catch (const Error& error) {
    if (std::string(error.what()).find(cause) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the error is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace tanglewood::graph_tests

/// Expects an `Error` whose message contains `cause`.
#define EXPECT_REFUSED(expression, cause) \
  EXPECT_TRUE(tanglewood::graph_tests::refused([&] { (void)(expression); }, cause))
