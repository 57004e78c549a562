// The CPU loops of spmm_generic.kernel.h.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "graph/ops/gather.cpu.h"
#include "graph/ops/message.cpu.h"
#include "graph/ops/spmm/merge.cpu.h"
#include "graph/ops/spmm/spmm_generic.kernel.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::graph {

/// The running reduction of one block of columns.
template <class A, u32 Size>
struct BlockReduction {
  using Values = std::array<A, Size>;

  void add_selected(const Values& values, const u32* selected, u32 edge) {
#pragma GCC unroll 1
    for (u32 k = 0; k < Size; ++k) {
      const A value = values[k];
      totals[k] += selected[k] == edge ? value : 0;
    }
  }

  void keep_better(Reducer reducer, const Values& values, u32 edge) {
#pragma GCC unroll 1
    for (u32 k = 0; k < Size; ++k) {
      const A value = values[k];
      const A best = totals[k];
      const u32 best_edge = arg_edges[k];
      const bool better = is_better(reducer, value, best);
      totals[k] = better ? value : best;
      arg_edges[k] = better ? edge : best_edge;
    }
  }

  Values totals;
  std::array<u32, Size> arg_edges;
};

template <class T>
static void run_on_cpu(CpuLaunch<SpmmGeneric<T>> launch, const Task* tasks, const u32* indices,
                       const u32* edges, const T* lhs, const T* rhs, const u32* mask, T* out,
                       u32* arg_edges, Wide<T>* partials, u32* partial_arg_edges) {
  const auto p = launch.params;
  const u64 width = p.message.width;
  const u32 distance = std::max(16U, prefetch_distance(2 * width * sizeof(T)));
  const auto reduce = [=]<u32 Size, std::size_t Bytes>(
                          Simd<Bytes>, const MessageBlock<T, Size>& block, const Task task,
                          const u32* rows, const u32* ids) {
    const u32 length = task.end - task.begin;
    BlockReduction<Wide<T>, Size> running{};
    running.arg_edges.fill(length > 0 ? ids[0] : no_id);
    const auto message = [&](u32 i) {
      block.prefetch(rows[i + distance], ids[i + distance]);
      BlockValues<T, Size, Bytes> values;
      block.compute(rows[i], ids[i], values);
      return values;
    };
    if (p.masked != 0) {
      for (u32 i = 0; i < length; ++i) {
        __builtin_prefetch(mask + rows[i + distance] * width + block.first + Size - 1);
        running.add_selected(message(i).columns(), mask + rows[i] * width + block.first, ids[i]);
      }
    } else if (p.reducer == Reducer::sum) {
      BlockValues<T, Size, Bytes> sums{};
      for (u32 i = 0; i < length; ++i) sums.combine(Binary::add, message(i));
      running.totals = sums.columns();
    } else {
      for (u32 i = 0; i < length; ++i) {
        const auto values = message(i).columns();
        if (i == 0) {
          running.totals = values;
        } else if (p.reducer == Reducer::max) {
          running.keep_better(Reducer::max, values, ids[i]);
        } else {
          running.keep_better(Reducer::min, values, ids[i]);
        }
      }
    }
    const bool whole_row = task.partial == no_id;
    const u64 to = (whole_row ? task.row : task.partial) * width + block.first;
    if (p.reducer != Reducer::sum) {
      std::ranges::copy(running.arg_edges, (whole_row ? arg_edges : partial_arg_edges) + to);
    }
    if (whole_row) {
      apply_epilogue<T>(running.totals, {p.divisor, 0}, length, nullptr, out + to);
    } else {
      std::ranges::copy(running.totals, partials + to);
    }
  };
  with_blocks(p.message, lhs, rhs, [&](const auto& blocks) {
    const auto each_task = [&](auto simd, std::span<const Task> run) {
      for_each_task(run, std::array{indices, edges},
                    [&](Task task, const u32* rows, const u32* ids) {
                      for (const auto& block : blocks) reduce(simd, block, task, rows, ids);
                    });
    };
    parallel_for_tasks(
        launch.thread_pool, tasks, p.count / width, width,
        [&](std::span<const Task> run) { with_simd([&](auto simd) { each_task(simd, run); }); });
  });
}

}  // namespace tanglewood::graph
