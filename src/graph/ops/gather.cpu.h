// What the CPU loops of the ops share: scheduling tasks on threads, and SIMD loops over gathered
// rows.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <tuple>
#include <utility>

#include "graph/ops/element.kernel.h"
#include "graph/ops/plan/plan.h"
#include "runtime/thread_pool.h"

namespace tanglewood::graph {

/// Calls `body` with ranges of tasks. There are many more ranges than threads, since tasks vary in
/// length.
template <class Body>
void parallel_for_tasks(const ThreadPool& thread_pool, const Task* tasks, u64 count, u64 width,
                        const Body& body) {
  const u64 min_tasks = std::max<u64>(1, 8192 / std::max<u64>(width, 8));
  const u64 run = std::max(min_tasks, count / (u64{64} * thread_pool.size()));
  thread_pool.run(divide_up(count, run), [&](u64 i, unsigned) {
    body(std::span(tasks + i * run, std::min(run, count - i * run)));
  });
}

/// This many valid ids follow a task's own, so that the next tasks' rows can be prefetched.
constexpr u32 ids_ahead = 96;
constexpr u32 cpu_line_bytes = 64;

/// The prefetch distance: enough cache lines to cover the latency of memory, and no more.
constexpr u32 prefetch_distance(u64 row_bytes) {
  return u32(std::clamp<u64>(u64{ids_ahead} * cpu_line_bytes / row_bytes, 6, ids_ahead));
}

/// Calls `body(task, ids...)` for each task that is not idle, with its part of each of `indices`.
/// Tasks need not be adjacent there, so the ids of several are first copied to contiguous buffers.
template <std::size_t Count, class Body>
void for_each_task(std::span<const Task> run, std::array<const u32*, Count> indices,
                   const Body& body) {
  constexpr u32 capacity = 8 * max_task_edges / Count;
  std::array<std::array<u32, capacity + ids_ahead>, Count> ids;
  while (!run.empty()) {
    u32 used = 0;
    std::size_t taken = 0;
    for (; taken < run.size() && used + max_task_edges <= capacity; ++taken) {
      for (std::size_t k = 0; k < Count; ++k) {
        std::copy(indices[k] + run[taken].begin, indices[k] + run[taken].end, &ids[k][used]);
      }
      used += run[taken].end - run[taken].begin;
    }
    for (auto& buffer : ids) std::fill_n(&buffer[used], ids_ahead, 0);
    std::size_t next = 0;
    for (std::size_t i = 0; i < taken; ++i) {
      const Task task = run[i];
      const Task later = run[std::min(i + taken, run.size() - 1)];
      for (u32 at = later.begin; at < later.end; at += 16) {
        for (const u32* all : indices) __builtin_prefetch(all + at, 0, 2);
      }
      if (task.row == no_id) continue;
      std::apply([&](const auto&... buffers) { body(task, &buffers[next]...); }, ids);
      next += task.end - task.begin;
    }
    run = run.subspan(taken);
  }
}

template <class Body>
void for_each_task(std::span<const Task> run, const u32* indices, const Body& body) {
  for_each_task(run, std::array{indices}, body);
}

/// Some rows of a matrix: `width` values at `first + ids[i] * stride`, for i below `count`. The ids
/// come from `for_each_task`.
template <class T>
struct GatheredRows {
  const T* first;
  u64 stride;
  u32 width;
  const u32* ids;
  u32 count;
};

/// sums = Σ weights[i] · row i.
template <class T>
void sum_gathered(const GatheredRows<T>& rows, const Wide<T>* weights, Wide<T>* sums);

/// dots[i] = row_features · row i.
template <class T>
void dot_gathered(const GatheredRows<T>& rows, const T* row_features, Wide<T>* dots);

/// A SIMD vector of `Bytes` bytes of `Wide<T>`, loaded from values stored as T.
template <class T, std::size_t Bytes>
struct SimdVector {
  static constexpr u32 size = Bytes / sizeof(Wide<T>);
  using Type [[gnu::vector_size(Bytes)]] = Wide<T>;

  static Type load(const T* from) {
    Type vector;
    if constexpr (std::is_same_v<T, Wide<T>>) {
      std::memcpy(&vector, from, Bytes);
    } else {
      Wide<T> values[size];
      for (u32 k = 0; k < size; ++k) values[k] = widen(from[k]);
      std::memcpy(&vector, values, Bytes);
    }
    return vector;
  }

  static void store(Wide<T>* to, Type vector) { std::memcpy(to, &vector, Bytes); }
};

}  // namespace tanglewood::graph
