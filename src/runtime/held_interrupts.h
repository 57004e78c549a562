#pragma once

namespace tanglewood {

/// While one lives, nothing on this thread calls the interrupt check, even if it is
/// `Interruptible`. It is for threads that must stop together, at points of their own choosing.
class HeldInterrupts {
 public:
  explicit HeldInterrupts(bool held = true);
  HeldInterrupts(const HeldInterrupts&) = delete;
  HeldInterrupts& operator=(const HeldInterrupts&) = delete;
  ~HeldInterrupts();

 private:
  bool before_;
};

}  // namespace tanglewood
