// Weights and scores as integers, for prefix sums and sorting.
#pragma once

#include "kernel/real.kernel.h"

namespace tanglewood {
namespace boost {

/// A weight in units of `1 / scale`. One that is above zero stays so.
TW_FN i64 fixed_weight(f32 weight, Real scale) {
  const Real scaled = real(weight) * scale;
  return scaled > real(0) ? max_of<i64>(to_i64(scaled), 1) : 0;
}

/// The power of two that brings a total of weights between 2^60 and 2^61. Every weight of at least
/// 2^-37 of the total is then exact.
TW_FN Real fixed_scale(Real total) {
  return total > real(0) ? power_of_two(1083 - soft::parts(bits_of(total)).exponent) : real(1);
}

/// An order-preserving key. Both zeros have one key, and every NaN has the lowest.
TW_FN u64 key_of(Real value) {
  const u64 size = soft::magnitude(bits_of(value));
  const u64 key =
      (bits_of(value) & soft::sign_bit) != 0 ? soft::sign_bit - size : soft::sign_bit + size;
  return is_nan(value) ? 0 : key;
}

TW_FN Real value_of_key(u64 key) {
  if (key == 0) return real_nan();
  return real_from_bits(key < soft::sign_bit ? soft::sign_bit | (soft::sign_bit - key)
                                             : key - soft::sign_bit);
}

}  // namespace boost
}  // namespace tanglewood
