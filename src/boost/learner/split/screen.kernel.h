// Bounds a feature's best score in f32, so that only the few features that could win are searched
// in binary64. The bounds are conservative, so the model is unchanged. Gradients and hessians here
// are in fixed-point units.
#pragma once

#include "boost/learner/split/scan.kernel.h"

// A prelude may offer a float32 division that is faster and within a few units in the last place.
#ifndef TW_DIVIDE
#define TW_DIVIDE(a, b) ((a) / (b))
#endif

namespace tanglewood {
namespace boost {

enum : u32 { max_screened_bins = 256 };

/// Covers the relative error of any figure below, with a GPU's inexact division.
TW_FN f32 margin() { return 1.0F / 262144; }
TW_FN f32 unbounded() { return f32_from_bits(0x7f800000U); }

/// `p` has a tree's units, and says in its own `screen_params` whether the bounds can hold at all.
TW_FN ScreenParams screen_params_of(SplitParams p) {
  const Real per_hessian = real(1) / p.hessian_unit;
  const Real per_score = p.hessian_unit / p.regulariser.gradient_unit / p.regulariser.gradient_unit;
  const Real l2 = p.regulariser.l2 * per_hessian;
  const Real min_gain = p.min_gain_to_split * per_score;
  const Real min_hessian = p.min_sum_hessian * per_hessian;
  // Two sums are truncated, and the search adds three epsilons.
  const Real error = real(3) + real(4) * epsilon() * per_hessian;
  if (p.screen_params.applies == 0 ||
      max_of(max_of(l2, min_gain), max_of(min_hessian, error)) > real(1e18F)) {
    return ScreenParams{per_hessian, 0.0F, 0.0F, 0.0F, 0.0F, 0, 0};
  }
  return ScreenParams{per_hessian, to_f32(l2), to_f32(min_gain), to_f32(min_hessian), to_f32(error),
                      1,           0};
}

TW_FN i64 fixed_point_hessian(SplitParams p, Real hessian) {
  return to_i64(hessian * p.screen_params.units_per_hessian);
}

struct FeatureScreen {
  HistogramBin whole;
  HistogramBin most_freq;
  i32 rows;
  f32 rows_per_hessian;
  f32 hessian_error;  // bounds the difference of a sum of hessians from the exact search's
};

TW_FN FeatureScreen start_screen(SplitParams p, NodeState node, u32 rows, HistogramBin most_freq) {
  const i64 hessian = fixed_point_hessian(p, node.hessian);
  return FeatureScreen{HistogramBin{node.gradient, hessian},
                       HistogramBin{most_freq.gradient,
                                    fixed_point_hessian(p, real_from_bits(u64(most_freq.hessian)))},
                       i32(rows), f32(rows) / f32(hessian),
                       p.screen_params.min_hessian_error + f32(hessian) / 8796093022208.0F};
}

/// Whether the error in a divisor is well within the margin.
TW_FN bool is_well_conditioned(FeatureScreen screen, f32 divisor) {
  return divisor >= 2097152.0F * screen.hessian_error;
}

TW_FN bool has_screen(Feature feature) {
  const bool from_remainder = feature.most_freq_bin == 0 && feature.missing == missing_nan;
  return feature.categorical == absent && !from_remainder && feature.bins <= max_screened_bins;
}

TW_FN bool can_screen(SplitParams p, FeatureScreen screen, Feature feature) {
  return p.screen_params.applies != 0 && has_screen(feature) && screen.rows < 1 << 29 &&
         is_well_conditioned(screen, f32(screen.whole.hessian));
}

/// The bounds need prefix sums of hessians that never fall, and stay near the node's total.
TW_FN bool sums_stay_in_range(i64 whole, i64 sum, bool any_negative) {
  return !any_negative && sum / 2 < whole;
}

/// The exact search estimates between `min_count` and `min_count + slack` rows.
struct CountEstimate {
  u32 min_count;
  u32 slack;
};

/// `x` or 0. Unlike `?:`, it never becomes a branch that stops a loop from vectorising.
TW_FN f32 only_if(bool condition, f32 x) {
  return f32_from_bits(bits_of(x) & (0U - u32(condition)));
}

TW_FN CountEstimate estimate_count(FeatureScreen screen, f32 hessian) {
  const f32 unchecked = hessian * screen.rows_per_hessian;
  // Beyond this range `sums_stay_in_range` fails, and the estimate is not used.
  const f32 rows = only_if(bits_of(unchecked) < bits_of(1.1e9F), unchecked) + 0.5F;
  const f32 error = rows * margin() + screen.rows_per_hessian;
  const i32 min_count = max_of(i32(rows - error), 0);
  return CountEstimate{u32(min_count), u32(i32(rows + error) - min_count)};
}

/// Bounds on the score of the best valid split, to within the margin.
struct GainBounds {
  f32 upper;
  f32 lower;
};

TW_FN GainBounds unknown_gain_bounds() { return GainBounds{unbounded(), 0.0F}; }

/// The sums on each side of a split, each rounded once.
struct SplitSums {
  f32 scanned_gradient;
  f32 scanned_hessian;
  f32 rest_gradient;
  f32 rest_hessian;
};

TW_FN SplitSums sides_of(FeatureScreen screen, i64 gradient, i64 hessian) {
  return SplitSums{f32(gradient), f32(hessian), f32(screen.whole.gradient - gradient),
                   f32(screen.whole.hessian - hessian)};
}

TW_FN f32 screened_score(ScreenParams params, SplitSums sides) {
  return TW_DIVIDE(sides.scanned_gradient * sides.scanned_gradient,
                   sides.scanned_hessian + params.l2) +
         TW_DIVIDE(sides.rest_gradient * sides.rest_gradient, sides.rest_hessian + params.l2);
}

TW_FN GainBounds split_gain_bounds(SplitParams p, FeatureScreen screen, SplitSums sides,
                                   CountEstimate scanned_rows) {
  const ScreenParams params = p.screen_params;
  const f32 score = screened_score(params, sides);
  // Compared as integers so that no branch appears. At most one is negative.
  const f32 smaller_hessian = f32_from_bits(
      u32(min_of(i32(bits_of(sides.scanned_hessian)), i32(bits_of(sides.rest_hessian)))));
  const u32 rest_rows = u32(screen.rows) - scanned_rows.min_count;
  const i32 max_rows = min_of(i32(scanned_rows.min_count + scanned_rows.slack), i32(rest_rows));
  const i32 min_rows = min_of(i32(scanned_rows.min_count), i32(rest_rows - scanned_rows.slack));
  const bool well_conditioned = is_well_conditioned(screen, smaller_hessian + params.l2);
  const f32 trusted = only_if(well_conditioned, score);
  const f32 highest = trusted + only_if(!well_conditioned, unbounded());
  return GainBounds{
      only_if(
          max_rows >= i32(p.min_data_in_leaf),
          only_if(smaller_hessian + screen.hessian_error >= params.min_sum_hessian * (1 - margin()),
                  highest)),
      only_if(
          min_rows >= i32(p.min_data_in_leaf),
          only_if(smaller_hessian - screen.hessian_error >= params.min_sum_hessian * (1 + margin()),
                  trusted))};
}

TW_FN GainBounds max_bounds(GainBounds a, GainBounds b) {
  return GainBounds{max_of(a.upper, b.upper), max_of(a.lower, b.lower)};
}

/// A feature's bounds, widened by the margin. Both are 0 if no split gains. They are unknown unless
/// one certainly does, since children inherit whether a feature could be split.
TW_FN GainBounds final_gain_bounds(SplitParams p, FeatureScreen screen, GainBounds best) {
  const f32 gradient = f32(screen.whole.gradient);
  const f32 to_beat = gradient * gradient / (f32(screen.whole.hessian) + p.screen_params.l2) +
                      p.screen_params.min_gain_to_split;
  const GainBounds safe = {best.upper * (1 + margin()), best.lower * (1 - margin())};
  if (safe.upper <= to_beat * (1 - margin())) return GainBounds{0.0F, 0.0F};
  return either(safe.lower > to_beat * (1 + margin()), safe, unknown_gain_bounds());
}

/// `node_lower` is the highest lower bound among the node's features.
TW_FN bool could_win(f32 upper, f32 node_lower) { return upper > 0 && upper >= node_lower; }

}  // namespace boost
}  // namespace tanglewood
