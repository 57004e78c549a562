// The operations of a fused expression, on one value.
#pragma once

#include "kernel/dialect.kernel.h"

namespace tanglewood {
namespace graph {

/// A comparison gives 1 or 0, and `select` gives its second argument unless its first is 0.
enum class Opcode : u8 {
  add,
  sub,
  mul,
  div,
  abs,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sigmoid,
  tanh,
  normal_cdf,
  less,
  less_equal,
  equal,
  select,
  // These move values, and compute nothing.
  load,
  number,
  output,
};

/// The device's own functions. The CPU has others, which its compiler can vectorise.
struct DeviceMath {
  template <class A>
  static TW_FN A exp_of(A x) {
    return exponential(x);
  }
  template <class A>
  static TW_FN A log_of(A x) {
    return logarithm(x);
  }
  /// Of a number that is at least 1.
  template <class A>
  static TW_FN A inverse_of(A x) {
#ifdef TW_DIVIDE
    if (sizeof(A) == 4) return TW_DIVIDE(1.0F, f32(x));
#endif
    return A(1) / x;
  }
};

template <class A>
TW_FN A magnitude(A x) {
  return x <= A(0) ? A(0) - x : x;
}

/// Near 0 the subtraction would cancel, so there it sums Taylor's series.
template <class Math, class A>
TW_FN A exp_minus_one(A x) {
  A series = 1;
  TW_UNROLL
  for (u32 k = sizeof(A) == 4 ? 7 : 13; k > 1; --k) series = A(1) + series * x * (A(1) / A(k));
  const A far = Math::exp_of(x) - A(1);
  return magnitude(x) < A(0.3125F) ? series * x : far;
}

/// The quotient undoes the rounding of 1 + x.
template <class Math, class A>
TW_FN A log_one_plus(A x) {
  const A sum = A(1) + x;
  const A correction = sum == x ? A(1) : x / (sum - A(1));
  const A corrected = Math::log_of(sum) * correction;
  return sum == A(1) ? x : corrected;
}

template <class Math, class A>
TW_FN A hyperbolic_tangent(A x) {
  const A below = exp_minus_one<Math>(A(-2) * magnitude(x));
  return (x < A(0) ? below : A(0) - below) * Math::inverse_of(below + A(2));
}

/// To float32's precision, whatever A is. erfc(z) is t·exp(P(t - 1/2) - z²) with t = 1 / (1 + z/2),
/// and P is a least-squares fit at Chebyshev points of 0.15 ≤ t ≤ 1, good to 6e-8.
template <class Math, class A>
TW_FN A normal_cdf(A x) {
  const A t = Math::inverse_of(A(1) + magnitude(x) * A(0.353553391F));
  const A s = t - A(0.5F);
  A fit = A(0.154191727F);
  fit = fit * s - A(0.037196532F);
  fit = fit * s - A(0.262150072F);
  fit = fit * s + A(0.109984157F);
  fit = fit * s + A(0.279113385F);
  fit = fit * s - A(0.157727217F);
  fit = fit * s - A(0.375048445F);
  fit = fit * s + A(0.189367562F);
  fit = fit * s + A(1.34528526F);
  fit = fit * s - A(0.671794066F);
  const A tail = A(0.5F) * t * Math::exp_of(fit - A(0.5F) * x * x);
  return x < A(0) ? tail : A(1) - tail;
}

template <class Math, class A>
TW_FN A compute(Opcode op, A a, A b, A c) {
  switch (op) {
    case Opcode::add:
      return a + b;
    case Opcode::sub:
      return a - b;
    case Opcode::mul:
      return a * b;
    case Opcode::div:
      return a / b;
    case Opcode::abs:
      return magnitude(a);
    case Opcode::sqrt:
      return square_root(a);
    case Opcode::exp:
      return Math::exp_of(a);
    case Opcode::expm1:
      return exp_minus_one<Math>(a);
    case Opcode::log:
      return Math::log_of(a);
    case Opcode::log1p:
      return log_one_plus<Math>(a);
    case Opcode::sigmoid:
      return Math::inverse_of(A(1) + Math::exp_of(A(0) - a));
    case Opcode::tanh:
      return hyperbolic_tangent<Math>(a);
    case Opcode::normal_cdf:
      return normal_cdf<Math>(a);
    case Opcode::less:
      return a < b ? A(1) : A(0);
    case Opcode::less_equal:
      return a <= b ? A(1) : A(0);
    case Opcode::equal:
      return a == b ? A(1) : A(0);
    default:
      return a != A(0) ? b : c;
  }
}

}  // namespace graph
}  // namespace tanglewood
