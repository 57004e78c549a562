// Exponentials and logarithms of `Real`. Each vendor's library has its own last bits, so these are
// built from arithmetic alone. They are within about one unit in the last place.
#pragma once

#include "kernel/real.kernel.h"

namespace tanglewood {

// ln 2 in two parts, the first short enough for its product with any exponent to be exact.
TW_FN Real ln2_high() { return real_from_bits(0x3fe62e42fee00000UL); }
TW_FN Real ln2_low() { return real_from_bits(0x3dea39ef35793c76UL); }

/// `exp(r) - 1` for |r| up to ln 2 / 2, by Taylor's series over the common denominator 13!.
TW_FN Real small_exp_minus_one(Real r) {
  Real sum = real(1);
  i64 coefficient = 1;
  TW_UNROLL
  for (i64 n = 13; n > 2; --n) {
    coefficient *= n;
    sum = sum * r + real(coefficient);
  }
  const Real inverse_factorial = real_from_bits(0x3de6124613a86d09UL);
  return r + r * r * (sum * inverse_factorial);
}

/// It has no branches, so that CPU loops over it vectorise.
TW_FN Real exponential(Real x) {
  const Real bounded = min_of(max_of(x, real(-750)), real(750));
  // Adding 1.5 * 2^52 rounds to an integer, and leaves it in the low bits.
  const Real shifter = real_from_bits(0x4338000000000000UL);
  const Real inverse_ln2 = real_from_bits(0x3ff71547652b82feUL);
  const Real shifted = bounded * inverse_ln2 + shifter;
  const Real k = shifted - shifter;
  const Real r = bounded - k * ln2_high() - k * ln2_low();
  // Two factors, since 2^k itself may be out of range.
  const u64 exponents = bits_of(shifted) - bits_of(shifter) + 2046;
  const Real first = real_from_bits(exponents >> 1 << 52);
  const Real second = real_from_bits((exponents + 1) >> 1 << 52);
  return (real(1) + small_exp_minus_one(r)) * first * second;
}

TW_FN Real exp_minus_one(Real x) {
  return absolute(x) < real(0.34F) ? small_exp_minus_one(x) : exponential(x) - real(1);
}

TW_FN Real logarithm(Real x) {
  if (!(x > real(0))) return x == real(0) ? -real_infinity() : real_nan();
  if (!is_finite(x)) return x;
  // x = 2^k (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  const soft::Parts parts = soft::normal_parts(bits_of(x));
  const i32 halved = parts.significand > 0x16a09e667f3bcdUL ? 1 : 0;
  const Real k = real(parts.exponent - 1023 + halved);
  const Real f = real_from_bits((u64(1022 - halved) << 52) + parts.significand) - real(1);
  // log(1 + f) = 2 atanh(s), whose series is summed over the denominator lcm(3, 5, ..., 23).
  const Real s = f / (real(2) + f);
  const Real z = s * s;
  Real sum = real(0);
  TW_UNROLL
  for (i32 odd = 23; odd > 1; odd -= 2) sum = (sum + real(334639305 / odd)) * z;
  const Real two_over_denominator = real_from_bits(0x3e39ab52e9af9597UL);
  const Real half_square = real(0.5F) * f * f;
  const Real tail = s * (half_square + sum * two_over_denominator) + k * ln2_low();
  return k * ln2_high() + (f - (half_square - tail));
}

TW_FN Real log_one_plus(Real x) {
  const Real sum = real(1) + x;
  if (sum == real(1)) return x;
  const Real plain = logarithm(sum);
  // The second term restores what rounding the sum lost.
  return either(is_finite(plain), plain + (x - (sum - real(1))) / sum, plain);
}

}  // namespace tanglewood
