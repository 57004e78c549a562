// Softmax over the edges of each row, and the scores and dropout of attention.
#pragma once

#include "graph/ops/element.kernel.h"
#include "graph/ops/plan/task.kernel.h"
#include "kernel/random.kernel.h"

namespace tanglewood {
namespace graph {

/// All that an edge needs to know of its row, for one head, in one load.
template <class A>
struct alignas(16) Normaliser {
  A own_score;  // the row's share of each attention score
  A top;
  A total;          // of exp(score - top)
  A mean_gradient;  // in a backward pass: of the edges' weights, by those weights
};
static_assert(sizeof(Normaliser<f32>) == 16, "one load");

template <class A>
TW_FN A probability(A score, Normaliser<A> row) {
  return exponential(score - row.top) / row.total;
}

/// exp(score - top), which is 0 for a score of minus infinity even if no score is greater.
template <class A>
TW_FN A raised(A score, A top) {
  return exponential(score - (top == minus_infinity<A>() ? A(0) : top));
}

template <class A>
TW_FN A leaky(A x, A slope) {
  return x > 0 ? x : x * slope;
}

/// An entry is dropped if its draw is below `threshold`, and else multiplied by `gain`.
template <class A>
struct Dropout {
  A gain;
  u32 threshold;
};

template <class A>
TW_FN A dropout_factor(Dropout<A> dropout, u64 seed, u64 entry) {
  return u32(random_bits(seed, entry) >> 32) < dropout.threshold ? A(0) : dropout.gain;
}

/// An item is a task and a head. Its scores are `scores[index]`, or for attention
/// `leaky(scores[index] + own_scores[row])`.
template <class A>
struct FindNormalisers {
  TW_KERNEL(128)
  enum : u32 { cpu_grain = 512, batch = 8 };
  struct Params {
    u64 count;
    A slope;
    u32 heads;
    u32 attention;
  };
  static TW_FN void item(u64 i, Params p, In<Task> tasks, In<u32> indices, In<A> scores,
                         In<A> own_scores, Out<Normaliser<A>> rows, Out<Normaliser<A>> parts) {
    const Task task = tasks[i / p.heads];
    if (task.row == no_id) return;
    const u32 head = u32(i % p.heads);
    const A own = p.attention != 0 ? own_scores[u64(task.row) * p.heads + head] : A(0);
    Normaliser<A> row = {own, minus_infinity<A>(), 0, 0};
    for (u32 at = task.begin; at < task.end; at += batch) {
      A seen[batch];
      A top = row.top;
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        const A score = scores[u64(indices[min_of(at + k, task.end - 1)]) * p.heads + head];
        seen[k] = leaky(score + own, p.slope);
        top = max_of(top, seen[k]);
      }
      if (at > task.begin) row.total *= raised(row.top, top);
      row.top = top;
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        if (at + k < task.end) row.total += raised(seen[k], top);
      }
    }
    if (task.slot == no_id) {
      rows[u64(task.row) * p.heads + head] = row;
    } else {
      parts[u64(task.slot) * p.heads + head] = row;
    }
  }
};

template <class A>
struct MergeNormalisers {
  TW_KERNEL(128)
  enum : u32 { needs_f64 = sizeof(A) == 8, batch = 8 };
  struct Params {
    u64 count;
    u32 heads;
  };
  static TW_FN void item(u64 i, Params p, In<Cut> cuts, In<Normaliser<A>> parts,
                         Out<Normaliser<A>> rows) {
    const Cut cut = cuts[i / p.heads];
    if (cut.slots == 0) return;
    const u32 head = u32(i % p.heads);
    const In<Normaliser<A>> first = parts + u64(cut.first_slot) * p.heads + head;
    Normaliser<A> row = {first->own_score, minus_infinity<A>(), 0, 0};
    for (u32 done = 0; done < cut.slots; done += batch) {
      Normaliser<A> seen[batch];
      A top = row.top;
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        seen[k] = first[u64(min_of(done + k, cut.slots - 1)) * p.heads];
        top = max_of(top, seen[k].top);
      }
      row.total *= raised(row.top, top);
      row.top = top;
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        if (done + k < cut.slots) row.total += seen[k].total * raised(seen[k].top, top);
      }
    }
    rows[u64(cut.row) * p.heads + head] = row;
  }
};

template <class A>
struct NormaliseEdges {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 heads;
  };
  static TW_FN void item(u64 i, Params p, In<u32> row_of_edge, In<A> scores, In<Normaliser<A>> rows,
                         Out<A> out) {
    out[i] = probability(scores[i], rows[u64(row_of_edge[i / p.heads]) * p.heads + i % p.heads]);
  }
};

template <class A>
struct DrawDropout {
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
