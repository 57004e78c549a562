#include "runtime/process.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "runtime/fail.h"

namespace tanglewood {
namespace {

std::atomic<unsigned> forks{0};
[[maybe_unused]] const int watching = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

unsigned fork_generation() { return forks.load(std::memory_order_relaxed); }

void ForkGuard::check(const char* backend) const {
  if (forked()) {
    fail<DeviceUnavailable>(backend, " cannot be used in a process forked after its first use; ",
                            "start workers with the 'spawn' method");
  }
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace tanglewood
