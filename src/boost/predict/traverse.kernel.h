// Tree traversal on raw feature values, for any model and matrix. row_block.kernel.h is faster.
#pragma once

#include "boost/constants.kernel.h"
#include "boost/data/matrix.kernel.h"

namespace tanglewood {
namespace boost {

/// A split. Children count from the start of its tree, and a negative child `c` is leaf `~c`.
struct ForestNode {
  /// The bits of a threshold, or the count and (above it) the start of a set's words.
  u64 test;
  u32 feature;
  u32 flags;
  i32 left;
  i32 right;
};

enum NodeFlags : u32 { node_categorical = 1, node_nan_right = 2, node_zero_like_nan = 4 };

/// Tiny values count as zero, as do those of columns that the matrix lacks.
TW_FN Real flushed(Real x) { return either(absolute(x) <= zero_threshold(), real(0), x); }

TW_FN Real feature_value(MatrixShape m, In<u32> values, In<i64> offsets, In<u32> indices, u32 row,
                         u32 feature) {
  return feature < m.columns ? flushed(value_at(m, values, offsets, indices, row, feature))
                             : real(0);
}

/// Negative if the value names no category.
TW_FN i32 category_of(Real x) { return x > real(-1) && x < power_of_two(31) ? to_i32(x) : -1; }

TW_FN bool goes_right(ForestNode node, In<u32> words, Real x) {
  if ((node.flags & node_categorical) != 0) {
    const i32 category = category_of(x);
    if (category < 0 || u32(category) / 32 >= u32(node.test)) return true;
    return (words[(node.test >> 32) + u32(category) / 32] >> (u32(category) % 32) & 1) == 0;
  }
  if (is_nan(x) || ((node.flags & node_zero_like_nan) != 0 && x == real(0))) {
    return (node.flags & node_nan_right) != 0;
  }
  return x > real_from_bits(node.test);
}

/// How far a row's best class leads the next.
TW_FN Real margin_of(Out<Real> scores, u32 outputs) {
  if (outputs == 1) return real(2) * absolute(scores[0]);
  Real best = -real_infinity();
  Real second = best;
  for (u32 output = 0; output < outputs; ++output) {
    second = max_of<Real>(second, min_of<Real>(best, scores[output]));
    best = max_of<Real>(best, scores[output]);
  }
  return best - second;
}

/// A thread takes a row through all trees. Tree t's nodes begin at `starts[t]`, and its leaves at
/// `starts[t] + t`. It writes either `scores`, as [row][output], or `leaves`, as [row][tree].
struct TraverseTrees {
  TW_KERNEL(128)
  struct Params {
    u64 count;
    MatrixShape shape;
    Real stop_margin;
    u32 stop_every;  // rounds; 0 never stops
    u32 rounds;
    u32 outputs;
    u32 wants_leaves;
  };

  static TW_FN void item(u64 row, Params p, In<u32> values, In<i64> offsets, In<u32> indices,
                         In<u32> starts, In<ForestNode> nodes, In<u32> words, In<Real> leaf_values,
                         Out<Real> scores, Out<i32> leaves) {
    const u64 first_score = row * p.outputs;
    for (u32 output = 0; output < p.outputs && p.wants_leaves == 0; ++output) {
      scores[first_score + output] = real(0);
    }
    for (u32 round = 0, tree = 0; round < p.rounds; ++round) {
      for (u32 output = 0; output < p.outputs; ++output, ++tree) {
        const u32 start = starts[tree];
        i32 at = 0;
        while (at >= 0) {
          const ForestNode node = nodes[start + u32(at)];
          const Real x = feature_value(p.shape, values, offsets, indices, u32(row), node.feature);
          at = goes_right(node, words, x) ? node.right : node.left;
        }
        if (p.wants_leaves != 0) {
          leaves[first_score * p.rounds + tree] = ~at;
        } else {
          const Real value = leaf_values[start + tree + u32(~at)];
          scores[first_score + output] = scores[first_score + output] + value;
        }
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
