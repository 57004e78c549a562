// The exponential and the logarithm of floats, without calls or branches, so that loops over them
// are vectorised. Both are within two units in the last place.
#pragma once

#include <limits>

#include "kernel/dialect.kernel.h"

namespace tanglewood::graph {

struct VectorMath {
  // The first has so few bits that its products with exponents are exact.
  static constexpr f32 ln2_high = 0x1.62ep-1F;
  static constexpr f32 ln2_low = f32(0.693147180559945309 - ln2_high);

  static auto inverse_of(auto x) { return 1 / x; }

  static f64 exp_of(f64 x) { return exponential(x); }
  static f64 log_of(f64 x) { return logarithm(x); }

  static f32 exp_of(f32 x) {
    constexpr f32 rounder = 0x1.8p23F;  // a sum with it has an integer in its last bits
    const f32 bounded = min_of(max_of(x, -105.0F), 89.0F);
    const f32 shifted = bounded * 1.44269504F + rounder;
    const f32 power = shifted - rounder;
    const f32 rest = bounded - power * ln2_high - power * ln2_low;
    // Taylor's series by Estrin's scheme, whose short chains let more vectors be in flight.
    const f32 square = rest * rest;
    const f32 low = 0.5F + rest * (1.0F / 6);
    const f32 high =
        (1.0F / 24 + rest * (1.0F / 120)) + square * (1.0F / 720 + rest * (1.0F / 5040));
    const f32 series = 1 + (rest + square * (low + square * high));
    // In two factors, which both stay normal where the result overflows or is subnormal.
    const u32 biased = bits_of(shifted) - bits_of(rounder) + 2 * 127;
    return series * f32_from_bits(biased / 2 << 23) * f32_from_bits((biased - biased / 2) << 23);
  }

  static f32 log_of(f32 x) {
    constexpr f32 infinity = std::numeric_limits<f32>::infinity();
    const bool subnormal = x < std::numeric_limits<f32>::min();
    const u32 bits = bits_of(subnormal ? x * 0x1p24F : x);
    const i32 exponent = i32(bits - bits_of(0.70710678F)) >> 23;
    const f32 mantissa = f32_from_bits(bits - (u32(exponent) << 23));
    const f32 power = f32(exponent) - (subnormal ? 24.0F : 0.0F);
    // log(m) = 2 atanh((m - 1) / (m + 1))
    const f32 ratio = (mantissa - 1) / (mantissa + 1);
    const f32 square = ratio * ratio;
    f32 series = 2.0F / 9;
    for (const f32 term : {2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F}) series = series * square + term;
    const f32 finite = power * ln2_high + (series * ratio + power * ln2_low);
    const f32 positive = x < infinity ? finite : x;
    const f32 other = x == 0 ? -infinity : std::numeric_limits<f32>::quiet_NaN();
    return x > 0 ? positive : other;
  }
};

}  // namespace tanglewood::graph
