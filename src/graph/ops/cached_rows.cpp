#include "graph/ops/cached_rows.h"

#include <cstdint>

#include "graph/ops/cached_rows.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::graph {

void gather_cached_rows(Queue& queue, const CachedRows& rows, Span<const u32> ids, Span<u32> out) {
  if (out.empty()) return;
  const u64 words = out.size() / ids.size();
  if (rows.table.size() != words * rows.slots.size() || rows.uses.size() != rows.slots.size()) {
    fail<GraphError>("the table must have ", words, " words, a slot and a count for each row");
  }
  const auto run = [&]<class K>(K) {
    using Unit = typename K::Unit;
    const auto width = checked_count(i64(words * 4 / sizeof(Unit)), "values in a row");
    const Buffer table = rows.table.buffer();
    const auto address = reinterpret_cast<std::uintptr_t>(table.handle) + table.offset;
    const auto lead = u32(address / sizeof(Unit) % K::line);
    const u32 slack = width % K::line == 0 ? lead : K::line - 1;
    const u32 threads = divide_up<u32>(width + slack, K::line) * K::line;
    launch<K>(queue, {ids.size() * threads, width, threads, lead, 0}, ids, rows.table.as<Unit>(),
              rows.slots, rows.cache.as<Unit>(), rows.uses.as<Atomic>(), out.as<Unit>());
  };
  words % 4 == 0 ? run(GatherCachedRows<4>{}) : run(GatherCachedRows<1>{});
}

}  // namespace tanglewood::graph
