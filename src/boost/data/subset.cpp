#include "boost/data/subset.h"

#include "boost/data/subset.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

/// The kernel's own indexing would cost a division for each byte.
static void run_on_cpu(CpuLaunch<GatherCodes> launch, const u8* whole, const u32* rows, u8* codes) {
  const GatherCodes::Params p = launch.params;
  launch.thread_pool.run(p.count / p.rows, [=](u64 column, unsigned) {
    const u8* from = whole + column * p.whole_rows;
    std::transform(rows, rows + p.rows, codes + column * p.rows,
                   [from](u32 row) { return from[row]; });
  });
}

BinnedTable take_rows(Queue& queue, const BinnedTable& whole, std::span<const u32> rows) {
  BinnedTable part;
  part.layout = whole.layout;
  part.rows = rows.size();
  part.codes = queue.allocate<u8>(rows.size() * whole.layout->columns());
  const Array<u32> chosen = queue.upload(rows);
  launch<GatherCodes>(queue, {part.codes.size(), part.rows, whole.rows}, whole.codes, chosen,
                      part.codes);
  if (whole.entry_offsets.empty()) return part;

  const std::vector<u64> starts = queue.download(whole.entry_offsets);
  std::vector<u64> offsets{0};
  for (const u32 row : rows) offsets.push_back(offsets.back() + starts[row + 1] - starts[row]);
  part.entry_offsets = queue.upload(offsets);
  part.entries = queue.allocate<u32>(offsets.back());
  launch<GatherEntries>(queue, {rows.size()}, whole.entry_offsets, whole.entries, chosen,
                        part.entry_offsets, part.entries);
  return part;
}

}  // namespace tanglewood::boost
