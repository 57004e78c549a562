// How Ctrl-C reaches long work.
#pragma once

#include <atomic>

namespace tanglewood {

/// Sets the function that throws if the user has asked to stop.
void set_interrupt_check(void (*check)());

/// While one lives, parallel loops and waits for a device on this thread may throw what the check
/// throws. It marks work that can be abandoned at any point.
class Interruptible {
 public:
  explicit Interruptible(bool allowed = true);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  bool before_;
};

/// Calls the check if this thread is interruptible, at most ten times a second. A task that may be
/// long calls `poll_in_task` instead.
void poll_interrupt();

/// While one lives, this thread does a share of some work, which `abandoned` calls off.
class SharedWork {
 public:
  explicit SharedWork(const std::atomic<bool>& abandoned);
  SharedWork(const SharedWork&) = delete;
  SharedWork& operator=(const SharedWork&) = delete;
  ~SharedWork();

 private:
  const std::atomic<bool>* before_;
};

/// Polls, and also throws if the parallel loop that this thread helps with has been abandoned.
void poll_in_task();

}  // namespace tanglewood
