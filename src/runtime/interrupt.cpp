#include "runtime/interrupt.h"

#include <atomic>
#include <chrono>

namespace tanglewood {
namespace {

using Clock = std::chrono::steady_clock;

// Python's check needs its lock, for which a busy interpreter makes us wait 5 ms.
constexpr std::chrono::milliseconds interval{100};

std::atomic<void (*)()> installed_check{nullptr};
thread_local unsigned open_scopes = 0;
thread_local Clock::time_point next_check;

}  // namespace

void set_interrupt_check(void (*check)()) { installed_check = check; }

Interruptible::Interruptible() { ++open_scopes; }

Interruptible::~Interruptible() { --open_scopes; }

void poll_interrupt() {
  if (open_scopes == 0) return;
  const Clock::time_point now = Clock::now();
  if (now < next_check) return;
  next_check = now + interval;
  if (const auto check = installed_check.load()) check();
}

}  // namespace tanglewood
