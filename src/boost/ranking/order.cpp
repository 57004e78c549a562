#include "boost/ranking/order.h"

#include <algorithm>

#include "boost/ranking/order.kernel.h"
#include "kernel/sort.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

static void run_on_cpu(CpuLaunch<RankByCounting> launch, const Real* scores, const u32* offsets,
                       const u32* /*queries*/, u32* order) {
  launch.thread_pool.ranges(launch.params.queries, 16, [&](u64 begin, u64 end) {
    std::vector<std::pair<u64, u32>> rows;
    for (u64 query = begin; query < end; ++query) {
      rows.clear();
      for (u32 row = offsets[query]; row < offsets[query + 1]; ++row) {
        rows.emplace_back(~key_of(scores[row]), row);
      }
      std::sort(rows.begin(), rows.end());
      for (u64 i = 0; i < rows.size(); ++i) order[offsets[query] + i] = rows[i].second;
    }
  });
}

Array<u32> descending_order(Queue& queue, Span<const Real> scores) {
  const auto keys = queue.allocate<u32>(scores.size());
  Array<u32> order;
  for (const u64 high : {0, 1}) {
    launch<HalfKeys>(queue, {scores.size(), high}, scores, order, keys);
    order = sort_pairs(queue, keys, order).values;
  }
  return order;
}

Queries::Queries(Queue& queue, const Targets& targets) {
  const std::vector<u32>& bounds = targets.query_offsets;
  std::vector<u32> queries(targets.rows());
  for (; count + 1 < bounds.size(); ++count) {
    std::fill(queries.begin() + bounds[count], queries.begin() + bounds[count + 1], count);
    longest = std::max(longest, bounds[count + 1] - bounds[count]);
  }
  offsets = queue.upload(bounds);
  of_rows = queue.upload(queries);
}

Array<u32> Queries::order(Queue& queue, Span<const Real> scores) const {
  // Counting is quadratic in a query's length, but takes one launch where sorting takes dozens.
  constexpr u32 longest_counted = 4096;
  auto result = queue.allocate<u32>(scores.size());
  if (longest <= longest_counted) {
    launch<RankByCounting>(queue, Cost{.operations = 16.0 * double(scores.size()) * longest},
                           {scores.size(), count}, scores, offsets, of_rows, result);
    return result;
  }
  const auto overall = descending_order(queue, scores);
  launch<QueriesInOrder>(queue, {scores.size()}, of_rows, overall, result);
  return sort_pairs(queue, result, overall, count).values;
}

}  // namespace tanglewood::boost
