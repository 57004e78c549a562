#include "conformance/table.h"

#include <algorithm>

namespace tanglewood {
namespace {

std::vector<ConformanceCase>& table() {
  static std::vector<ConformanceCase> cases;
  return cases;
}

}  // namespace

Conformance::Conformance(const char* name, void (*run)(Queue& queue)) {
  const auto place = std::ranges::upper_bound(table(), name, {}, &ConformanceCase::name);
  table().insert(place, {name, run});
}

const std::vector<ConformanceCase>& conformance_table() { return table(); }

}  // namespace tanglewood
