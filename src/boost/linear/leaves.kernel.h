// The outputs of linear leaves, for rows whose leaves are known.
#pragma once

#include "boost/predict/traverse.kernel.h"

namespace tanglewood {
namespace boost {

struct LinearLeaf {
  Real intercept;
  Real value;  // for a row that has NaN in one of the terms
  u32 first_term;
  u32 terms;
};

/// A thread adds a row's outputs to its scores, tree by tree. `leaves` is [row][tree] and `scores`
/// is [row][output]. Tree t's records begin at `starts[t]`.
struct AddLinearLeaves {
  TW_KERNEL(128)
  enum : u32 { cpu_grain = 256 };
  struct Params {
    u64 count;
    MatrixShape shape;
    Real stop_margin;
    u32 stop_every;  // rounds; 0 never stops
    u32 rounds;
    u32 outputs;
    u32 unused;
  };

  static TW_FN void item(u64 row, Params p, In<u32> values, In<i64> offsets, In<u32> indices,
                         In<u32> leaves, In<u32> starts, In<LinearLeaf> records, In<u32> features,
                         In<Real> coefficients, Out<Real> scores) {
    const u64 first_score = row * p.outputs;
    for (u32 round = 0, tree = 0; round < p.rounds; ++round) {
      for (u32 output = 0; output < p.outputs; ++output, ++tree) {
        const LinearLeaf leaf = records[starts[tree] + leaves[first_score * p.rounds + tree]];
        Real sum = leaf.intercept;
        for (u32 term = leaf.first_term; term < leaf.first_term + leaf.terms; ++term) {
          const Real x = feature_value(p.shape, values, offsets, indices, u32(row), features[term]);
          if (is_nan(x)) {
            sum = leaf.value;
            break;
          }
          sum = sum + coefficients[term] * x;
        }
        scores[first_score + output] = scores[first_score + output] + sum;
      }
      if (p.stop_every != 0 && (round + 1) % p.stop_every == 0 &&
          margin_of(scores + first_score, p.outputs) > p.stop_margin) {
        return;
      }
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
