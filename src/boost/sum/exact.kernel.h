// Sums of `Real` without rounding, and so independent of order. A total is a superaccumulator: a
// fixed-point number that spans every double, in digits of 32 bits. Each digit has a 64-bit word,
// which holds 2^31 terms before any carry.
#pragma once

#include "kernel/real.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 {
  /// Aligns the digits so that terms from 2^-24 to 2^8, as most losses are, share a window.
  exact_shift = 25,
  exact_digits = 68,
  /// Three more words count the terms that are infinity, minus infinity and NaN.
  exact_words = exact_digits + 3,
};

/// Three neighbouring words of a total.
struct Window {
  u32 first;
  i64 low;
  i64 middle;
  i64 high;
};

TW_FN Window window_of(Real term) {
  const u64 bits = bits_of(term);
  const i64 sign = (bits & soft::sign_bit) != 0 ? -1 : 1;
  if (!is_finite(term)) {
    const i64 nan = is_nan(term) ? 1 : 0;
    const Window counts = {exact_digits, sign > 0 ? 1 : 0, sign < 0 ? 1 : 0, nan};
    return counts;
  }
  const soft::Parts parts = soft::parts(bits);
  const u32 bit = u32(parts.exponent) + exact_shift;
  const u64 upper = parts.significand >> (32 - bit % 32);
  const Window window = {bit / 32, sign * i64(u32(parts.significand << (bit % 32))),
                         sign * i64(u32(upper)), sign * i64(upper >> 32)};
  return window;
}

/// Adds a term to a window held in registers. False if it belongs to other words.
TW_FN bool try_add(TW_THREAD Window& sum, Window term) {
  if (term.first != sum.first && (term.low | term.middle | term.high) != 0) return false;
  sum.low += term.low;
  sum.middle += term.middle;
  sum.high += term.high;
  return true;
}

/// Adds each of some series of terms to its total. A series is shared among `groups_each` groups.
struct SumExactly {
  TW_KERNEL(256)
  struct Params {
    u32 length;
    u32 groups_each;
  };
  struct Shared {
    Atomic low[exact_words];
    Atomic high[exact_words];
  };

  static TW_FN void spill(TW_LOCAL Shared& s, Window sum) {
    const u32 at = sum.first;
    if (sum.low != 0) add_with_carry(&s.low[at], &s.high[at], u64(sum.low));
    if (sum.middle != 0) add_with_carry(&s.low[at + 1], &s.high[at + 1], u64(sum.middle));
    if (sum.high != 0) add_with_carry(&s.low[at + 2], &s.high[at + 2], u64(sum.high));
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Real> terms,
                        Out<Atomic> totals) {
    if (t.index < exact_words) {
      atomic_store(&s.low[t.index], 0);
      atomic_store(&s.high[t.index], 0);
    }
    barrier(t);
    const u64 series = t.group / p.groups_each;
    const u32 step = p.groups_each * group_size;
    Window sum = {0, 0, 0, 0};
    for (u64 i = t.group % p.groups_each * group_size + t.index; i < p.length; i += step) {
      const Window term = window_of(terms[series * p.length + i]);
      if (try_add(sum, term)) continue;
      spill(s, sum);
      sum = term;
    }
    spill(s, sum);
    barrier(t);
    if (t.index >= exact_words) return;
    const u64 word = u64(atomic_load(&s.high[t.index])) << 32 | atomic_load(&s.low[t.index]);
    if (word != 0) add_wide(totals + 2 * (series * exact_words + t.index), word);
  }
};

}  // namespace boost
}  // namespace tanglewood
