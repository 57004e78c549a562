#include "boost/data/subset.h"

#include <algorithm>

#include "boost/data/subset.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {

/// The kernel's own indexing would cost a division for each byte. A task takes a block of rows
/// through all columns, so that their numbers stay in cache.
static void run_on_cpu(CpuLaunch<GatherCodes> launch, const u8* whole, const u32* rows, u8* codes) {
  constexpr u64 block = 4096;
  const GatherCodes::Params p = launch.params;
  const u64 columns = p.count / p.rows;
  launch.thread_pool.ranges(divide_up<u64>(p.rows, block) * columns, 16, [=](u64 task, u64 end) {
    for (; task < end; ++task) {
      const u64 first = task / columns * block;
      const u64 count = std::min(block, p.rows - first);
      const u32* own = rows + first;
      const u8* from = whole + task % columns * p.whole_rows;
      u8* to = codes + task % columns * p.rows + first;
#pragma GCC unroll 8
      for (u64 i = 0; i < count; ++i) to[i] = from[own[i]];
    }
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
