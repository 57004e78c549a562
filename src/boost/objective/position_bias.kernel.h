// Position bias: each position has a number that is added to its rows' scores for the ranking
// gradients, and that then takes a Newton step on the sums of those gradients.
#pragma once

#include "kernel/real.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

/// A sum of float32 without rounding. Word i counts units of 2^(32 i - 150), and holds 2^31 terms.
enum : u32 { float_sum_words = 9 };

/// Some rows of one position, among the rows in order of position.
struct PositionRun {
  u32 position;
  u32 begin;
  u32 end;
};

struct AddPositionBias {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params, In<Real> scores, In<u32> positions, In<f32> biases,
                         Out<Real> biased) {
    biased[i] = scores[i] + real(biases[positions[i]]);
  }
};

/// An item is the gradients or the hessians of a run. `sums` is [position][2][word].
struct SumByPosition {
  TW_KERNEL(64)
  enum : u32 { cpu_grain = 128, run_rows = 128 };
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 i, Params, In<PositionRun> runs, In<u32> rows, In<f32> gradients,
                         In<f32> hessians, Out<Atomic> sums) {
    const PositionRun own = runs[i / 2];
    const In<f32> terms = i % 2 == 0 ? gradients : hessians;
    i64 words[float_sum_words];
    for (u32 k = 0; k < float_sum_words; ++k) words[k] = 0;
    for (u32 at = own.begin; at < own.end; ++at) {
      const u32 bits = bits_of(terms[rows[at]]);
      const u32 exponent = bits >> 23 & 0xffU;
      const u32 significand = (bits & 0x7fffffU) | (exponent != 0 ? 0x800000U : 0U);
      const u32 place = max_of(exponent, 1U);
      const u64 shifted = u64(significand) << (place % 32);
      const i64 sign = bits >> 31 != 0 ? -1 : 1;
      words[place / 32] += sign * i64(u32(shifted));
      words[place / 32 + 1] += sign * i64(shifted >> 32);
    }
    const u64 first = (2 * u64(own.position) + i % 2) * float_sum_words;
    for (u32 k = 0; k < float_sum_words; ++k) {
      if (words[k] != 0) add_wide(sums + 2 * (first + k), u64(words[k]));
    }
  }
};

/// An item is a position.
struct StepPositionBias {
  TW_KERNEL(64)
  struct Params {
    u64 count;
    Real rate;
    Real regularisation;
    Real damping;
  };

  static TW_FN Real total(In<i64> words) {
    Real sum = real(0);
    for (i32 k = i32(float_sum_words) - 1; k >= 0; --k) {
      sum = sum + real(words[k]) * power_of_two(32 * k - 150);
    }
    return sum;
  }

  static TW_FN void item(u64 i, Params p, In<i64> sums, In<i64> rows, In<f32> biases,
                         Out<f32> stepped) {
    const Real bias = real(biases[i]);
    const Real slope =
        -total(sums + 2 * i * float_sum_words) - bias * p.regularisation * real(rows[i]);
    const Real curvature =
        total(sums + (2 * i + 1) * float_sum_words) + p.regularisation * real(rows[i]);
    stepped[i] = to_f32(bias + p.rate * slope / (absolute(curvature) + p.damping));
  }
};

}  // namespace boost
}  // namespace tanglewood
