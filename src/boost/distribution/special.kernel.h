// Special functions, from arithmetic alone. Each is good to about 13 digits.
#pragma once

#include "kernel/real_math.kernel.h"

namespace tanglewood {
namespace boost {

TW_FN Real half_log_two_pi() { return real_from_bits(0x3fed67f1c864beb5UL); }

TW_FN Real normal_log_density(Real z) { return real(-0.5F) * z * z - half_log_two_pi(); }

/// The log of the probability that a standard normal value lies above `z`, for |z| up to 2^64.
TW_LARGE_FN Real normal_log_above(Real z) {
  const Real size = absolute(z);
  const Real square = z * z;
  const Real log_density = normal_log_density(z);
  if (!(size >= real(2.5F))) {
    Real series = real(1);
    for (i32 odd = 55; odd > 1; odd -= 2) series = real(1) + series * (square / real(odd));
    return logarithm(real(0.5F) - exponential(log_density) * z * series);
  }
  // Laplace's continued fraction for the density over the tail.
  Real numerator = size;
  Real denominator = real(1);
  for (i32 k = 10 + to_i32(real(330) / square); k > 0; --k) {
    const Real next = size * numerator + real(k) * denominator;
    denominator = numerator;
    numerator = next;
  }
  const Real log_tail = log_density + logarithm(denominator / numerator);
  if (z > real(0)) return log_tail;
  return log_one_plus(-exponential(log_tail));
}

/// What Stirling's formula lacks: log gamma(x) - (x - 1/2) log x + x - log(2 pi) / 2.
TW_LARGE_FN Real stirling_remainder(Real x) {
  Real large = x;
  Real product = real(1);
  for (; large < real(10); large = large + real(1)) product = product * large;
  const Real u = real(1) / (large * large);
  const Real series =
      real(13860) - u * (real(462) - u * (real(132) - u * (real(99) - u * real(140))));
  const Real remainder = series / (real(166320) * large);
  if (large == x) return remainder;
  return remainder + (large - real(0.5F)) * logarithm(large) - (x - real(0.5F)) * logarithm(x) -
         (large - x) - logarithm(product);
}

/// digamma(x) - log x.
TW_LARGE_FN Real digamma_remainder(Real x) {
  Real large = x;
  Real harmonic = real(0);
  for (; large < real(10); large = large + real(1)) harmonic = harmonic + real(1) / large;
  const Real u = real(1) / (large * large);
  const Real series =
      real(4620) - u * (real(462) - u * (real(220) - u * (real(231) - u * real(420))));
  const Real remainder = real(-0.5F) / large - u * series / real(55440);
  if (large == x) return remainder;
  return remainder + logarithm(large / x) - harmonic;
}

}  // namespace boost
}  // namespace tanglewood
