// Outputs and gains. Each expression keeps LightGBM's order of operations, since a last bit decides
// between splits of nearly equal gain.
#pragma once

#include "boost/learner/records.kernel.h"

namespace tanglewood {
namespace boost {

enum Adjustment : u32 {
  adjust_l1 = 1,
  adjust_step = 2,
  adjust_smooth = 4,
  adjust_bounds = 8,
};

struct Regulariser {
  Real l1;
  Real l2;
  Real max_step;
  Real smoothing;
  Real gradient_unit;
  u32 adjustments;  // those in use
  u32 unused;
};

TW_FN Real shrunk_gradient(Regulariser r, Sums sums) {
  const Real gradient = real(sums.gradient) * r.gradient_unit;
  if ((r.adjustments & adjust_l1) == 0) return gradient;
  const Real size = max_of(real(0), absolute(gradient) - r.l1);
  return either(sums.gradient < 0, -size, size);
}

/// A leaf's output before monotone bounds.
TW_FN Real free_output(Regulariser r, Sums sums, Real parent_output) {
  Real output = -shrunk_gradient(r, sums) / (sums.hessian + r.l2);
  if ((r.adjustments & adjust_step) != 0 && absolute(output) > r.max_step) {
    output = either(output < real(0), -r.max_step, r.max_step);
  }
  if ((r.adjustments & adjust_smooth) != 0) {
    const Real weight = real(sums.count) / r.smoothing;
    output = output * weight / (weight + real(1)) + parent_output / (weight + real(1));
  }
  return output;
}

TW_FN Real bounded(Real output, Bounds bounds) {
  if (output < bounds.lowest) return bounds.lowest;
  return output > bounds.highest ? bounds.highest : output;
}

/// The score of a leaf that takes the Newton step.
TW_FN Real newton_score(Real gradient, Real hessian, Real l2) {
  return gradient * gradient / (hessian + l2);
}

TW_FN Real score_at(Regulariser r, Sums sums, Real output) {
  return -(real(2) * shrunk_gradient(r, sums) * output + (sums.hessian + r.l2) * output * output);
}

/// The score of a node as a leaf. It ignores monotone bounds.
TW_FN Real leaf_score(Regulariser r, Sums sums, Real parent_output) {
  if ((r.adjustments & (adjust_step | adjust_smooth)) == 0) {
    return newton_score(shrunk_gradient(r, sums), sums.hessian, r.l2);
  }
  return score_at(r, sums, free_output(r, sums, parent_output));
}

TW_FN Real split_score(Regulariser r, Sums left, Sums right, Real parent_output, ChildBounds bounds,
                       i32 monotone) {
  if (r.adjustments <= adjust_l1) {
    return newton_score(shrunk_gradient(r, left), left.hessian, r.l2) +
           newton_score(shrunk_gradient(r, right), right.hessian, r.l2);
  }
  Real low = free_output(r, left, parent_output);
  Real high = free_output(r, right, parent_output);
  if ((r.adjustments & adjust_bounds) != 0) {
    low = bounded(low, bounds.left);
    high = bounded(high, bounds.right);
    if ((monotone > 0 && low > high) || (monotone < 0 && low < high)) return real(0);
  }
  return score_at(r, left, low) + score_at(r, right, high);
}

// Counts wrap, since negative hessians can make the guesses absurd.

TW_FN Sums operator+(Sums a, Sums b) {
  return Sums{a.gradient + b.gradient, a.hessian + b.hessian, i32(u32(a.count) + u32(b.count)), 0};
}

TW_FN Sums operator-(Sums a, Sums b) {
  return Sums{a.gradient - b.gradient, a.hessian - b.hessian, i32(u32(a.count) - u32(b.count)), 0};
}

/// The sums that a node's splits divide: its own, with an epsilon of hessian for each child.
TW_FN Sums divided_sums(i64 gradient, Real hessian, u32 rows) {
  return Sums{gradient, hessian + real(2) * epsilon(), i32(rows), 0};
}

/// An integer that sorts as a number does, with one value for both zeros.
TW_FN u64 sort_key(Real x) {
  const u64 size = bits_of(absolute(x));
  return (bits_of(x) >> 63) != 0 ? (1UL << 63) - size : (1UL << 63) + size;
}

}  // namespace boost
}  // namespace tanglewood
