// Gustavson's algorithm: a thread sums one row of the product at a time, in a dense accumulator.
#pragma once

#include <algorithm>
#include <vector>

#include "graph/ops/product/product.h"
#include "graph/structure/on_host.h"
#include "runtime/interrupt.h"

namespace tanglewood::graph {

template <class T>
SparseProduct multiply_on_cpu(Queue& queue, const SparseFactor& lhs, const SparseFactor& rhs) {
  const u32 rows = lhs.relation.num_nodes(End::src);
  const u32 width = rhs.relation.num_nodes(End::dst);
  const bool has_values = !lhs.values.empty();
  struct Csr {
    Csr(const Adjacency& from, Values own)
        : offsets(on_host(from.offsets)),
          indices(on_host(from.neighbors)),
          edges(on_host(from.edges)),
          values(on_host(own.span<T>())) {}
    std::span<const u32> offsets, indices, edges;
    std::span<const T> values;
  };
  const Csr a(lhs.relation.adjacency(queue, End::src), lhs.values);
  const Csr b(rhs.relation.adjacency(queue, End::src), rhs.values);

  struct Accumulator {
    std::vector<u32> marks;  // the last visit to each column
    std::vector<T> sums;
  };
  const ThreadPool& pool = queue.thread_pool();
  std::vector<Accumulator> accumulators(pool.size());
  constexpr u32 rows_per_task = 256;
  // Calls `body(row, accumulator, terms)`, where `terms(use)` calls `use(column, is_first, i, j)`.
  const auto each_row = [&](u32 first_mark, const auto& body) {
    pool.run(divide_up(rows, rows_per_task), [&](std::size_t task, unsigned thread) {
      Accumulator& own = accumulators[thread];
      own.marks.resize(width, no_id);
      own.sums.resize(has_values ? width : 0);
      const auto first = u32(task * rows_per_task);
      for (u32 row = first; row < std::min(rows, first + rows_per_task); ++row) {
        poll_in_task();
        body(row, own, [&](const auto& use) {
          for (u32 i = a.offsets[row]; i < a.offsets[row + 1]; ++i) {
            const u32 stop = b.offsets[a.indices[i] + 1];
            for (u32 j = b.offsets[a.indices[i]]; j < stop; ++j) {
              const u32 column = b.indices[j];
              const u32 mark = first_mark + row;
              use(column, std::exchange(own.marks[column], mark) != mark, i, j);
            }
          }
        });
      }
    });
  };

  const auto starts = queue.allocate<u32>(u64{rows} + 1);
  const std::span<u32> offsets = on_host(starts);
  each_row(0, [&](u32 row, Accumulator& /*own*/, const auto& terms) {
    u32 count = 0;
    terms([&](u32 /*column*/, bool is_first, u32 /*i*/, u32 /*j*/) { count += is_first; });
    offsets[row] = count;
  });
  i64 total = 0;
  for (u32& offset : offsets.first(rows)) total += std::exchange(offset, u32(total));
  offsets[rows] = checked_count(total, "entries in the product");

  const auto columns = queue.allocate<u32>(total);
  const auto values = queue.allocate<T>(has_values ? total : 0);
  each_row(rows, [&](u32 row, Accumulator& own, const auto& terms) {
    const auto found = on_host(columns).subspan(offsets[row], offsets[row + 1] - offsets[row]);
    auto next = found.begin();
    terms([&](u32 column, bool is_first, u32 i, u32 j) {
      if (is_first) *next++ = column;
      if (has_values) own.sums[column] += a.values[a.edges[i]] * b.values[b.edges[j]];
    });
    std::ranges::sort(found);
    if (!has_values) return;
    std::ranges::transform(found, on_host(values).begin() + offsets[row],
                           [&](u32 column) { return std::exchange(own.sums[column], T(0)); });
  });
  return {{rows, width, csr_to_coo(queue, starts, u32(total)), columns, {.sorted_by_src = true}},
          {values.owner(), values.template as<std::byte>()}};
}

}  // namespace tanglewood::graph
