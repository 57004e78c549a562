// The CPU loops of spmm_sum.kernel.h.
#pragma once

#include <array>
#include <bit>
#include <span>
#include <vector>

#include "graph/ops/gather_sum.cpu.h"
#include "graph/ops/spmm/merge.cpu.h"
#include "graph/ops/spmm/spmm_sum.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

template <class T, class A = Wide<T>>
static void run_on_cpu(CpuLaunch<SpmmSum<T, true>> launch, const Task* tasks, const u32* indices,
                       const u32* edges, const u32* gathered_offsets, const T* x, const T* weights,
                       const Wide<T>* scores, const SoftmaxStats<Wide<T>>* stats, const u64* seed,
                       const T* bias, T* out, Wide<T>* partials) {
  const auto p = launch.params;
  const SubwarpGrid grid = p.grid;
  const u64 width = u64{grid.heads} * grid.head_width;
  const bool weighted = p.weighting != Weighting::none || p.gathered_divisor != Divisor::one;
  const bool plain = p.epilogue.divisor == Divisor::one && p.epilogue.has_bias == 0;
  parallel_for_tasks(launch.thread_pool, tasks, grid.tasks, width, [&](std::span<const Task> run) {
    std::array<A, max_task_edges> factors;
    std::vector<A> scratch(width);
    const auto sum = [&](auto simd, const Task& task, const u32* ids) {
      const u32 length = task.end - task.begin;
      A* sums = task.partial != no_id ? partials + task.partial * width : scratch.data();
      if constexpr (std::is_same_v<T, A>) {
        if (plain && task.partial == no_id) sums = out + task.row * width;
      }
      for (u32 head = 0; head < grid.heads; ++head) {
        const GatheredRows<T> rows{x + head * grid.pitch, u64{grid.heads} * grid.pitch,
                                   grid.head_width, ids, length};
        if (!weighted) {
          sum_gathered(simd, rows, Unweighted{}, sums + head * grid.head_width);
          continue;
        }
        for (u32 at = task.begin; at < task.end; ++at) {
          factors[at - task.begin] =
              SpmmSum<T, true>::weight_of(p, task.row, at, indices[at], head, edges,
                                          gathered_offsets, weights, scores, stats, seed);
        }
        sum_gathered<T>(rows, factors.data(), sums + head * grid.head_width);
      }
      if (sums != scratch.data()) return;
      apply_epilogue<T>(scratch, p.epilogue, length, bias, out + task.row * width);
    };
    with_simd([&](auto simd) {
      for_each_task(run, indices, [&](const Task& task, const u32* ids) { sum(simd, task, ids); });
    });
  });
}

/// `Vectorised` means nothing to the CPU loop, so one copy of it serves both variants.
template <class T, class... Items>
static void run_on_cpu(CpuLaunch<SpmmSum<T, false>> launch, Items*... buffers) {
  using K = SpmmSum<T, true>;
  const auto params = std::bit_cast<typename K::Params>(launch.params);
  run_on_cpu(CpuLaunch<K>{params, launch.groups, launch.thread_pool}, buffers...);
}

}  // namespace tanglewood::graph
