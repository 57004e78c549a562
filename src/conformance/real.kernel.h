// A kernel that only exercises `Real`, for the conformance table.
#pragma once

#include "kernel/real_math.kernel.h"

namespace tanglewood {

struct ProbeReal {
  TW_KERNEL(64)
  enum : u32 { answers = 15 };
  struct Params {
    u32 count;
  };

  static TW_FN void item(u64 i, Params /*p*/, In<Real> operands, Out<Real> results) {
    const Real a = operands[2 * i];
    const Real b = operands[2 * i + 1];
    Out<Real> out = results + answers * i;
    out[0] = a + b;
    out[1] = a - b;
    out[2] = a * b;
    out[3] = a / b;
    out[4] = a * b + a;  // differs if it is contracted
    out[5] = square_root(a);
    out[6] = real(to_f32(a));
    out[7] = real(f32_from_bits(u32(bits_of(a))));
    out[8] = real(i64(bits_of(a)));
    out[9] = a;
    if (absolute(a) < real(1e18F)) out[9] = real(to_i64(a));
    out[10] = real((a < b ? 1 : 0) + (a <= b ? 2 : 0) + (a == b ? 4 : 0));
    out[11] = exponential(a);
    out[12] = logarithm(a);
    out[13] = exp_minus_one(a);
    out[14] = log_one_plus(a);
  }
};

}  // namespace tanglewood
