// The CPU loops of spmm_generic.kernel.h.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "graph/ops/gather.cpu.h"
#include "graph/ops/message.cpu.h"
#include "graph/ops/spmm/spmm_generic.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

template <Reducer Kind, class A>
void update_best(const A* __restrict values, u32 edge, u64 width, A* __restrict best,
                 u32* __restrict arg_edges) {
  for (u64 k = 0; k < width; ++k) {
    const bool better = is_better(Kind, values[k], best[k]);
    best[k] = better ? values[k] : best[k];
    arg_edges[k] = better ? edge : arg_edges[k];
  }
}

template <class T>
static void run_on_cpu(CpuLaunch<SpmmGeneric<T>> launch, const Task* tasks, const u32* indices,
                       const u32* edges, const T* lhs, const T* rhs, const u32* mask, T* out,
                       u32* arg_edges, Wide<T>* partials, u32* partial_arg_edges) {
  using A = Wide<T>;
  const auto p = launch.params;
  const u64 width = p.message.width;
  parallel_for_tasks(
      launch.thread_pool, tasks, p.count / width, width, [&](std::span<const Task> run) {
        MessageBuilder<T> message(p.message);
        std::vector<A> totals(width);
        std::vector<u32> best(width);
        for (const Task& task : run) {
          if (task.row == no_id) continue;
          std::ranges::fill(totals, 0);
          std::ranges::fill(best, task.begin < task.end ? edges[task.begin] : no_id);
          for (u32 at = task.begin; at < task.end; ++at) {
            const u32 edge = edges[at];
            const A* values = message(lhs, indices[at], rhs, edge);
            if (p.masked != 0) {
              const u32* selected = mask + indices[at] * width;
              for (u64 k = 0; k < width; ++k) totals[k] += selected[k] == edge ? values[k] : 0;
            } else if (p.reducer == Reducer::sum || at == task.begin) {
              for (u64 k = 0; k < width; ++k) totals[k] += values[k];
            } else if (p.reducer == Reducer::max) {
              update_best<Reducer::max>(values, edge, width, totals.data(), best.data());
            } else {
              update_best<Reducer::min>(values, edge, width, totals.data(), best.data());
            }
          }
          for (u32 k = 0; k < width; ++k) {
            SpmmGeneric<T>::store(p, task, k, totals[k], best[k], out, arg_edges, partials,
                                  partial_arg_edges);
          }
        }
      });
}

}  // namespace tanglewood::graph
