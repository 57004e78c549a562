// The CPU loops of sddmm_dot.kernel.h.
#pragma once

#include <array>
#include <span>

#include "graph/ops/gather.cpu.h"
#include "graph/ops/sddmm/sddmm_dot.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

template <class T, bool Vectorised, u32 LaneBits>
static void run_on_cpu(CpuLaunch<SddmmDot<T, Vectorised, LaneBits>> launch, const Task* tasks,
                       const u32* indices, const u32* edges, const T* src, const T* dst, T* out) {
  const SubwarpGrid grid = launch.params.grid;
  const u64 width = u64{grid.heads} * grid.head_width;
  parallel_for_tasks(launch.thread_pool, tasks, grid.tasks, width, [&](std::span<const Task> run) {
    std::array<Wide<T>, max_task_edges> dots;
    for_each_task(run, indices, [&](const Task& task, const u32* ids) {
      for (u64 head = 0; head < grid.heads && task.begin < task.end; ++head) {
        const u64 start = head * grid.head_width;
        dot_gathered<T>({src + start, width, grid.head_width, ids, task.end - task.begin},
                        dst + task.row * width + start, dots.data());
        for (u32 at = task.begin; at < task.end; ++at) {
          out[u64{edges[at]} * grid.heads + head] = narrow<T>(dots[at - task.begin]);
        }
      }
    });
  });
}

}  // namespace tanglewood::graph
