#include "boost/learner/partition/partition.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "boost/learner/partition/partition.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

// Longer than a GPU's blocks, so that a child's rows ascend in long runs, which the CPU prefetches.
constexpr u32 blocks_in_run = 4;
constexpr u32 run_rows = blocks_in_run * block_rows;

template <class Test>
void partition_run(const Job& job, u32 skipped, Test is_left, u32* row_index, Atomic* counts) {
  const u32 count = std::min(job.rows - skipped, run_rows);
  const u32* rows = row_index + job.from + skipped;
  // Sides come first, so that no store's address waits for a load that may miss the cache.
  std::array<u8, run_rows> sides;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < count; ++i) sides[i] = u8(is_left(rows[i]));
  const u32 lefts = std::accumulate(sides.begin(), sides.begin() + count, u16{0},
                                    [](u16 sum, u8 side) { return u16(sum + side); });
  const u32 rights = count - lefts;
  u32* children = row_index + job.to;
  u32* left = children + atomic_add(counts, lefts);
  u32* right = children + (job.rows - atomic_add(counts + 1, rights) - rights);
  // A row is written to both children, for as long as each has a later row to overwrite it.
  const u8 last_side = sides[count - 1];
  std::size_t mixed = lefts == 0 || rights == 0 ? 0 : count;
  while (mixed > 0 && sides[mixed - 1] == last_side) --mixed;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < mixed; ++i) {
    const u32 row = rows[i];
    const std::size_t side = sides[i];
    *left = row;
    *right = row;
    left += side;
    right += side ^ 1;
  }
  std::copy(rows + mixed, rows + count, last_side != 0 ? left : right);
}

}  // namespace

static void run_on_cpu(CpuLaunch<Partition> launch, const WaveSize* sizes, const Job* jobs,
                       const u32* bitsets, const u8* codes, const u64* entry_offsets,
                       const u32* entries, u32* row_index, Atomic* worker_counts) {
  struct Run {
    u32 job;
    u32 skipped;
  };
  std::vector<Run> runs;
  for_each_job(launch.params.grid, sizes, [&](u32, u32 job) {
    if (!partitions(jobs[job].kind)) return;
    for (u32 done = 0; done < jobs[job].rows; done += run_rows) runs.push_back({job, done});
  });
  launch.thread_pool.run(runs.size(), [&](std::size_t task, unsigned) {
    const auto [number, skipped] = runs[task];
    const Job& job = jobs[number];
    const BinPredicate predicate = job.predicate;
    Atomic* counts = worker_counts + std::size_t{2} * number;
    if (predicate.column == absent) {
      const auto is_left = [&](u32 row) {
        return goes_left(predicate, bin_among_entries(predicate, row, entry_offsets, entries),
                         bitsets);
      };
      return partition_run(job, skipped, is_left, row_index, counts);
    }
    std::array<u8, 256> sides;
    for (u32 code = 0; code < sides.size(); ++code) {
      sides[code] = u8(goes_left(predicate, bin_of_code(predicate, code), bitsets));
    }
    const u8* column = codes + std::size_t{predicate.column} * launch.params.table_rows;
    partition_run(
        job, skipped, [&sides, column](u32 row) { return sides[column[row]]; }, row_index, counts);
  });
}

void partition(Queue& queue, const BinnedTable& table, const Wave& wave, Span<u32> row_index) {
  const Grid grid = wave.grid(wave.row_bound / block_rows + wave.job_bound);
  launch<Partition>(queue, groups_of(grid), {grid, table.rows}, wave.sizes, wave.jobs, wave.bitsets,
                    table.codes, table.entry_offsets, table.entries, row_index,
                    wave.worker_counts.as<Atomic>());
}

}  // namespace tanglewood::boost
