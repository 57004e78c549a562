// How Ctrl-C reaches long work.
#pragma once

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

/// Calls the check if this thread is interruptible, at most ten times a second.
void poll_interrupt();

}  // namespace tanglewood
