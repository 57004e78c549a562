#include "graph/structure/ids.h"

#include <algorithm>

#include "graph/structure/ids.cpu.h"
#include "kernel/fill.h"
#include "kernel/scan.h"

namespace tanglewood::graph {
namespace {

template <class T>
[[noreturn]] void fail_with_bad_id(Queue& queue, Span<T> ids, i64 bound, std::string_view what) {
  const auto values = queue.download(ids);
  const T bad = *std::ranges::find_if(values, [&](T id) { return id < 0 || id >= bound; });
  fail<GraphError>("invalid ", what, " ", bad, ": it must be at least 0 and less than ", bound);
}

}  // namespace

ImportedIds import_ids(Queue& queue, Values ids, u64 bound, std::string_view what) {
  const bool wide = ids.type == Scalar::int64;
  if (!wide && ids.type != Scalar::int32) {
    fail<GraphError>("each ", what, " must be int32 or int64, not ", name_of(ids.type));
  }
  if (ids.empty()) return {};
  const u32 count = checked_count(i64(ids.size()), "ids");
  auto narrow = queue.allocate<u32>(count);
  const auto stats = zeros<u32>(queue, ImportIds::num_stats);
  launch<ImportIds>(queue, divide_up<u64>(count, ImportIds::ids_per_group), {count, wide},
                    ids.span<const u32>(), narrow, stats.as<Atomic>());
  const auto host_stats = queue.download(stats);
  bound = std::min<u64>(bound, max_count);
  if (host_stats[ImportIds::max_id] >= bound) {
    if (wide) fail_with_bad_id(queue, ids.span<i64>(), i64(bound), what);
    fail_with_bad_id(queue, ids.span<i32>(), i64(bound), what);
  }
  return {std::move(narrow), ~host_stats[ImportIds::inverted_min],
          host_stats[ImportIds::max_id] + 1, host_stats[ImportIds::unsorted] == 0};
}

void export_ids(Queue& queue, Span<const u32> ids, Values to) {
  if (to.type == Scalar::int32) return copy(queue, ids, to.span<u32>());
  if (to.type != Scalar::int64) fail<GraphError>("ids are int32 or int64, not ", name_of(to.type));
  launch<WidenIds>(queue, {ids.size()}, ids.as<i32>(), to.span<i64>());
}

u32 checked_count(i64 count, std::string_view what) {
  if (count < 0 || count > max_count) {
    fail<GraphError>("the number of ", what, " must lie between 0 and 2^31 - 1, not ", count);
  }
  return u32(count);
}

Array<u32> gather(Queue& queue, Span<const u32> table, Span<const u32> indices) {
  auto out = queue.allocate<u32>(indices.size());
  gather(queue, table, indices, out);
  return out;
}

void gather(Queue& queue, Span<const u32> table, Span<const u32> indices, Span<u32> out) {
  launch<GatherIds>(queue, {out.size()}, table, indices, out);
}

Array<u32> iota(Queue& queue, std::size_t count) {
  auto out = queue.allocate<u32>(count);
  launch<Iota>(queue, {count}, out);
  return out;
}

Array<u32> coo_to_csr(Queue& queue, Span<const u32> sorted_rows, u32 rows) {
  auto offsets = queue.allocate<u32>(u64{rows} + 1);
  launch<SearchSorted>(queue, {offsets.size(), u32(sorted_rows.size()), 0}, sorted_rows, offsets);
  return offsets;
}

Array<u32> csr_to_coo(Queue& queue, Span<const u32> offsets, u32 total) {
  const auto ends = offsets.subspan(1, offsets.size() - 1);
  auto rows = queue.allocate<u32>(total);
  launch<SearchSorted>(queue, {total, u32(ends.size()), 1}, ends, rows);
  return rows;
}

Array<u32> nonzero(Queue& queue, Span<const u32> flags) {
  const u32 count = checked_count(i64(flags.size()), "items in a mask");
  if (count == 0) return {};
  const auto set_before = exclusive_sums(queue, flags);
  return csr_to_coo(queue, set_before, queue.download(set_before.subspan(count, 1))[0]);
}

Array<u32> row_lengths(Queue& queue, Span<const u32> offsets) {
  auto lengths = queue.allocate<u32>(offsets.size() - 1);
  launch<RowLengths>(queue, {lengths.size()}, offsets, lengths);
  return lengths;
}

}  // namespace tanglewood::graph
