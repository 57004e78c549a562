// Partitions each job's rows between its children, in one pass. A group owns a block of a parent's
// rows, and reserves space for its left rows from the start of the children's range and for its
// right rows from the end. Blocks land in any order, which does not affect integer sums.
#pragma once

#include "boost/learner/partition/routing.kernel.h"

namespace tanglewood {
namespace boost {

/// The last of `count` jobs whose first block is not above this one. All lanes must call it.
TW_FN u32 job_of_block(Thread t, u32 block, In<Job> jobs, u32 count) {
  u32 begun = 0;
  for (u32 base = 0; base < count; base += warp_size) {
    const u32 job = base + t.lane;
    begun += count_ones(ballot(t, job < count && jobs[job].first_block <= block));
  }
  return begun - 1;
}

struct Partition {
  TW_KERNEL(256)
  enum : u32 { per_thread = block_rows / group_size, warps = group_size / warp_size };
  struct Params {
    Grid grid;  // with a group for every block that there can be
    u32 table_rows;
  };
  struct Shared {
    u32 lefts[warps];
    u32 starts[2];
  };

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<WaveSize> sizes, In<Job> jobs,
                        In<u32> bitsets, In<u8> codes, In<u64> entry_offsets, In<u32> entries,
                        Out<u32> row_index, Out<Atomic> worker_counts) {
    const u32 block = t.group / p.grid.trees;
    const WaveSize size = sizes[t.group % p.grid.trees];
    if (block >= size.blocks) return;
    const u32 first_job = t.group % p.grid.trees * p.grid.max_jobs;
    const u32 number = first_job + job_of_block(t, block, jobs + first_job, size.jobs);
    const In<Job> job = jobs + number;
    const BinPredicate predicate = job->predicate;
    const u32 skipped = (block - job->first_block) * block_rows;
    const u32 count = min_of(job->rows - skipped, u32(block_rows));
    const u64 from = job->from + skipped;
    const u32 first = t.warp * warp_size * per_thread;

    // Loads past the end repeat the last row, so that all can be in flight together.
    u32 rows[per_thread];
    TW_UNROLL
    for (u32 k = 0; k < per_thread; ++k) {
      rows[k] = row_index[from + min_of(first + k * warp_size + t.lane, count - 1)];
    }
    u32 bins[per_thread];
    if (predicate.column != absent) {
      const In<u8> column = codes + u64(predicate.column) * p.table_rows;
      TW_UNROLL
      for (u32 k = 0; k < per_thread; ++k) bins[k] = bin_of_code(predicate, column[rows[k]]);
    } else {
      TW_UNROLL
      for (u32 k = 0; k < per_thread; ++k) {
        bins[k] = bin_among_entries(predicate, rows[k], entry_offsets, entries);
      }
    }
    u32 votes[per_thread];
    u32 warp_lefts = 0;
    TW_UNROLL
    for (u32 k = 0; k < per_thread; ++k) {
      const bool present = first + k * warp_size + t.lane < count;
      votes[k] = ballot(t, present && goes_left(predicate, bins[k], bitsets));
      warp_lefts += count_ones(votes[k]);
    }
    if (t.lane == 0) s.lefts[t.warp] = warp_lefts;
    barrier(t);

    u32 lefts = 0;
    u32 before = 0;
    TW_UNROLL
    for (u32 warp = 0; warp < warps; ++warp) {
      if (warp == t.warp) before = lefts;
      lefts += s.lefts[warp];
    }
    if (t.index < 2) {
      const u32 wanted = t.index == 0 ? lefts : count - lefts;
      const u32 taken = atomic_add(worker_counts + 2 * u64(number) + t.index, wanted);
      s.starts[t.index] = t.index == 0 ? taken : job->rows - taken - wanted;
    }
    barrier(t);

    const u64 to = job->to;
    TW_UNROLL
    for (u32 k = 0; k < per_thread; ++k) {
      const u32 i = first + k * warp_size + t.lane;
      const u32 rank = before + count_ones(votes[k] & ((1U << t.lane) - 1));
      const bool left = ((votes[k] >> t.lane) & 1U) != 0;
      if (i < count) row_index[to + (left ? s.starts[0] + rank : s.starts[1] + i - rank)] = rows[k];
      before += count_ones(votes[k]);
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
