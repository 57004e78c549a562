#include "graph/structure/ids.cpu.h"

#include <algorithm>
#include <utility>

namespace tanglewood::graph {

void run_on_cpu(CpuLaunch<ImportIds> launch, const u32* words, u32* ids, Atomic* stats) {
  launch.thread_pool.ranges(launch.params.count, 1 << 15,
                            [=, p = launch.params](u64 begin, u64 end) {
                              u32 max_id = 0;
                              u32 min_id = no_id;
                              bool unsorted = false;
                              u32 previous = begin == 0 ? 0 : ImportIds::id_at(begin - 1, p, words);
                              for (u64 i = begin; i < end; ++i) {
                                const u32 id = ids[i] = ImportIds::id_at(i, p, words);
                                max_id = std::max(max_id, id);
                                min_id = std::min(min_id, id);
                                unsorted |= std::exchange(previous, id) > id;
                              }
                              atomic_max(stats + ImportIds::max_id, max_id);
                              atomic_max(stats + ImportIds::inverted_min, ~min_id);
                              atomic_max(stats + ImportIds::unsorted, u32(unsorted));
                            });
}

void run_on_cpu(CpuLaunch<SearchSorted> launch, const u32* keys, u32* out) {
  launch.thread_pool.ranges(launch.params.count, 1 << 13,
                            [=, p = launch.params](u64 begin, u64 end) {
                              u32 below = lower_bound(keys, 0, p.keys, p.first + u32(begin));
                              for (u64 i = begin; i < end; ++i) {
                                while (below < p.keys && keys[below] < p.first + i) ++below;
                                out[i] = below;
                              }
                            });
}

}  // namespace tanglewood::graph
