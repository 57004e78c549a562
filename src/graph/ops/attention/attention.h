// Attention that stores nothing for an edge. Its forward pass is `spmm_sum`, given an `Attention`.
#pragma once

#include "graph/ops/features.h"
#include "graph/ops/softmax/softmax.kernel.h"

namespace tanglewood::graph {

/// The weight of each edge and head, in the form from which kernels work it out.
struct Attention {
  Features src_scores{};   // a column for each head, in the wide type of the features
  Features normalisers{};  // from `find_normalisers`
  double slope = 1;
  double dropout = 0;
  /// One word, unless there is no dropout. It is on the device so that a replay draws anew.
  Span<const u64> seed{};
};

/// Throws unless this attention fits the relation, and features of this type.
void expect_attention(const Attention& attention, const Relation& relation, Scalar type);

struct AttentionGradients {
  Features x;
  Features src_scores;
  Features dst_scores;
};

/// Given the gradient of the attention-weighted sum of `x`.
void attention_backward(Queue& queue, const Relation& relation, const Attention& attention,
                        const Features& x, const Features& gradient, const AttentionGradients& out);

/// What dropout multiplies each edge's weights by: the very factors that the kernels draw.
void draw_dropout(Queue& queue, double dropout, Span<const u64> seed, const Features& factors);

template <class A>
Dropout<A> dropout_of(double chance) {
  if (chance >= 1) return {0, no_id};
  return {A(1 / (1 - chance)), u32(chance * 4294967296.0)};
}

}  // namespace tanglewood::graph
