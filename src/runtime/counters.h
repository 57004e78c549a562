#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace tanglewood {

/// What one backend has done so far in this process.
struct Counters {
  std::atomic<std::uint64_t> launches{0};
  std::atomic<std::uint64_t> waits{0};
  std::atomic<std::uint64_t> bytes_to_host{0};
};

Counters& counters_of(const std::string& backend);

/// The counters of each backend that is registered or has had a queue.
std::vector<std::pair<std::string, const Counters*>> all_counters();

}  // namespace tanglewood
