// `use_quantized_grad` rounds each gradient and hessian to one of a few levels, as LightGBM does.
// A row's pair then holds the two levels. A bin holds the sum of its hessian levels times a *step*
// of 24 bits, so that its unit is still a power of two, and sums of under 2^28 levels are exact.
#pragma once

#include "boost/learner/histogram/quantise.kernel.h"
#include "kernel/random.kernel.h"

namespace tanglewood {
namespace boost {

/// The value of a float, subnormal or not. It is finite whatever the bits.
TW_FN Real value_of_bits(u32 bits) { return real(shifted_significand(bits, 0)) * unit_for(bits); }

struct LevelScale {
  Real gradient;  // the value of one level
  Real hessian;
  Real hessian_unit;
  u32 hessian_step;
};

TW_FN Real level_value(u32 largest, u32 levels) {
  return either(largest == 0, real(1), value_of_bits(largest) / real(levels));
}

TW_FN LevelScale level_scale(In<u32> extremes, u32 levels) {
  const Real hessian =
      level_value(extremes[largest_hessian], has_constant_hessian(extremes) ? 1U : levels);
  const Real unit = power_of_two(i32(bits_of(hessian) >> 52) - 1023 - 23);
  return LevelScale{level_value(extremes[largest_gradient], levels / 2), hessian, unit,
                    u32(to_i32(hessian / unit + real(0.5F)))};
}

/// Rounds the rows of the bag, and adds them to `totals`, a RowTotals for each tree.
struct RoundToLevels {
  TW_KERNEL(256)
  struct Params {
    QuantiseParams table;
    u64 first_row;  // of this worker
    u32 levels;
    u32 is_stochastic;
    u32 seed;
    u32 first_tree;
  };
  using Shared = WarpTotals;

  /// What one tree's rows are rounded by.
  struct Rounding {
    Real per_gradient;
    Real per_hessian;
    u64 key;
  };

  static TW_FN Rounding rounding_of(Params p, LevelScale scale, u32 tree) {
    return Rounding{real(1) / scale.gradient, real(1) / scale.hessian,
                    random_bits(p.seed, p.first_tree + tree)};
  }

  /// The size of a value is truncated after adding `bias` / 2^24.
  static TW_FN i32 level_of(u32 bits, Real per_level, u32 bias) {
    return to_i32(value_of_bits(without_sign(bits)) * per_level +
                  real(i32(bias)) * power_of_two(-24));
  }

  /// A negative hessian counts as 0.
  static TW_FN GradientPair levels_of(Params p, Rounding rounding, u32 row, u32 gradient,
                                      u32 hessian) {
    const u64 biases =
        p.is_stochastic != 0 ? random_bits(rounding.key, p.first_row + row) : 0x8000000080000000UL;
    const i32 size = level_of(gradient, rounding.per_gradient, u32(biases) >> 8);
    // A constant hessian times its inverse may fall just short of 1, so no bias is 0.
    const i32 weight = level_of(hessian, rounding.per_hessian, max_of(u32(biases >> 40), 1U));
    return GradientPair{i32(gradient) < 0 ? -size : size, i32(hessian) < 0 ? 0 : weight};
  }

  static TW_FN RowTotals totals_of(HistogramBin levels, i64 rows, LevelScale scale) {
    return RowTotals{{levels.gradient, levels.hessian * scale.hessian_step, 0, 0, 0, 0, rows}};
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> gradients, In<u32> hessians,
                        In<u32> bag, In<u32> bag_size, In<u32> extremes, Out<GradientPair> pairs,
                        Out<Atomic> totals) {
    const Grid grid = p.table.grid;
    const u64 tree = t.group % grid.trees;
    const LevelScale scale = level_scale(extremes + tree * extreme_count, p.levels);
    const Rounding rounding = rounding_of(p, scale, u32(tree));
    const TreeRows rows = rows_of_tree(u32(tree), p.table.trees_per_bag, p.table.rows, bag_size);
    HistogramBin sums = {0, 0};
    u32 count = 0;
    for (u32 i = t.group / grid.trees * group_size + t.index; i < rows.count;
         i += grid.groups * group_size) {
      const u32 row = row_at(rows, bag, i);
      const u64 at = tree * p.table.rows + row;
      const GradientPair pair = levels_of(p, rounding, row, gradients[at], hessians[at]);
      pairs[at] = pair;
      sums = HistogramBin{sums.gradient + pair.gradient, sums.hessian + pair.hessian};
      ++count;
    }
    add_to_totals(t, s, totals_of(sums, count, scale), totals + 2 * tree * total_count);
  }
};

}  // namespace boost
}  // namespace tanglewood
