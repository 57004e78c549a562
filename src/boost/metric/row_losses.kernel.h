// The metrics that are sums of a loss for each row.
#pragma once

#include "boost/constants.kernel.h"
#include "boost/objective/derivatives.kernel.h"

namespace tanglewood {
namespace boost {

enum RowLoss : u32 {
  loss_squared,
  loss_absolute,
  loss_quantile,  // the option is alpha
  loss_huber,     // alpha
  loss_fair,      // the scale
  loss_mape,
  loss_poisson,
  loss_gamma,
  loss_gamma_deviance,
  loss_tweedie,  // the variance power
  loss_binary_logloss,
  loss_binary_error,
  loss_cross_entropy,
  loss_cross_entropy_lambda,
  loss_multi_logloss,
  loss_multi_error,  // multi_error_top_k
};

TW_FN Real log_at_least(Real floor, Real x) { return logarithm(max_of(x, floor)); }

TW_FN Real cross_entropy(Real label, Real probability) {
  const Real floor = real_from_bits(0x3d719799812dea11UL);  // 1e-12
  return -(label * log_at_least(floor, probability) +
           as_f32(real(1) - label) * log_at_least(floor, real(1) - probability));
}

TW_FN Real loss_of(u32 kind, Real option, Real label, Real prediction) {
  const Real one = real(1);
  const Real difference = prediction - label;
  const Real size = absolute(difference);
  switch (kind) {
    case loss_squared:
      return difference * difference;
    case loss_absolute:
      return size;
    case loss_quantile:
      return either(difference > real(0), one - option, option) * size;
    case loss_huber:
      return size <= option ? real(0.5F) * difference * difference
                            : option * (size - real(0.5F) * option);
    case loss_fair:
      return option * size - option * option * log_one_plus(size / option);
    case loss_mape:
      return size / max_of(one, absolute(label));
    case loss_poisson:
      return max_of(prediction, real(1e-10F)) - label * log_at_least(real(1e-10F), prediction);
    case loss_gamma:
      return label / prediction + log_at_least(real(0), prediction);
    case loss_gamma_deviance: {
      const Real ratio = label / (prediction + real_from_bits(0x3e112e0be826d695UL));  // 1e-9
      return ratio - log_at_least(real(0), ratio) - one;
    }
    case loss_tweedie: {
      const Real log_mean = log_at_least(real(1e-10F), prediction);
      return exponential((real(2) - option) * log_mean) / (real(2) - option) -
             label * exponential((one - option) * log_mean) / (one - option);
    }
    case loss_binary_logloss:
      return -log_at_least(epsilon(), either(label > real(0), prediction, one - prediction));
    case loss_binary_error:
      return either((prediction <= real(0.5F)) == (label > real(0)), one, real(0));
    default:
      return cross_entropy(label, prediction);
  }
}

struct RowLossParams {
  u64 count;
  u32 kind;
  u32 weighted;
  Real option;
  Link link;
};

struct RowLosses {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 2048 };
  using Params = RowLossParams;
  static TW_FN void item(u64 row, Params p, In<Real> scores, In<f32> labels, In<f32> weights,
                         Out<Real> terms) {
    const Real weight = p.weighted != 0 ? real(weights[row]) : real(1);
    Real prediction = linked(p.link, scores[row]);
    // There the weight is a length of exposure, and every row counts once.
    const bool weight_is_exposure = p.kind == loss_cross_entropy_lambda;
    if (weight_is_exposure) prediction = real(1) - exponential(-weight * prediction);
    terms[row] = loss_of(p.kind, p.option, real(labels[row]), prediction) *
                 either(weight_is_exposure, real(1), weight);
  }
};

/// Takes predictions, as [class][row].
struct ClassLosses {
  TW_KERNEL(256)
  enum : u32 { cpu_grain = 2048 };
  using Params = RowLossParams;
  static TW_FN void item(u64 row, Params p, In<Real> probabilities, In<f32> labels, In<f32> weights,
                         Out<Real> terms) {
    const Real own = probabilities[u64(labels[row]) * p.count + row];
    const Real weight = p.weighted != 0 ? real(weights[row]) : real(1);
    if (p.kind == loss_multi_logloss) {
      terms[row] = -log_at_least(epsilon(), own) * weight;
      return;
    }
    u32 as_good = 0;
    for (u64 k = 0; k < p.link.outputs; ++k)
      as_good += probabilities[k * p.count + row] >= own ? 1 : 0;
    terms[row] = either(real(as_good) > p.option, weight, real(0));
  }
};

}  // namespace boost
}  // namespace tanglewood
