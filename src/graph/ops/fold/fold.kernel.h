// The reductions of edges' rows that SpMM lacks: those of integers, products, and extremes that
// pass over NaN. A thread owns one column of one task, and then one column of one split row.
#pragma once

#include "graph/ops/plan/task.kernel.h"

namespace tanglewood {
namespace graph {

enum class Fold : u32 { sum, mul, max, min };

template <class T>
struct FoldParams {
  u64 count;
  T identity;
  u32 width;
  Fold fold;
};

template <class T>
struct Folded {
  T value;
  u32 arg_edge;  // of a max or min; `no_id` until some value beats the identity
};

template <class T>
TW_FN T sum_or_product(Fold fold, T a, T b) {
  return fold == Fold::sum ? a + b : a * b;
}

/// Integers wrap round.
TW_FN i64 sum_or_product(Fold fold, i64 a, i64 b) {
  return i64(sum_or_product<u64>(fold, u64(a), u64(b)));
}

template <class T>
TW_FN Folded<T> fold_in(Fold fold, Folded<T> so_far, T value, u32 edge) {
  if (fold == Fold::sum || fold == Fold::mul) {
    so_far.value = sum_or_product(fold, so_far.value, value);
    return so_far;
  }
  const bool wins = fold == Fold::max ? value > so_far.value : value < so_far.value;
  so_far.value = wins ? value : so_far.value;
  so_far.arg_edge = wins ? edge : so_far.arg_edge;
  return so_far;
}

template <class T>
struct FoldTasks {
  TW_KERNEL(256)
  using Params = FoldParams<T>;
  static TW_FN void item(u64 i, Params p, In<Task> tasks, In<u32> edges, In<T> x, Out<T> out,
                         Out<u32> arg_edges, Out<T> partials, Out<u32> partial_arg_edges) {
    const Task task = tasks[i / p.width];
    if (task.row == no_id) return;
    const u32 column = u32(i % p.width);
    Folded<T> total = {p.identity, no_id};
    for (u32 at = task.begin; at < task.end; ++at) {
      total = fold_in<T>(p.fold, total, x[u64(edges[at]) * p.width + column], edges[at]);
    }
    const bool whole_row = task.partial == no_id;
    const u64 to = u64(whole_row ? task.row : task.partial) * p.width + column;
    (whole_row ? out : partials)[to] = total.value;
    (whole_row ? arg_edges : partial_arg_edges)[to] = total.arg_edge;
  }
};

template <class T>
struct FoldPartials {
  TW_KERNEL(256)
  using Params = FoldParams<T>;
  static TW_FN void item(u64 i, Params p, In<SplitRow> split_rows, In<T> partials,
                         In<u32> partial_arg_edges, Out<T> out, Out<u32> arg_edges) {
    const SplitRow split = split_rows[i / p.width];
    if (split.num_partials == 0) return;
    const u32 column = u32(i % p.width);
    Folded<T> total = {p.identity, no_id};
    for (u32 partial = 0; partial < split.num_partials; ++partial) {
      const u64 from = u64(split.first_partial + partial) * p.width + column;
      total = fold_in<T>(p.fold, total, partials[from], partial_arg_edges[from]);
    }
    out[u64(split.row) * p.width + column] = total.value;
    arg_edges[u64(split.row) * p.width + column] = total.arg_edge;
  }
};

}  // namespace graph
}  // namespace tanglewood
