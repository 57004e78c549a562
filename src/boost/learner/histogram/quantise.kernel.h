// Rounds gradients and hessians to 31 bits on a power-of-two scale. Only integer operations touch
// them, so a device that flushes subnormal floats gets the same result.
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

TW_FN i32 to_fixed_point(u32 bits, u32 largest) {
  const u32 size = without_sign(bits);
  const u32 mantissa = (size & 0x7fffffU) | (size >= 0x800000U ? 0x800000U : 0U);
  const u32 shift = exponent_field(largest) - exponent_field(bits);
  const u32 units = shift > 31 ? 0U : ((mantissa << 7) + (1U << shift >> 1)) >> shift;
  return bits == size ? i32(units) : -i32(units);
}

TW_FN GradientPair quantised(u32 gradient, u32 hessian, u32 max_gradient, u32 max_hessian) {
  const i32 units = to_fixed_point(hessian, max_hessian);
  // A positive hessian must not round to zero.
  return GradientPair{to_fixed_point(gradient, max_gradient),
                      units == 0 && i32(hessian) > 0 ? 1 : units};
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

/// Quantises the rows of the bag, and adds them to `totals`, one HistogramBin.
struct Quantise {
  TW_KERNEL(256)
  struct Params {
    u32 rows;
    u32 threads;
    u32 has_bag;
  };
  struct Shared {
    i64 sums[group_size / warp_size];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> gradients, In<u32> hessians,
                        In<u32> bag, In<u32> extremes, Out<GradientPair> pairs,
                        Out<Atomic> totals) {
    const u32 max_gradient = extremes[largest_gradient];
    const u32 max_hessian = extremes[largest_hessian];
    i64 gradient = 0;
    i64 hessian = 0;
    for (u32 i = t.group * group_size + t.index; i < p.rows; i += p.threads) {
      const u32 row = p.has_bag != 0 ? bag[i] : i;
      const GradientPair pair = quantised(gradients[row], hessians[row], max_gradient, max_hessian);
      pairs[row] = pair;
      gradient += pair.gradient;
      hessian += pair.hessian;
    }
    gradient = group_sums<group_size / warp_size>(t, gradient, s.sums).total;
    hessian = group_sums<group_size / warp_size>(t, hessian, s.sums).total;
    if (t.index == 0) {
      add_wide(totals, u64(gradient));
      add_wide(totals + 2, u64(hessian));
    }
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
