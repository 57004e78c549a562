// Fused graph attention (GAT). As in FlashAttention, no per-edge weights are stored: kernels
// recompute them from the softmax statistics. The forward pass is `spmm_sum`, given an `Attention`.
#pragma once

#include "graph/ops/features.h"
#include "graph/ops/softmax/softmax.kernel.h"

namespace tanglewood::graph {

/// What kernels need to compute the weight of each edge and head.
struct Attention {
  Features src_scores{};  // a column for each head, in the wide type of the features
  Features stats{};       // from `softmax_stats`
  double slope = 1;
  double dropout = 0;
  /// One word, unless there is no dropout. It is on the device so that each replay of a CUDA graph
  /// can draw a new mask.
  Span<const u64> seed{};
};

/// Throws unless this attention fits the relation, and features of this type.
void expect_attention(const Attention& attention, const Relation& relation, Scalar type);

struct AttentionGradients {
  Features x;
  Features src_scores;
  Features dst_scores;
};

/// `gradient` is that of the attention-weighted sum of `x`.
void attention_backward(Queue& queue, const Relation& relation, const Attention& attention,
                        const Features& x, const Features& gradient, const AttentionGradients& out);

/// Writes the dropout mask that the fused kernels apply: 0 or 1 / (1 - dropout) for each edge and
/// head.
void draw_dropout(Queue& queue, double dropout, Span<const u64> seed, const Features& factors);

template <class A>
Dropout<A> dropout_of(double rate) {
  if (rate >= 1) return {0, no_id};
  return {A(1 / (1 - rate)), u32(rate * 4294967296.0)};
}

}  // namespace tanglewood::graph
