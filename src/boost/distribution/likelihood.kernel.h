// Distributions of two parameters. A row's scores are
//
//   normal             the mean, and the log of the standard deviation
//   lognormal          the same for the log of the label
//   negative binomial  the log of the mean m, and the log of a, where the variance is m + a m^2.
//
// Each hessian is about the Fisher information, so that leaves take natural gradient steps. It is
// larger for an outlier, which would otherwise throw its leaf far off.
#pragma once

#include "boost/distribution/special.kernel.h"
#include "boost/objective/derivatives.kernel.h"

namespace tanglewood {
namespace boost {

struct DerivativePair {
  Derivatives location;
  Derivatives spread;
};

/// The labels' own standard deviation.
struct Unit {
  Real log;
  Real inverse_square;
};

/// The mean's loss is scaled by the unit's
/// square, so that limits and penalties on hessians work as they do for the squared error.
TW_FN DerivativePair normal_derivatives(Real mean, Real log_deviation, Real value, Unit unit) {
  // Labels have no more digits than this, and equal ones would shrink the deviation for ever.
  const Real least = unit.log - real(14);
  const Real precision = exponential(real(2) * (unit.log - max_of(log_deviation, least)));
  const Real error = mean - value;
  const Real square = error * error * precision * unit.inverse_square;
  const Real slope = real(1) - square;
  const DerivativePair pair = {
      derivatives(error * precision, precision),
      derivatives(either(log_deviation < least, min_of(slope, real(0)), slope),
                  max_of(real(2), real(0.125F) * square))};
  return pair;
}

/// Beyond these bounds it cannot be told from a Poisson distribution, or from a constant 0.
enum : i32 { log_dispersion_bound = 16 };

struct NegativeBinomial {
  Real log_mean;
  Real mean;
  Real size;  // 1 / a
};

TW_FN NegativeBinomial negative_binomial(Real log_mean, Real log_dispersion) {
  const Real bound = real(i32(log_dispersion_bound));
  const Real bounded = min_of(max_of(log_mean, real(-200)), real(200));
  const NegativeBinomial d = {bounded, exponential(bounded),
                              exponential(-min_of(max_of(log_dispersion, -bound), bound))};
  return d;
}

/// For such a count, differences of gamma functions are short sums and products.
TW_FN bool is_small_count(Real count) { return count < real(24) && real(to_i32(count)) == count; }

TW_FN Real log_probability(NegativeBinomial d, Real count) {
  const Real of_zero = -d.size * log_one_plus(d.mean / d.size);
  if (is_small_count(count)) {
    Real above = real(1);
    Real below = real(1);
    for (i32 k = 0; k < to_i32(count); ++k) {
      above = above * (d.size + real(k));
      below = below * real(k + 1);
    }
    return of_zero + logarithm(above / below) + count * (d.log_mean - logarithm(d.mean + d.size));
  }
  // The gamma functions are expanded, so that their large parts cancel exactly.
  const Real next = count + real(1);
  const Real gammas = (d.size - real(0.5F)) * log_one_plus(count / d.size) + real(1) -
                      (count + real(0.5F)) * logarithm(next) - half_log_two_pi() +
                      stirling_remainder(count + d.size) - stirling_remainder(d.size) -
                      stirling_remainder(next);
  return gammas + count * (d.log_mean + logarithm((count + d.size) / (d.mean + d.size))) + of_zero;
}

/// digamma(count + size) - digamma(size) - log(1 + mean / size)
TW_FN Real digamma_gap(NegativeBinomial d, Real count) {
  if (is_small_count(count)) {
    Real sum = real(0);
    for (i32 k = 0; k < to_i32(count); ++k) sum = sum + real(1) / (d.size + real(k));
    return sum - log_one_plus(d.mean / d.size);
  }
  const Real total = d.size + d.mean;
  const Real excess = (count - d.mean) / total;
  const Real log_ratio =
      excess > real(-0.5F) ? log_one_plus(excess) : logarithm((count + d.size) / total);
  return log_ratio + (digamma_remainder(count + d.size) - digamma_remainder(d.size));
}

TW_FN DerivativePair negative_binomial_derivatives(Real log_mean, Real log_dispersion, Real count) {
  const NegativeBinomial d = negative_binomial(log_mean, log_dispersion);
  const Real total = d.size + d.mean;
  const Real share = d.mean / total;
  const Real excess = (count - d.mean) / total;
  Real slope = d.size * (digamma_gap(d, count) - excess);
  if (absolute(log_dispersion) > real(i32(log_dispersion_bound)) &&
      slope * log_dispersion < real(0)) {
    slope = real(0);
  }
  const Real mean_slope = -d.size * excess;
  const DerivativePair pair = {
      derivatives(mean_slope, max_of(d.size * share, real(0.125F) * absolute(mean_slope))),
      derivatives(slope, real(0.5F) * max_of(share * share, absolute(slope)))};
  return pair;
}

/// The kernels take the labels as `values`, or for a lognormal distribution their logs.
struct DistributionParams {
  u64 count;
  u32 family;  // its `LinkKind`
  u32 weighted;
  Unit unit;
};

struct DistributionDerivatives {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024 };
  using Params = DistributionParams;
  static TW_FN void item(u64 row, Params p, In<Real> scores, In<Real> values, In<f32> weights,
                         Out<f32> gradients, Out<f32> hessians) {
    const u64 second = p.count + row;
    const Real value = values[row];
    const DerivativePair d = p.family == link_negative_binomial
                                 ? negative_binomial_derivatives(scores[row], scores[second], value)
                                 : normal_derivatives(scores[row], scores[second], value, p.unit);
    const Real weight = p.weighted != 0 ? real(weights[row]) : real(1);
    gradients[row] = to_f32(d.location.gradient * weight);
    hessians[row] = to_f32(d.location.hessian * weight);
    gradients[second] = to_f32(d.spread.gradient * weight);
    hessians[second] = to_f32(d.spread.hessian * weight);
  }
};

/// Each row's negative log-likelihood, times its weight.
struct DistributionLosses {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 1024 };
  using Params = DistributionParams;
  static TW_FN void item(u64 row, Params p, In<Real> scores, In<Real> values, In<f32> weights,
                         Out<Real> terms) {
    const Real location = scores[row];
    const Real spread = scores[p.count + row];
    const Real value = values[row];
    Real loss = either(p.family == link_lognormal, value, real(0));
    if (p.family == link_negative_binomial) {
      loss = -log_probability(negative_binomial(location, spread), value);
    } else {
      loss = loss + spread - normal_log_density((value - location) * exponential(-spread));
    }
    terms[row] = loss * (p.weighted != 0 ? real(weights[row]) : real(1));
  }
};

}  // namespace boost
}  // namespace tanglewood
