#pragma once

#include <vector>

#include "boost/random.kernel.h"

namespace tanglewood::boost {

class Random {
 public:
  explicit Random(int seed) : state_(u32(seed)) {}

  /// A generator with this seed goes on from here.
  [[nodiscard]] u32 state() const { return state_; }

  /// Below 2^15.
  u32 next_short() { return random_short(step()); }
  /// Below 2^31.
  u32 next_int() { return step() & 0x7fffffff; }
  /// In [0, 1).
  float next_float() { return float(next_short()) / 32768.0F; }

  /// `count` of the numbers below `total`, in ascending order.
  std::vector<u32> choose(u32 count, u32 total);

 private:
  u32 step() { return state_ = next_random_state(state_); }

  u32 state_;
};

}  // namespace tanglewood::boost
