// The CPU loops of typed.kernel.h.
#pragma once

#include <algorithm>
#include <vector>

#include "graph/ops/gather.cpu.h"
#include "graph/ops/typed/typed.h"
#include "graph/ops/typed/typed.kernel.h"
#include "runtime/launch.h"
#include "runtime/simd.h"

namespace tanglewood::graph {

constexpr u32 cpu_tile_rows = 4;

/// The GEMM micro-kernel: sums `left(r, step) * right(step)` over the steps for 4 rows of results,
/// two vectors of columns at a time, and stores row r at `put(r)`. The last vector of a row may
/// overlap the one before.
template <class A, std::size_t Bytes, class Left, class Right, class Put>
void multiply_tile(u32 steps, u32 width, const Left& left, const Right& right, const Put& put) {
  using L = SimdVector<A, Bytes>;
  if constexpr (L::size > 1) {
    constexpr std::size_t narrower = Bytes > 16 ? Bytes / 2 : sizeof(A);
    if (width < L::size) return multiply_tile<A, narrower>(steps, width, left, right, put);
  }
  for (u32 first = 0; first < width; first += 2 * L::size) {
    const u32 low = std::min(first, width - L::size);
    const u32 high = std::min(first + L::size, width - L::size);
    typename L::Type sums[cpu_tile_rows][2] = {};
    for (u32 step = 0; step < steps; ++step) {
      const auto a = L::load(right(step) + low);
      const auto b = L::load(right(step) + high);
#pragma GCC unroll 4
      for (u32 r = 0; r < cpu_tile_rows; ++r) {
        sums[r][0] += left(r, step) * a;
        sums[r][1] += left(r, step) * b;
      }
    }
#pragma GCC unroll 4
    for (u32 r = 0; r < cpu_tile_rows; ++r) {
      L::store(put(r) + low, sums[r][0]);
      L::store(put(r) + high, sums[r][1]);
    }
  }
}

template <class A>
void prefetch_row(const A* row, u64 width) {
  for (u64 k = 0; k < std::min<u64>(width, 128); k += 64 / sizeof(A)) __builtin_prefetch(row + k);
}

template <class A>
static void run_on_cpu(CpuLaunch<TypedProduct<A>> launch, const Task* tasks, const u32* indices,
                       const u32* edges, const A* x, const A* matrices, A* out) {
  const TypedShape shape = launch.params.shape;
  const u64 x_width = u64{shape.blocks} * shape.inputs;
  const u64 out_width = u64{shape.blocks} * shape.outputs;
  const auto multiply = [=](Task task, auto simd) {
    for (u32 first = task.begin; first < task.end; first += cpu_tile_rows) {
      const A* from[cpu_tile_rows];
      A* to[cpu_tile_rows];
      for (u32 r = 0; r < cpu_tile_rows; ++r) {
        const u32 at = std::min(first + r, task.end - 1);
        const u32 ahead = std::min(at + 2 * cpu_tile_rows, task.end - 1);
        from[r] = x + indices[at] * x_width;
        to[r] = out + edges[at] * out_width;
        prefetch_row(x + indices[ahead] * x_width, x_width);
        prefetch_row(out + edges[ahead] * out_width, out_width);
      }
      for (u64 block = 0; block < shape.blocks; ++block) {
        const A* matrix = matrices + (task.row * x_width + block * shape.inputs) * shape.outputs;
        multiply_tile<A, decltype(simd)::bytes>(
            shape.inputs, shape.outputs,
            [&](u32 r, u32 k) { return from[r][block * shape.inputs + k]; },
            [&](u64 k) { return matrix + k * shape.outputs; },
            [&](u32 r) { return to[r] + block * shape.outputs; });
      }
    }
  };
  parallel_for_tasks(launch.thread_pool, tasks, launch.params.tasks, matrix_width(shape),
                     [&](auto run) {
                       for (const Task& task : run) {
                         with_simd([&](auto simd) { multiply(task, simd); });
                       }
                     });
}

template <class A>
static void run_on_cpu(CpuLaunch<TypedOuterSum<A>> launch, const Task* tasks, const u32* x_ids,
                       const u32* y_ids, const u32* edges, const A* x, const A* y, const A* scales,
                       A* matrices, A* partials) {
  constexpr u32 staged = 64;  // edges whose rows are copied to a buffer that stays in cache
  const auto p = launch.params;
  const TypedShape shape = p.shape;
  const u64 x_width = u64{shape.blocks} * shape.inputs;
  const u64 y_width = u64{shape.blocks} * shape.outputs;
  const u64 size = matrix_width(shape);
  const auto add = [=](Task task, A* xs, A* ys, A* tile, auto simd) {
    A* total = task.partial == no_id ? matrices + task.row * size : partials + task.partial * size;
    std::fill_n(total, size, 0);
    for (u32 first = task.begin; first < task.end; first += staged) {
      const u32 count = std::min(staged, task.end - first);
      for (u32 i = 0; i < count; ++i) {
        const u32 ahead = std::min(first + i + 8, task.end - 1);
        prefetch_row(x + x_ids[ahead] * x_width, x_width);
        prefetch_row(y + y_ids[ahead] * y_width, y_width);
        const A scale = p.scaled != 0 ? scales[edges[first + i]] : 1;
        const A* row = x + x_ids[first + i] * x_width;
        for (u64 k = 0; k < x_width; ++k) xs[i * x_width + k] = scale * row[k];
        std::copy_n(y + y_ids[first + i] * y_width, y_width, ys + i * y_width);
      }
      for (u64 block = 0; block < shape.blocks; ++block) {
        for (u32 input = 0; input < shape.inputs; input += cpu_tile_rows) {
          const u64 row = block * shape.inputs + input;
          multiply_tile<A, decltype(simd)::bytes>(
              count, shape.outputs, [&](u32 r, u32 i) { return xs[i * x_width + row + r]; },
              [&](u32 i) { return ys + i * y_width + block * shape.outputs; },
              [&](u64 r) { return tile + r * shape.outputs; });
          const u64 used = u64{std::min(cpu_tile_rows, shape.inputs - input)} * shape.outputs;
          for (u64 k = 0; k < used; ++k) total[row * shape.outputs + k] += tile[k];
        }
      }
    }
  };
  parallel_for_tasks(launch.thread_pool, tasks, p.tasks, size, [&](auto run) {
    std::vector<A> xs(staged * x_width + cpu_tile_rows);  // a last tile reads past its row
    std::vector<A> ys(staged * y_width);
    std::vector<A> tile(u64{cpu_tile_rows} * shape.outputs);
    for (const Task& task : run) {
      if (task.row == no_id) continue;
      with_simd([&](auto simd) { add(task, xs.data(), ys.data(), tile.data(), simd); });
    }
  });
}

}  // namespace tanglewood::graph
