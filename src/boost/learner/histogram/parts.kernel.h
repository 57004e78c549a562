// How a wave's histograms are cut into parts. Parts are long enough to amortise clearing and
// merging their bins, and numerous enough to keep the device busy to the end.
#pragma once

#include "boost/learner/records.kernel.h"

namespace tanglewood {
namespace boost {

struct PartSizing {
  // The rows of a wave times this fraction would give every resident group one part.
  u32 numerator;
  u32 denominator;
  u32 min_rows;
  u32 long_rows;  // work that gives longer parts is cut into up to four rounds of groups
  u32 max_rows;
  u32 sharded;  // if so, the built child may hold all of a worker's rows
};

/// The rows that a job is likely to sum.
TW_FN u32 expected_rows(u32 job_kind, u32 rows) {
  return job_kind == job_root ? rows : job_kind == job_expand ? rows / 3 : 0U;
}

TW_FN u32 part_rows_for(PartSizing sizing, u64 wave_rows) {
  const u64 even = wave_rows * sizing.numerator / sizing.denominator;
  const u64 length = max_of(even / 4, min_of<u64>(even + even / 8, sizing.long_rows));
  return u32(min_of<u64>(max_of<u64>(length, sizing.min_rows), sizing.max_rows));
}

TW_FN u32 max_parts(PartSizing sizing, u32 part_rows, u32 job_kind, u32 rows) {
  if (job_kind != job_root && job_kind != job_expand) return 0;
  const u32 built = job_kind == job_root || sizing.sharded != 0 ? rows : rows / 2;
  return max_of(divide_up(built, part_rows), 1U);
}

TW_FN u32 blocks_of(u32 job_kind, u32 rows) {
  return partitions(job_kind) ? divide_up(rows, u32(block_rows)) : 0U;
}

/// The size of a wave of one job.
TW_FN WaveSize size_of_job(PartSizing sizing, u32 job_kind, u32 rows) {
  const u32 part_rows = part_rows_for(sizing, expected_rows(job_kind, rows));
  return WaveSize{1, u16(job_kind != job_partition_only), blocks_of(job_kind, rows),
                  max_parts(sizing, part_rows, job_kind, rows), part_rows};
}

}  // namespace boost
}  // namespace tanglewood
