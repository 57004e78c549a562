#include "runtime/counters.h"

#include <map>

#include "runtime/fork_safe_mutex.h"

namespace tanglewood {
namespace {

ForkSafeMutex& table_mutex() {
  static auto* mutex = new ForkSafeMutex;
  return *mutex;
}

std::map<std::string, Counters>& table() {
  static auto& counters = *new std::map<std::string, Counters>;  // queues may outlive statics
  return counters;
}

}  // namespace

Counters& counters_of(const std::string& backend) {
  const std::lock_guard lock(table_mutex());
  return table()[backend];
}

std::vector<std::pair<std::string, const Counters*>> all_counters() {
  const std::lock_guard lock(table_mutex());
  std::vector<std::pair<std::string, const Counters*>> all;
  for (const auto& [backend, counters] : table()) all.emplace_back(backend, &counters);
  return all;
}

}  // namespace tanglewood
