// LambdaRank. A pair of rows counts if either is among the first `truncation` of its query. Each
// row sums its own pairs in f32, by ascending position of the other row, which is LightGBM's order.
#pragma once

#include "boost/objective/derivatives.kernel.h"

namespace tanglewood {
namespace boost {

/// The sigmoid is a lookup table, since LightGBM's gradients show the steps of its own.
enum : u32 { sigmoid_steps = 1 << 20 };

struct LambdaRankOptions {
  Real slope;
  Real lowest;  // the difference in scores at which the table starts
  Real steps_per_unit;
  u32 truncation;
  u32 normalise;
};

struct RankedRow {
  Real score;
  Real label;
  Real gain;
  Real discount;
};

/// What a pair adds to the derivatives of `own`: nothing if the labels are equal.
TW_FN Derivatives pair_derivatives(LambdaRankOptions options, In<Real> sigmoid_table,
                                   Real inverse_max_dcg, bool by_distance, RankedRow own,
                                   RankedRow other) {
  const Real side = own.label > other.label ? real(1) : real(-1);
  const Real difference = side * (own.score - other.score);
  const Real distance = real(0.01F) + absolute(difference);
  const Real delta_ndcg = side * (own.gain - other.gain) * absolute(own.discount - other.discount) *
                          inverse_max_dcg / either(by_distance, distance, real(1));
  const Real step = (difference - options.lowest) * options.steps_per_unit;
  const Real probability =
      sigmoid_table[to_i32(min_of(max_of(real(0), step), real(i32(sigmoid_steps - 1))))];
  const Real counted = either(own.label == other.label, real(0), delta_ndcg);
  return derivatives(
      side * probability * (-options.slope * counted),
      probability * (real(1) - probability) * (options.slope * options.slope * counted));
}

/// The lambda of a pair for the row with the higher label, from its gradient for `own`.
TW_FN Real lambda_of(Real gradient, Real own_label, Real other_label) {
  return either(own_label > other_label, -gradient, gradient);
}

/// An item is a position in a query. `lambda_sums` gets the sum over its pairs with later ones.
struct SumPairs {
  TW_KERNEL(128)
  struct Params {
    u64 count;
    u64 queries;
    LambdaRankOptions options;
  };
  static TW_FN RankedRow ranked(u32 row, Real discount, In<Real> scores, In<f32> labels,
                                In<Real> gains) {
    const RankedRow one = {scores[row], real(labels[row]), gains[u32(labels[row])], discount};
    return one;
  }
  static TW_FN void item(u64 at, Params p, In<Real> scores, In<f32> labels, In<u32> offsets,
                         In<u32> queries, In<u32> order, In<Real> gains, In<Real> discounts,
                         In<Real> inverse_max_dcgs, In<Real> sigmoid_table, Out<f32> gradients,
                         Out<f32> hessians, Out<Real> lambda_sums) {
    const u32 query = queries[at];
    const u32 first = offsets[query];
    const u32 length = offsets[query + 1] - first;
    const u32 position = u32(at) - first;
    const bool by_distance =
        p.options.normalise != 0 && scores[order[first]] != scores[order[first + length - 1]];
    const RankedRow own = ranked(order[at], discounts[position], scores, labels, gains);
    const u32 partners = position < p.options.truncation ? length : p.options.truncation;
    Derivatives sum = derivatives(real(0), real(0));
    Real lambda_sum = real(0);
    for (u32 i = 0; i < partners; ++i) {
      const RankedRow other = ranked(order[first + i], discounts[i], scores, labels, gains);
      if (own.label == other.label) continue;
      const Derivatives d = pair_derivatives(p.options, sigmoid_table, inverse_max_dcgs[query],
                                             by_distance, own, other);
      sum = derivatives(as_f32(sum.gradient + as_f32(d.gradient)),
                        as_f32(sum.hessian + as_f32(d.hessian)));
      if (i > position) lambda_sum = lambda_sum + lambda_of(d.gradient, own.label, other.label);
    }
    gradients[order[at]] = to_f32(sum.gradient);
    hessians[order[at]] = to_f32(sum.hessian);
    if (position < p.options.truncation) lambda_sums[at] = lambda_sum;
  }
};

/// `lambdarank_norm`: the factor log2(1 + sum) / sum, for the sum of a query's lambdas.
struct QueryNormalisers {
  TW_KERNEL(64)
  enum : u32 { cpu_grain = 256 };
  struct Params {
    u64 count;
    LambdaRankOptions options;
  };
  static TW_FN void item(u64 query, Params p, In<u32> offsets, In<Real> lambda_sums,
                         Out<Real> factors) {
    const u32 first = offsets[query];
    const u32 positions = min_of(offsets[query + 1] - first, p.options.truncation);
    Real total = real(0);
    for (u32 i = 0; i < positions; ++i) total = total + real(2) * lambda_sums[first + i];
    const bool normalised = p.options.normalise != 0 && total > real(0);
    factors[query] =
        normalised ? logarithm(real(1) + total) / (ln2_high() + ln2_low()) / total : real(1);
  }
};

struct ScalePairSums {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 weighted;
  };
  static TW_FN void item(u64 row, Params p, In<u32> queries, In<Real> factors, In<f32> weights,
                         Out<f32> gradients, Out<f32> hessians) {
    const Real factor = factors[queries[row]];
    const Real weight = p.weighted != 0 ? real(weights[row]) : real(1);
    gradients[row] = to_f32(as_f32(real(gradients[row]) * factor) * weight);
    hessians[row] = to_f32(as_f32(real(hessians[row]) * factor) * weight);
  }
};

}  // namespace boost
}  // namespace tanglewood
