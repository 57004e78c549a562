// Counter-based random numbers: a draw depends on its arguments alone, so it is the same on every
// device and thread count, and can be made again.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {

/// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
TW_FN u64 scramble(u64 x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9UL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBUL;
  return x ^ (x >> 31);
}

/// Draw number `counter` of a seed.
TW_FN u64 random_bits(u64 seed, u64 counter) {
  return scramble(seed + (counter + 1) * 0x9E3779B97F4A7C15UL);
}

/// Draw number `counter` of one of a seed's independent streams.
TW_FN u64 random_bits(u64 seed, u64 stream, u64 counter) {
  return random_bits(random_bits(scramble(seed), stream), counter);
}

/// Uniform below `bound`, to within 2^-32.
TW_FN u32 random_below(u64 bits, u32 bound) { return u32(multiply_high(bits, u64(bound))); }

}  // namespace tanglewood
