// The CPU loops of attention.kernel.h.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "graph/ops/attention/attention.kernel.h"
#include "graph/ops/gather.cpu.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

// With a task's rows in cache, a dot product per edge is cheaper than the kernel's two sums.
template <class T, bool Vectorised>
static void run_on_cpu(CpuLaunch<AttentionBackward<T, Vectorised>> launch, const Task* tasks,
                       const u32* neighbors, const u32* edges, const T* gathered,
                       const T* row_features, const Wide<T>* scores,
                       const SoftmaxStats<Wide<T>>* stats, const u64* seed, T* out,
                       Wide<T>* partials, Wide<T>* totals, Wide<T>* partial_totals) {
  using A = Wide<T>;
  using K = AttentionBackward<T, Vectorised>;
  const auto p = launch.params;
  const SubwarpGrid grid = p.grid;
  const u64 width = u64{grid.heads} * grid.head_width;
  parallel_for_tasks(launch.thread_pool, tasks, grid.tasks, width, [&](std::span<const Task> run) {
    std::array<A, max_task_edges> weights;
    std::array<A, max_task_edges> dots;
    std::vector<A> sums(grid.head_width);
    for_each_task(run, neighbors, [&](const Task& task, const u32* ids) {
      for (u32 head = 0; head < grid.heads; ++head) {
        const u64 start = u64{head} * grid.head_width;
        const GatheredRows<T> rows{gathered + head * grid.pitch, u64{grid.heads} * grid.pitch,
                                   grid.head_width, ids, task.end - task.begin};
        dot_gathered<T>(rows, row_features + task.row * width + start, dots.data());
        A plain = 0;
        A sloped = 0;
        A scalar = 0;
        for (u32 i = 0; i < rows.count; ++i) {
          const auto terms = K::terms_of(p, task.row, task.begin + i, rows.ids[i], head, edges,
                                         scores, stats, seed);
          weights[i] = K::plain_weight(terms.weight);
          plain += weights[i] * dots[i];
          sloped += K::sloped_weight(terms.weight, p.slope) * dots[i];
          scalar += terms.scalar;
        }
        K::store_totals(p, task, head, plain, sloped, scalar, totals, partial_totals);
        if (p.by_source == 0) continue;
        if (task.partial != no_id) {
          sum_gathered<T>(rows, weights.data(), partials + task.partial * width + start);
        } else {
          sum_gathered<T>(rows, weights.data(), sums.data());
          std::ranges::transform(sums, out + task.row * width + start,
                                 [](A sum) { return narrow<T>(sum); });
        }
      }
    });
  });
}

}  // namespace tanglewood::graph
