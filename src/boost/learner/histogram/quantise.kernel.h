// Rounds gradients and hessians to 31 bits on a power-of-two scale, or to two such words where
// their range calls for it. Only integer operations touch them, so a device that flushes subnormal
// floats gets the same result.
#pragma once

#include "boost/learner/records.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

/// Maxima over the bits of the floats.
enum Extreme : u32 {
  largest_gradient,  // without the sign
  largest_hessian,
  highest_hessian,  // with it; the hessian is constant if this is the next one's inverse
  inverse_hessian,
  extreme_count,
};

TW_FN u32 without_sign(u32 bits) { return bits & 0x7fffffffU; }
TW_FN u32 exponent_field(u32 bits) { return max_of(without_sign(bits) >> 23, 1U); }

/// The value of a fixed-point 1 when the largest magnitude has these bits.
TW_FN Real unit_for(u32 largest) { return power_of_two(i32(exponent_field(largest)) - 157); }

/// How many bits fewer than the largest magnitude a value keeps.
TW_FN u32 bits_below(u32 bits, u32 largest) {
  return exponent_field(largest) - exponent_field(bits);
}

/// The significand, with its leading bit at 2^30, divided by 2^shift and rounded.
TW_FN i32 shifted_significand(u32 bits, u32 shift) {
  const u32 size = without_sign(bits);
  const u32 mantissa = (size & 0x7fffffU) | (size >= 0x800000U ? 0x800000U : 0U);
  const u32 units = shift > 31 ? 0U : ((mantissa << 7) + (1U << shift >> 1)) >> shift;
  return bits == size ? i32(units) : -i32(units);
}

TW_FN i32 to_fixed_point(u32 bits, u32 largest) {
  return shifted_significand(bits, bits_below(bits, largest));
}

/// The same with `extra` more bits. The result must fit.
TW_FN i64 to_wide_fixed_point(u32 bits, u32 largest, u32 extra) {
  const u32 shift = bits_below(bits, largest);
  if (shift >= extra) return shifted_significand(bits, shift - extra);
  return i64(shifted_significand(bits, 0)) * (1L << (extra - shift));
}

TW_FN GradientPair quantised(u32 gradient, u32 hessian, u32 max_gradient, u32 max_hessian) {
  const i32 units = to_fixed_point(hessian, max_hessian);
  // A positive hessian must not round to zero.
  return GradientPair{to_fixed_point(gradient, max_gradient),
                      units == 0 && i32(hessian) > 0 ? 1 : units};
}

// Both words have the sign of the value, so one that fits the low word has a high word of 0.
TW_FN i32 high_word(i64 value) { return i32(value / (1L << word_bits)); }
TW_FN i32 low_word(i64 value) { return i32(value % (1L << word_bits)); }

/// Sums over the bag, in units of one word.
enum Total : u32 {
  total_gradient,
  total_hessian,
  total_gradient_size,  // of magnitudes
  total_hessian_size,
  total_gradient_error,  // of `rounding_error`
  total_hessian_error,
  total_count,
};

enum : u32 { coarse_bits = 14, max_rounding_error = 1024 };

/// The relative error of rounding a value: 0 if it keeps more than `coarse_bits`, 1 if it keeps as
/// many, and twice as much for each bit fewer.
TW_FN u32 rounding_error(u32 bits, u32 largest) {
  const u32 error = (1U << min_of(bits_below(bits, largest), 26U)) >> (30 - coarse_bits);
  return without_sign(bits) != 0 ? error : 0U;
}

/// A gradient that is small along with its hessian, as a well classified row's is, can matter only
/// where the hessian does.
TW_FN u32 gradient_error(u32 gradient, u32 hessian, u32 max_gradient, u32 max_hessian) {
  const bool counts = bits_below(gradient, max_gradient) >= bits_below(hessian, max_hessian) + 8;
  return counts ? rounding_error(gradient, max_gradient) : 0U;
}

struct RowTotals {
  i64 at[total_count];
};

/// Quantises a row, and adds it to `totals`.
TW_FN GradientPair tally(u32 gradient, u32 hessian, u32 max_gradient, u32 max_hessian,
                         TW_THREAD RowTotals& totals) {
  const GradientPair pair = quantised(gradient, hessian, max_gradient, max_hessian);
  totals.at[total_gradient] += pair.gradient;
  totals.at[total_hessian] += pair.hessian;
  totals.at[total_gradient_size] += max_of(pair.gradient, -pair.gradient);
  totals.at[total_hessian_size] += max_of(pair.hessian, -pair.hessian);
  totals.at[total_gradient_error] += gradient_error(gradient, hessian, max_gradient, max_hessian);
  totals.at[total_hessian_error] += rounding_error(hessian, max_hessian);
  return pair;
}

/// Whether rows keep no more than `coarse_bits` on average, a few stray ones aside. Light hessians
/// do no harm if a leaf's divisor, at least `min_divisor` units, is far above their errors.
TW_FN bool needs_two_words(RowTotals totals, u32 rows, Real min_divisor) {
  const i64 tolerated = i64(rows) + 4 * max_rounding_error;
  const i64 lost_rows = totals.at[total_hessian_error] / max_rounding_error;
  return totals.at[total_gradient_error] > tolerated ||
         (totals.at[total_hessian_error] > tolerated &&
          min_divisor < real(max_of<i64>(1 << coarse_bits, 4 * lost_rows)));
}

/// The most bits that can be added while the magnitudes sum to less than 2^61. A unit is then finer
/// than the rounding of any binary64 sum that the heavy rows are part of.
TW_FN u32 spare_bits(i64 total_size, u32 rows) {
  u32 extra = 0;
  while (extra < 60 && (total_size + rows) >> (60 - extra) == 0) ++extra;
  return extra;
}

struct FindExtremes {
  TW_KERNEL(256)
  struct Params {
    u32 rows;
    u32 threads;
  };
  struct Shared {
    Atomic extremes[extreme_count];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> gradients, In<u32> hessians,
                        Out<Atomic> extremes) {
    if (t.index < extreme_count) atomic_store(&s.extremes[t.index], 0U);
    barrier(t);
    u32 own[extreme_count] = {0, 0, 0, 0};
    for (u32 row = t.group * group_size + t.index; row < p.rows; row += p.threads) {
      const u32 hessian = hessians[row];
      own[largest_gradient] = max_of(own[largest_gradient], without_sign(gradients[row]));
      own[largest_hessian] = max_of(own[largest_hessian], without_sign(hessian));
      own[highest_hessian] = max_of(own[highest_hessian], hessian);
      own[inverse_hessian] = max_of(own[inverse_hessian], ~hessian);
    }
    TW_UNROLL
    for (u32 i = 0; i < extreme_count; ++i) {
      const u32 maximum = warp_max(t, own[i]);
      if (t.lane == 0) atomic_max(&s.extremes[i], maximum);
    }
    barrier(t);
    if (t.index < extreme_count) atomic_max(extremes + t.index, atomic_load(&s.extremes[t.index]));
  }
};

/// Quantises the rows of the bag, and adds them to `totals`, one RowTotals.
struct Quantise {
  TW_KERNEL(256)
  struct Params {
    u32 rows;
    u32 threads;
    u32 has_bag;
  };
  struct Shared {
    RowTotals sums[group_size / warp_size];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> gradients, In<u32> hessians,
                        In<u32> bag, In<u32> extremes, Out<GradientPair> pairs,
                        Out<Atomic> totals) {
    const u32 max_gradient = extremes[largest_gradient];
    const u32 max_hessian = extremes[largest_hessian];
    RowTotals own = {{0, 0, 0, 0, 0, 0}};
    for (u32 i = t.group * group_size + t.index; i < p.rows; i += p.threads) {
      const u32 row = p.has_bag != 0 ? bag[i] : i;
      pairs[row] = tally(gradients[row], hessians[row], max_gradient, max_hessian, own);
    }
    TW_UNROLL
    for (u32 i = 0; i < total_count; ++i) {
      const i64 sum = warp_sum(t, own.at[i]);
      if (t.lane == 0) s.sums[t.warp].at[i] = sum;
    }
    barrier(t);
    if (t.index >= total_count) return;
    i64 sum = 0;
    for (u32 warp = 0; warp < group_size / warp_size; ++warp) sum += s.sums[warp].at[t.index];
    if (sum != 0) add_wide(totals + 2 * t.index, u64(sum));
  }
};

/// Quantises the rows of the bag again, to a low and a high word, and adds them to `totals`, one
/// HistogramBin. An item takes a run of rows.
struct QuantiseToTwoWords {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 64, rows_each = 64 };
  struct Params {
    u64 count;
    u32 rows;
    u32 has_bag;
    u32 extra_gradient_bits;
    u32 extra_hessian_bits;
  };

  static TW_FN void item(u64 first, Params p, In<u32> gradients, In<u32> hessians, In<u32> bag,
                         In<u32> extremes, Out<GradientPair> low_words,
                         Out<GradientPair> high_words, Out<Atomic> totals) {
    HistogramBin sums = {0, 0};
    for (u64 i = first * rows_each; i < min_of<u64>((first + 1) * rows_each, p.rows); ++i) {
      const u32 row = p.has_bag != 0 ? bag[i] : u32(i);
      const i64 gradient =
          to_wide_fixed_point(gradients[row], extremes[largest_gradient], p.extra_gradient_bits);
      const i64 hessian = max_of<i64>(
          to_wide_fixed_point(hessians[row], extremes[largest_hessian], p.extra_hessian_bits),
          i32(hessians[row]) > 0 ? 1 : -(1L << 62));
      low_words[row] = GradientPair{low_word(gradient), low_word(hessian)};
      high_words[row] = GradientPair{high_word(gradient), high_word(hessian)};
      sums = HistogramBin{sums.gradient + gradient, sums.hessian + hessian};
    }
    add_wide(totals, u64(sums.gradient));
    add_wide(totals + 2, u64(sums.hessian));
  }
};

/// Fills the root's row index with every row.
struct ListRows {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params, Out<u32> row_index) { row_index[i] = u32(i); }
};

}  // namespace boost
}  // namespace tanglewood
