// Generalised SpMM: any message and any reducer, one column per thread.
#pragma once

#include "graph/ops/message.kernel.h"
#include "graph/ops/spmm/merge.kernel.h"

namespace tanglewood {
namespace graph {

/// Reduces `op(lhs[index], rhs[edge])`; max and min also record the edge that they select. If
/// `masked`, an edge counts only in the columns where `mask[index]` names it. An item is a task and
/// a column.
template <class T>
struct SpmmGeneric {
  TW_KERNEL(256)
  enum : u32 { batch = 4 };
  using A = Wide<T>;
  struct Params {
    u64 count;
    Message message;
    Reducer reducer;
    Divisor divisor;
    u32 masked;
  };

  static TW_FN void store(Params p, Task task, u32 column, A value, u32 arg_edge, Out<T> out,
                          Out<u32> arg_edges, Out<A> partials, Out<u32> partial_arg_edges) {
    const bool whole_row = task.partial == no_id;
    const u64 to = u64(whole_row ? task.row : task.partial) * p.message.width + column;
    if (p.reducer != Reducer::sum) (whole_row ? arg_edges : partial_arg_edges)[to] = arg_edge;
    if (whole_row) {
      out[to] = narrow<T>(value / divisor_of<A>(p.divisor, task.end - task.begin));
    } else {
      partials[to] = value;
    }
  }

  static TW_FN void item(u64 i, Params p, In<Task> tasks, In<u32> indices, In<u32> edges, In<T> lhs,
                         In<T> rhs, In<u32> mask, Out<T> out, Out<u32> arg_edges, Out<A> partials,
                         Out<u32> partial_arg_edges) {
    const Message m = p.message;
    const Task task = tasks[i / m.width];
    if (task.row == no_id) return;
    const u32 column = u32(i % m.width);
    const u32 left = column_in(m.lhs, column);
    const u32 right = column_in(m.rhs, column);
    A total = 0;
    u32 best = no_id;
    for (u32 done = task.begin; done < task.end; done += batch) {
      A values[batch];
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        const u32 at = min_of(done + k, task.end - 1);
        const u64 from = indices[at];
        const bool counts = p.masked == 0 || mask[from * m.width + column] == edges[at];
        values[k] = counts ? widen(lhs[from * m.lhs.width + left]) : A(0);
      }
      TW_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        if (done + k >= task.end) continue;
        A value = values[k];
        if (m.op != Binary::copy) {
          value = apply(m.op, value, widen(rhs[u64(edges[done + k]) * m.rhs.width + right]));
        }
        if (p.reducer == Reducer::sum) {
          total += value;
        } else if (best == no_id || is_better(p.reducer, value, total)) {
          total = value;
          best = done + k;
        }
      }
    }
    const u32 arg_edge = best == no_id ? u32(no_id) : edges[best];
    store(p, task, column, total, arg_edge, out, arg_edges, partials, partial_arg_edges);
  }
};

}  // namespace graph
}  // namespace tanglewood
