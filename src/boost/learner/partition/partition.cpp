#include "boost/learner/partition/partition.h"

#include <algorithm>
#include <array>

#include "boost/learner/partition/partition.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

// Longer than a GPU's blocks, so that a child's rows ascend in long runs, which the CPU prefetches.
constexpr u32 blocks_in_run = 4;
constexpr u32 run_rows = blocks_in_run * block_rows;

template <class Test>
void partition_run(const Job& job, u32 skipped, const Test& is_left, u32* row_index,
                   Atomic* counts) {
  const u32 count = std::min(job.rows - skipped, run_rows);
  const u32* rows = row_index + job.from + skipped;
  std::array<u32, run_rows> lefts;
  std::array<u32, run_rows> rights;
  std::size_t left_count = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const u32 row = rows[i];
    lefts[left_count] = row;
    rights[i - left_count] = row;
    left_count += is_left(row);
  }
  const u32 right_count = count - u32(left_count);
  u32* children = row_index + job.to;
  std::copy_n(lefts.data(), left_count, children + atomic_add(counts, u32(left_count)));
  std::copy_n(rights.data(), right_count,
              children + (job.rows - atomic_add(counts + 1, right_count) - right_count));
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
    partition_run(job, skipped, [&](u32 row) { return sides[column[row]]; }, row_index, counts);
  });
}

void partition(Queue& queue, const BinnedTable& table, const Wave& wave, Span<u32> row_index) {
  const Grid grid = wave.grid(wave.row_bound / block_rows + wave.job_bound);
  launch<Partition>(queue, groups_of(grid), {grid, table.rows}, wave.sizes, wave.jobs, wave.bitsets,
                    table.codes, table.entry_offsets, table.entries, row_index,
                    wave.worker_counts.as<Atomic>());
}

}  // namespace tanglewood::boost
