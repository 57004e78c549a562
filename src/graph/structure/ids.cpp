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

/// Queues the copy, and the statistics of `ImportIds`, which must start as zeros.
Array<u32> narrowed(Queue& queue, Values ids, std::string_view what, Span<u32> stats) {
  const bool wide = ids.type == Scalar::int64;
  if (!wide && ids.type != Scalar::int32) {
    fail<GraphError>("each ", what, " must be int32 or int64, not ", name_of(ids.type));
  }
  if (ids.empty()) return {};
  const u32 count = checked_count(i64(ids.size()), "ids");
  auto narrow = queue.allocate<u32>(count);
  launch<ImportIds>(queue, divide_up<u64>(count, ImportIds::ids_per_group), {count, wide},
                    ids.span<const u32>(), narrow, stats.as<Atomic>());
  return narrow;
}

template <std::size_t Count>
std::array<ImportedIds, Count> import_together(Queue& queue,
                                               const std::array<GivenIds, Count>& given) {
  constexpr u32 stride = 4;  // so that each one's statistics start on 16 bytes
  static_assert(ImportIds::num_stats <= stride);
  const bool empty = std::ranges::all_of(given, [](const auto& each) { return each.ids.empty(); });
  const auto stats = empty ? Array<u32>() : zeros<u32>(queue, Count * stride);
  std::array<ImportedIds, Count> found;
  for (std::size_t i = 0; i < Count; ++i) {
    const auto own = empty ? Span<u32>() : stats.subspan(i * stride, stride);
    found[i].ids = narrowed(queue, given[i].ids, given[i].what, own);
  }
  if (empty) return found;
  const auto host_stats = queue.download(stats);
  for (std::size_t i = 0; i < Count; ++i) {
    const Values ids = given[i].ids;
    if (ids.empty()) continue;
    const u32* seen = &host_stats[i * stride];
    const auto bound = i64(std::min<u64>(given[i].bound, max_count));
    if (seen[ImportIds::max_id] >= bound) {
      if (ids.type == Scalar::int64) fail_with_bad_id(queue, ids.span<i64>(), bound, given[i].what);
      fail_with_bad_id(queue, ids.span<i32>(), bound, given[i].what);
    }
    found[i].min_id = ~seen[ImportIds::inverted_min];
    found[i].bound = seen[ImportIds::max_id] + 1;
    found[i].sorted = seen[ImportIds::unsorted] == 0;
  }
  return found;
}

}  // namespace

ImportedIds import_ids(Queue& queue, Values ids, u64 bound, std::string_view what) {
  return import_together<1>(queue, {{{ids, bound, what}}})[0];
}

std::array<ImportedIds, 2> import_ids(Queue& queue, const GivenIds& src, const GivenIds& dst) {
  return import_together<2>(queue, {src, dst});
}

Array<u32> import_valid_ids(Queue& queue, Values ids) {
  if (ids.empty()) return {};
  return narrowed(queue, ids, "id", zeros<u32>(queue, ImportIds::num_stats));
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
