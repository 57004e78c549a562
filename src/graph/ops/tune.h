#pragma once
#include <cstdlib>
#include <string>
namespace tanglewood::graph {
inline unsigned tune(const char* name, unsigned fallback) {
  const char* value = std::getenv(name);
  return value == nullptr ? fallback : unsigned(std::atol(value));
}
}  // namespace tanglewood::graph
