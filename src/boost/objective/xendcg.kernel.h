// The cross entropy between a query's softmax and its randomly lowered gains (Bruch, "An
// Alternative Cross Entropy Loss for Learning-to-Rank", 2021), with three terms of the series for
// the inverse hessian. An item is a query.
#pragma once

#include "boost/constants.kernel.h"
#include "boost/objective/derivatives.kernel.h"
#include "boost/random.kernel.h"

namespace tanglewood {
namespace boost {

/// The generator's state after some steps, by squaring its affine map.
TW_FN u32 skip_random_states(u32 state, u32 steps) {
  u32 multiplier = random_multiplier;
  u32 increment = random_increment;
  for (; steps != 0; steps /= 2) {
    if (steps % 2 != 0) state = multiplier * state + increment;
    increment *= multiplier + 1;
    multiplier *= multiplier;
  }
  return state;
}

struct XendcgDerivatives {
  TW_KERNEL(32)
  enum : u32 { cpu_grain = 16 };
  struct Params {
    u64 count;
    u32 first_seed;
    u32 round;
    u64 weighted;
  };

  /// `probabilities` and `terms` are scratch.
  static TW_FN void item(u64 query, Params p, In<Real> scores, In<f32> labels, In<f32> weights,
                         In<u32> offsets, Out<Real> probabilities, Out<Real> terms,
                         Out<f32> gradients, Out<f32> hessians) {
    const u32 first = offsets[query];
    const u32 end = offsets[query + 1];
    if (end - first < 2) {
      for (u32 row = first; row < end; ++row) gradients[row] = hessians[row] = 0;
      return;
    }
    u32 state = skip_random_states(p.first_seed + u32(query), p.round * (end - first));
    Real gain = real(0);
    for (u32 row = first; row < end; ++row) {
      state = next_random_state(state);
      probabilities[row] = scores[row];
      terms[row] = power_of_two(i32(labels[row])) - real(random_short(state)) * power_of_two(-15);
      gain = gain + terms[row];
    }
    const Link softmax = {link_softmax, end - first, real(1)};
    apply_link(softmax, probabilities + first, 1);

    const Real inverse_gain = real(1) / max_of(epsilon(), gain);
    Real total = real(0);
    for (u32 order = 0; order < 3; ++order) {
      const Real before = total;
      total = real(0);
      for (u32 row = first; row < end; ++row) {
        const Real probability = probabilities[row];
        const Real term = order == 0 ? probability - terms[row] * inverse_gain
                                     : probability * (before - terms[row]);
        gradients[row] = to_f32(either(order == 0, term, real(gradients[row]) + as_f32(term)));
        terms[row] = term / (real(1) - probability);
        total = total + terms[row];
      }
    }
    for (u32 row = first; row < end; ++row) {
      const Real weight = p.weighted != 0 ? real(weights[row]) : real(1);
      gradients[row] = to_f32(real(gradients[row]) * weight);
      hessians[row] = to_f32(as_f32(probabilities[row] * (real(1) - probabilities[row])) * weight);
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
