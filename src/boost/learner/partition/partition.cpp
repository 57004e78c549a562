#include "boost/learner/partition/partition.h"

#include <algorithm>
#include <array>

#include "boost/learner/partition/partition.kernel.h"
#include "runtime/launch.h"

namespace tanglewood::boost {
namespace {

// Longer than a GPU's blocks, so that a child's rows ascend in long runs, which the CPU prefetches.
constexpr u32 blocks_in_run = 4;
constexpr u32 run_rows = blocks_in_run * Partition::block;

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

static void run_on_cpu(CpuLaunch<Partition> launch, const Job* jobs, const u32* bitsets,
                       const u8* codes, const u64* entry_offsets, const u32* entries,
                       u32* row_index, Atomic* worker_counts) {
  struct Run {
    u32 job;
    u32 skipped;
  };
  std::vector<Run> runs;
  for (u32 job = 0; job < launch.params.jobs; ++job) {
    if (jobs[job].kind != job_expand && jobs[job].kind != job_partition_only) continue;
    for (u32 done = 0; done < jobs[job].rows; done += run_rows) runs.push_back({job, done});
  }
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

u32 plan_partition(std::span<Job> jobs) {
  u32 blocks = 0;
  for (Job& job : jobs) {
    job.first_block = blocks;
    if (job.kind == job_expand || job.kind == job_partition_only) {
      blocks += divide_up<u32>(job.rows, Partition::block);
    }
  }
  return blocks;
}

void partition(Queue& queue, const BinnedTable& table, const WaveBuffers& wave, u32 blocks,
               Span<u32> row_index) {
  launch<Partition>(queue, blocks, {u32(wave.jobs.size()), table.rows}, wave.jobs, wave.bitsets,
                    table.codes, table.entry_offsets, table.entries, row_index,
                    wave.worker_counts.as<Atomic>());
}

}  // namespace tanglewood::boost
