#include "graph/structure/unique.h"

#include "graph/structure/unique.kernel.h"
#include "kernel/scan.h"
#include "kernel/sort.h"
#include "runtime/launch.h"

namespace tanglewood::graph {
namespace {

/// `high` and `low` are the words of the sorted keys, and `order` says where each came from.
Unique unique_runs(Queue& queue, Span<const u32> high, Span<const u32> low,
                   const Array<u32>& order) {
  const u64 count = order.size();
  if (count == 0) return {};
  const auto starts = queue.allocate<u32>(count);
  launch<MarkRuns>(queue, {count}, high, low, starts);
  const auto starts_before = exclusive_sums(queue, starts);
  const u32 num_unique = queue.download(starts_before.subspan(count, 1))[0];
  const Unique out{queue.allocate<u32>(num_unique), queue.allocate<u32>(count), order};
  launch<NumberRuns>(queue, {count}, order, starts_before, out.firsts, out.inverse);
  return out;
}

}  // namespace

Unique unique_ids(Queue& queue, Span<const u32> ids, u32 bound) {
  const auto [sorted, order] = sort_pairs(queue, ids, {}, bound);
  return unique_runs(queue, sorted, sorted, order);
}

Unique unique_edges(Queue& queue, const Relation& relation) {
  const auto [src, order] = relation.sorted_by_ends(queue);
  return unique_runs(queue, src, gather(queue, relation.ids(End::dst), order), order);
}

}  // namespace tanglewood::graph
