// LambdaRank. A pair of rows counts if either is among the first `truncation` of its query. Each
// row sums its own pairs in f32, by the rising place of its partner, as LightGBM's loops come to.
#pragma once

#include "boost/objective/derivatives.kernel.h"

namespace tanglewood {
namespace boost {

/// The sigmoid is a staircase: LightGBM's gradients show its steps.
enum : u32 { sigmoid_steps = 1 << 20 };

struct PairRules {
  Real slope;
  Real lowest;  // the gap in scores at which the staircase starts
  Real steps_per_unit;
  u32 truncation;
  u32 normalise;
};

struct Ranked {
  Real score;
  Real label;
  Real gain;
  Real discount;
};

/// What a pair adds to the derivatives of `own`: nothing if the labels are equal.
TW_FN Derivatives pair_derivatives(PairRules rules, In<Real> staircase, Real inverse_ideal,
                                   bool by_distance, Ranked own, Ranked other) {
  const Real side = own.label > other.label ? real(1) : real(-1);
  const Real gap = side * (own.score - other.score);
  const Real distance = real(0.01F) + absolute(gap);
  const Real change = side * (own.gain - other.gain) * absolute(own.discount - other.discount) *
                      inverse_ideal / either(by_distance, distance, real(1));
  const Real step = (gap - rules.lowest) * rules.steps_per_unit;
  const Real chance =
      staircase[to_i32(min_of(max_of(real(0), step), real(i32(sigmoid_steps - 1))))];
  const Real counted = either(own.label == other.label, real(0), change);
  return derivatives(side * chance * (-rules.slope * counted),
                     chance * (real(1) - chance) * (rules.slope * rules.slope * counted));
}

/// The pull of a pair on the row with the higher label, from its gradient for `own`.
TW_FN Real pull_of(Real gradient, Real own_label, Real other_label) {
  return either(own_label > other_label, -gradient, gradient);
}

/// An item is a place in a query. `pulls` gets the sum over its pairs with later places.
struct SumPairs {
  TW_KERNEL(128)
  struct Params {
    u64 count;
    u64 queries;
    PairRules rules;
  };
  static TW_FN Ranked ranked(u32 row, Real discount, In<Real> scores, In<f32> labels,
                             In<Real> gains) {
    const Ranked one = {scores[row], real(labels[row]), gains[u32(labels[row])], discount};
    return one;
  }
  static TW_FN void item(u64 at, Params p, In<Real> scores, In<f32> labels, In<u32> offsets,
                         In<u32> queries, In<u32> order, In<Real> gains, In<Real> discounts,
                         In<Real> inverse_ideals, In<Real> staircase, Out<f32> gradients,
                         Out<f32> hessians, Out<Real> pulls) {
    const u32 query = queries[at];
    const u32 first = offsets[query];
    const u32 length = offsets[query + 1] - first;
    const u32 place = u32(at) - first;
    const bool by_distance =
        p.rules.normalise != 0 && scores[order[first]] != scores[order[first + length - 1]];
    const Ranked own = ranked(order[at], discounts[place], scores, labels, gains);
    const u32 partners = place < p.rules.truncation ? length : p.rules.truncation;
    Derivatives sum = derivatives(real(0), real(0));
    Real pull = real(0);
    for (u32 i = 0; i < partners; ++i) {
      const Ranked other = ranked(order[first + i], discounts[i], scores, labels, gains);
      if (own.label == other.label) continue;
      const Derivatives d =
          pair_derivatives(p.rules, staircase, inverse_ideals[query], by_distance, own, other);
      sum = derivatives(as_f32(sum.gradient + as_f32(d.gradient)),
                        as_f32(sum.hessian + as_f32(d.hessian)));
      if (i > place) pull = pull + pull_of(d.gradient, own.label, other.label);
    }
    gradients[order[at]] = to_f32(sum.gradient);
    hessians[order[at]] = to_f32(sum.hessian);
    if (place < p.rules.truncation) pulls[at] = pull;
  }
};

/// The factor that brings a query's total pull down to its logarithm.
struct DampQueries {
  TW_KERNEL(64)
  enum : u32 { cpu_grain = 256 };
  struct Params {
    u64 count;
    PairRules rules;
  };
  static TW_FN void item(u64 query, Params p, In<u32> offsets, In<Real> pulls, Out<Real> factors) {
    const u32 first = offsets[query];
    const u32 places = min_of(offsets[query + 1] - first, p.rules.truncation);
    Real total = real(0);
    for (u32 i = 0; i < places; ++i) total = total + real(2) * pulls[first + i];
    const bool damped = p.rules.normalise != 0 && total > real(0);
    factors[query] =
        damped ? logarithm(real(1) + total) / (ln2_high() + ln2_low()) / total : real(1);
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
