// Accelerated failure times: the log of a row's time is its score, plus a scale times some noise.
// Probabilities are kept as logs, and taken from the nearer tail, so that none underflows.
#pragma once

#include "boost/distribution/special.kernel.h"
#include "boost/objective/derivatives.kernel.h"

namespace tanglewood {
namespace boost {

enum Noise : u32 { noise_normal, noise_logistic, noise_extreme };

/// The logs of a row's bounds, or those in units of the noise.
struct Bounds {
  Real lower;
  Real upper;
};

/// A log-likelihood, its slope, and minus its second derivative, as the value or the bounds rise.
struct LogLikelihood {
  Real value;
  Real slope;
  Real curvature;
};

TW_LARGE_FN Real log_logistic(Real z) {
  return min_of(z, real(0)) - log_one_plus(exponential(-absolute(z)));
}

TW_LARGE_FN LogLikelihood log_density(u32 noise, Real z) {
  LogLikelihood at = {normal_log_density(z), -z, real(1)};
  if (noise == noise_logistic) {
    const Real above = logistic(-z);
    at.value = real(2) * log_logistic(z) - z;
    at.slope = real(2) * above - real(1);
    at.curvature = real(2) * above * (real(1) - above);
  } else if (noise == noise_extreme) {
    at.curvature = exponential(z);
    at.value = z - at.curvature;
    at.slope = real(1) - at.curvature;
  }
  return at;
}

TW_LARGE_FN Real log_tail(u32 noise, Real z, bool above) {
  if (noise == noise_normal) return normal_log_above(either(above, z, -z));
  if (noise == noise_logistic) return log_logistic(either(above, -z, z));
  const Real hazard = exponential(z);
  if (above) return -hazard;
  return either(z < real(-40), z, logarithm(-exp_minus_one(-hazard)));
}

/// An open end becomes a point beyond which nothing lies.
TW_FN Real finite_end(u32 noise, Real z) {
  return min_of(max_of(z, real(-1000000)), real(noise == noise_extreme ? 600 : 1000000));
}

TW_FN LogLikelihood log_likelihood(u32 noise, Bounds z, bool is_exact) {
  const Real lower = finite_end(noise, z.lower);
  const LogLikelihood first = log_density(noise, lower);
  if (is_exact) return first;
  const Real upper = finite_end(noise, z.upper);
  const LogLikelihood last = log_density(noise, upper);
  const bool above = lower > real(0);
  const Real whole = log_tail(noise, either(above, lower, upper), above);
  const Real beyond = log_tail(noise, either(above, upper, lower), above);
  const Real value = whole + logarithm(-exp_minus_one(beyond - whole));
  const Real lost = exponential(first.value - value);
  const Real gained = exponential(last.value - value);
  const Real slope = gained - lost;
  const LogLikelihood between = {value, slope,
                                 slope * slope - (gained * last.slope - lost * first.slope)};
  return between;
}

struct AftParams {
  u64 count;
  u32 noise;
  u32 weighted;
  Real scale;
};

TW_FN Bounds standardised(Bounds logs, Real score, Real scale) {
  const Bounds z = {(logs.lower - score) / scale, (logs.upper - score) / scale};
  return z;
}

struct AftDerivatives {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024 };
  using Params = AftParams;
  static TW_FN void item(u64 row, Params p, In<Real> scores, In<Bounds> bounds, In<f32> weights,
                         Out<f32> gradients, Out<f32> hessians) {
    const Bounds logs = bounds[row];
    Bounds z = standardised(logs, scores[row], p.scale);
    // Further out, the curvature would be lost to rounding.
    const Real shift = max_of(z.lower - real(p.noise == noise_extreme ? 10 : 100), real(0)) +
                       min_of(z.upper + real(100), real(0));
    z.lower = z.lower - shift;
    z.upper = z.upper - shift;
    const LogLikelihood at = log_likelihood(p.noise, z, logs.lower == logs.upper);
    // The other two have tails that do not bend, where a Newton step would know no bounds.
    const Real least = p.noise == noise_normal ? real(0) : real(0.25F) * absolute(at.slope);
    const Real factor = (p.weighted != 0 ? real(weights[row]) : real(1)) / p.scale;
    gradients[row] = to_f32(at.slope * factor);
    hessians[row] = to_f32(max_of(at.curvature, least) * factor / p.scale);
  }
};

struct AftLosses {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024 };
  using Params = AftParams;
  static TW_FN void item(u64 row, Params p, In<Real> scores, In<Bounds> bounds, In<f32> weights,
                         Out<Real> terms) {
    const Bounds logs = bounds[row];
    const bool is_exact = logs.lower == logs.upper;
    Real loss = -log_likelihood(p.noise, standardised(logs, scores[row], p.scale), is_exact).value;
    if (is_exact) loss = loss + logs.lower + logarithm(p.scale);
    terms[row] = loss * (p.weighted != 0 ? real(weights[row]) : real(1));
  }
};

}  // namespace boost
}  // namespace tanglewood
