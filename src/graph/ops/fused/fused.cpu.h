// The CPU loops of fused.kernel.h.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "graph/ops/fused/fused.kernel.h"
#include "graph/ops/fused/interpreter.cpu.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::graph {

template <class A>
void store_row(Storage storage, u8* out, u64 start, const A* __restrict values, u64 count) {
  with_storage<A>(storage, [&]<class T>(T) {
    T* __restrict to = reinterpret_cast<T*>(out) + start;
    for (u64 k = 0; k < count; ++k) to[k] = encode<T>(values[k]);
  });
}

/// In interleaved parts, so that it is vectorised.
template <class A>
A sum_of(const A* values, u64 count) {
  constexpr u64 size = 8;
  std::array<A, size> parts{};
  u64 done = 0;
  for (; done + size <= count; done += size) {
#pragma GCC unroll 1
    for (u64 k = 0; k < size; ++k) parts[k] += values[done + k];
  }
  A total = ((parts[0] + parts[4]) + (parts[2] + parts[6])) +
            ((parts[1] + parts[5]) + (parts[3] + parts[7]));
  for (; done < count; ++done) total += values[done];
  return total;
}

template <class A>
static void run_on_cpu(CpuLaunch<FusedSddmm<A>> launch, const Task* tasks, const u32* neighbors,
                       const u32* edges, TW_OPERAND_BUFFERS, u8* out) {
  const auto& p = launch.params;
  const OperandBuffers operands = TW_OPERANDS;
  const u32 heads = std::max(p.summed_heads, 1U);
  const u32 width = heads * p.grid.head_width;
  const u64 stored = p.summed_heads != 0 ? heads : width;
  parallel_for_tasks(
      launch.thread_pool, tasks, p.grid.tasks, width, [&](std::span<const Task> run) {
        Interpreter<A> interpreter(p.program, operands, width);
        std::vector<A> sums(heads);
        const auto write = [&](u32 edge, u64 offset) {
          const A* values = interpreter.output(0) + offset;
          for (u64 head = 0; p.summed_heads != 0 && head < heads; ++head) {
            sums[head] = sum_of(values + head * p.grid.head_width, p.grid.head_width);
          }
          store_row(Storage(p.storage), out, edge * stored,
                    p.summed_heads != 0 ? sums.data() : values, stored);
        };
        with_simd([&](auto /*simd*/) {
          for_each_task(run, std::array{neighbors, edges},
                        [&](Task task, const u32* sources, const u32* ids) {
                          interpreter.for_each_edge(task, sources, ids, write);
                        });
        });
      });
}

/// The running reduction of one row's outputs.
template <class A>
struct RowReduction {
  void clear() {
    std::ranges::fill(totals, 0);
    std::ranges::fill(arg_edges, no_id);
  }

  void add(u64 first, const A* __restrict values, u64 count) {
    A* __restrict to = totals.data() + first;
    for (u64 k = 0; k < count; ++k) to[k] += values[k];
  }

  template <Reducer Kind>
  void keep_better(const A* __restrict values, u32 edge) {
    A* __restrict best = totals.data();
    u32* __restrict chosen = arg_edges.data();
    for (u64 k = 0, count = totals.size(); k < count; ++k) {
      const A value = values[k];
      const A earlier = best[k];
      const u32 earlier_edge = chosen[k];
      const bool better = is_better(Kind, value, earlier) || earlier_edge == no_id;
      best[k] = better ? value : earlier;
      chosen[k] = better ? edge : earlier_edge;
    }
  }

  std::vector<A> totals;
  std::vector<u32> arg_edges;
};

template <class A>
static void run_on_cpu(CpuLaunch<FusedSpmm<A>> launch, const Task* tasks, const u32* neighbors,
                       const u32* edges, TW_OPERAND_BUFFERS, u8* out, u32* arg_edges, A* partials,
                       u32* partial_arg_edges) {
  const auto& p = launch.params;
  const OperandBuffers operands = TW_OPERANDS;
  const u64 width = p.grid.head_width;
  const u64 stored = width * p.program.outputs;
  parallel_for_tasks(
      launch.thread_pool, tasks, p.grid.tasks, width, [&](std::span<const Task> run) {
        Interpreter<A> interpreter(p.program, operands, u32(width));
        RowReduction<A> row{std::vector<A>(stored),
                            std::vector<u32>(p.reducer == Reducer::sum ? 0 : width)};
        const auto receive = [&](u32 edge, u64 offset) {
          const A* first = interpreter.output(0) + offset;
          if (p.reducer == Reducer::max) return row.template keep_better<Reducer::max>(first, edge);
          if (p.reducer == Reducer::min) return row.template keep_better<Reducer::min>(first, edge);
          for (u32 output = 0; output < p.program.outputs; ++output) {
            row.add(output * width, interpreter.output(output) + offset, width);
          }
        };
        const auto reduce = [&](Task task, const u32* sources, const u32* ids) {
          row.clear();
          interpreter.for_each_edge(task, sources, ids, receive);
          const bool whole_row = task.partial == no_id;
          const u64 start = (whole_row ? task.row : task.partial) * stored;
          if (p.reducer != Reducer::sum) {
            std::ranges::copy(row.arg_edges, (whole_row ? arg_edges : partial_arg_edges) + start);
          }
          if (!whole_row) {
            std::ranges::copy(row.totals, partials + start);
            return;
          }
          if (const A divisor = divisor_of<A>(p.divisor, task.end - task.begin); divisor != 1) {
            for (A& total : row.totals) total /= divisor;
          }
          store_row(Storage(p.storage), out, start, row.totals.data(), stored);
        };
        with_simd([&](auto /*simd*/) { for_each_task(run, std::array{neighbors, edges}, reduce); });
      });
}

}  // namespace tanglewood::graph
