// The CPU loop of fold.kernel.h, which takes an edge's whole row at a time.
#pragma once

#include <algorithm>

#include "graph/ops/fold/fold.kernel.h"
#include "runtime/interrupt.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

template <Fold How, class T>
void fold_row(const T* __restrict row, u32 edge, u32 width, T* __restrict values,
              u32* __restrict arg_edges) {
  for (u32 column = 0; column < width; ++column) {
    const auto next = fold_in<T>(How, {values[column], arg_edges[column]}, row[column], edge);
    values[column] = next.value;
    arg_edges[column] = next.arg_edge;
  }
}

template <class T>
void run_on_cpu(CpuLaunch<FoldTasks<T>> launch, const Task* tasks, const u32* edges, const T* x,
                T* out, u32* arg_edges, T* partials, u32* partial_arg_edges) {
  constexpr u64 grain = 256;
  constexpr u32 lookahead = 8;
  const FoldParams<T> p = launch.params;
  const auto fold = std::array{&fold_row<Fold::sum, T>, &fold_row<Fold::mul, T>,
                               &fold_row<Fold::max, T>, &fold_row<Fold::min, T>}[u32(p.fold)];
  launch.thread_pool.ranges(p.count / p.width, grain, [=](u64 begin, u64 end) {
    for (u64 i = begin; i < end; ++i) {
      if (i % grain == 0) poll_in_task();
      const Task task = tasks[i];
      if (task.row == no_id) continue;
      const bool whole_row = task.partial == no_id;
      const u64 to = u64(whole_row ? task.row : task.partial) * p.width;
      T* values = (whole_row ? out : partials) + to;
      u32* args = (whole_row ? arg_edges : partial_arg_edges) + to;
      std::fill_n(values, p.width, p.identity);
      std::fill_n(args, p.width, no_id);
      for (u32 at = task.begin; at < task.end; ++at) {
        __builtin_prefetch(x + u64(edges[min_of(at + lookahead, task.end - 1)]) * p.width);
        fold(x + u64(edges[at]) * p.width, edges[at], p.width, values, args);
      }
    }
  });
}

}  // namespace tanglewood::graph
