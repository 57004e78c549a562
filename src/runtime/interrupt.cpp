#include "runtime/interrupt.h"

#include <chrono>
#include <utility>

#include "runtime/fail.h"
#include "runtime/held_interrupts.h"

namespace tanglewood {
namespace {

using Clock = std::chrono::steady_clock;

// Python's check needs the GIL, for which a busy interpreter makes us wait 5 ms.
constexpr std::chrono::milliseconds interval{100};

std::atomic<void (*)()> installed_check{nullptr};
thread_local bool interruptible = false;
thread_local bool is_held = false;
thread_local Clock::time_point next_check;
thread_local const std::atomic<bool>* work_abandoned = nullptr;

}  // namespace

void set_interrupt_check(void (*check)()) { installed_check = check; }

Interruptible::Interruptible(bool allowed) : before_(std::exchange(interruptible, allowed)) {}

Interruptible::~Interruptible() { interruptible = before_; }

HeldInterrupts::HeldInterrupts(bool held) : before_(std::exchange(is_held, held)) {}

HeldInterrupts::~HeldInterrupts() { is_held = before_; }

void poll_interrupt() {
  if (!interruptible || is_held) return;
  const Clock::time_point now = Clock::now();
  if (now < next_check) return;
  next_check = now + interval;
  if (const auto check = installed_check.load()) check();
}

SharedWork::SharedWork(const std::atomic<bool>& abandoned)
    : before_(std::exchange(work_abandoned, &abandoned)) {}

SharedWork::~SharedWork() { work_abandoned = before_; }

void poll_in_task() {
  if (work_abandoned != nullptr && work_abandoned->load()) fail("the work was abandoned");
  poll_interrupt();
}

}  // namespace tanglewood
