// Softmax over the edges of each row, and the scores and dropout of attention.
#pragma once

#include "graph/ops/element.kernel.h"
#include "graph/ops/plan/task.kernel.h"
#include "kernel/random.kernel.h"

namespace tanglewood {
namespace graph {

/// The softmax statistics of one row and head: all that an edge needs, in one load. The log-sum-exp
/// is `max_score + log(sum_exp)`.
template <class A>
struct alignas(16) SoftmaxStats {
  A dst_score;  // the destination's term of each attention score
  A max_score;
  A sum_exp;  // of exp(score - max_score)
  A delta;    // backward pass only: Σ weight · its gradient, FlashAttention's D
};
static_assert(sizeof(SoftmaxStats<f32>) == 16, "one load");

template <class A>
TW_FN A probability(A score, SoftmaxStats<A> row) {
  return exponential(score - row.max_score) / row.sum_exp;
}

/// exp(score - max_score), which is 0 for a score of minus infinity even if that is the maximum.
template <class A>
TW_FN A shifted_exp(A score, A max_score) {
  return exponential(score - (max_score == minus_infinity<A>() ? A(0) : max_score));
}

template <class A>
TW_FN A leaky_relu(A x, A slope) {
  return x > 0 ? x : x * slope;
}

/// An entry is dropped if its draw is below `threshold`, and else multiplied by `scale`.
template <class A>
struct Dropout {
  A scale;
  u32 threshold;
};

template <class A>
TW_FN A dropout_factor(Dropout<A> dropout, u64 seed, u64 entry) {
  return u32(random_bits(seed, entry) >> 32) < dropout.threshold ? A(0) : dropout.scale;
}

/// Online softmax (Milakov and Gimelshein, 2018): a running max and a rescaled sum in one pass. An
/// item is a task and a head. Its scores are `scores[index]`, or for attention
/// `leaky_relu(scores[index] + dst_scores[row])`.
template <class A>
struct OnlineSoftmax {
  TW_KERNEL(128)
  enum : u32 { cpu_grain = 512, batch = 8 };
  struct Params {
    u64 count;
    A slope;
    u32 heads;
    u32 attention;
  };
  static TW_FN void item(u64 i, Params p, In<Task> tasks, In<u32> indices, In<A> scores,
                         In<A> dst_scores, Out<SoftmaxStats<A>> rows,
                         Out<SoftmaxStats<A>> partials) {
    const Task task = tasks[i / p.heads];
    if (task.row == no_id) return;
    const u32 head = u32(i % p.heads);
    const A dst_term = p.attention != 0 ? dst_scores[u64(task.row) * p.heads + head] : A(0);
    SoftmaxStats<A> row = {dst_term, minus_infinity<A>(), 0, 0};
    for (u32 at = task.begin; at < task.end; at += batch) {
      A loaded[batch];
      A max_score = row.max_score;
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        const A score = scores[u64(indices[min_of(at + k, task.end - 1)]) * p.heads + head];
        loaded[k] = leaky_relu(score + dst_term, p.slope);
        max_score = max_of(max_score, loaded[k]);
      }
      if (at > task.begin) row.sum_exp *= shifted_exp(row.max_score, max_score);
      row.max_score = max_score;
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        if (at + k < task.end) row.sum_exp += shifted_exp(loaded[k], max_score);
      }
    }
    if (task.partial == no_id) {
      rows[u64(task.row) * p.heads + head] = row;
    } else {
      partials[u64(task.partial) * p.heads + head] = row;
    }
  }
};

template <class A>
struct MergeSoftmaxStats {
  TW_KERNEL(128)
  enum : u32 { needs_f64 = sizeof(A) == 8, batch = 8 };
  struct Params {
    u64 count;
    u32 heads;
  };
  static TW_FN void item(u64 i, Params p, In<SplitRow> split_rows, In<SoftmaxStats<A>> partials,
                         Out<SoftmaxStats<A>> rows) {
    const SplitRow split = split_rows[i / p.heads];
    if (split.num_partials == 0) return;
    const u32 head = u32(i % p.heads);
    const In<SoftmaxStats<A>> first = partials + u64(split.first_partial) * p.heads + head;
    SoftmaxStats<A> row = {first->dst_score, minus_infinity<A>(), 0, 0};
    for (u32 done = 0; done < split.num_partials; done += batch) {
      SoftmaxStats<A> loaded[batch];
      A max_score = row.max_score;
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        loaded[k] = first[u64(min_of(done + k, split.num_partials - 1)) * p.heads];
        max_score = max_of(max_score, loaded[k].max_score);
      }
      row.sum_exp *= shifted_exp(row.max_score, max_score);
      row.max_score = max_score;
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        if (done + k < split.num_partials) {
          row.sum_exp += loaded[k].sum_exp * shifted_exp(loaded[k].max_score, max_score);
        }
      }
    }
    rows[u64(split.row) * p.heads + head] = row;
  }
};

template <class A>
struct EdgeSoftmax {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 heads;
  };
  static TW_FN void item(u64 i, Params p, In<u32> row_of_edge, In<A> scores,
                         In<SoftmaxStats<A>> rows, Out<A> out) {
    out[i] = probability(scores[i], rows[u64(row_of_edge[i / p.heads]) * p.heads + i % p.heads]);
  }
};

template <class A>
struct DropoutMask {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    Dropout<A> dropout;
  };
  static TW_FN void item(u64 i, Params p, In<u64> seed, Out<A> factors) {
    factors[i] = dropout_factor(p.dropout, seed[0], i);
  }
};

}  // namespace graph
}  // namespace tanglewood
