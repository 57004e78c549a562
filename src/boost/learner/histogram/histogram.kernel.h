// Builds the histogram of each job's smaller child, whose rows are divided into parts. The host
// launches groups for the largest possible number of parts, and spare ones return.
#pragma once

#include "boost/learner/histogram/packed_bins.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

struct HistogramParams {
  PackedShape shape;
  u32 jobs;
  u32 total_bins;
  u32 sparse_bin_offset;
  u32 part_rows;
  u32 min_data_in_leaf;
  i32 constant_hessian;  // or 0
  u32 shift;             // if not 0, the sums are of high words, and are added to the bins
};

/// The rows of the child whose histogram a job builds, or one part of them.
struct RowRange {
  u64 start;  // in the row index
  u32 rows;
  u32 parts;  // of the whole child; 0 if there is nothing to do
};

TW_FN RowRange built_child_rows(HistogramParams p, In<Job> job, ChildCounts worker_counts,
                                ChildCounts total_counts) {
  if (!builds_histogram(job->kind, total_counts, p.min_data_in_leaf)) return RowRange{0, 0, 0};
  const bool right = built_side(job->kind, total_counts) == 1;
  const u32 rows = right ? worker_counts.rows[1] : worker_counts.rows[0];
  return RowRange{job->to + (right ? worker_counts.rows[0] : 0U), rows,
                  max_of(divide_up(rows, p.part_rows), 1U)};
}

TW_FN RowRange part_of(RowRange whole, u32 part) {
  if (part >= whole.parts) return RowRange{0, 0, 0};
  const u32 length = divide_up(whole.rows, whole.parts);
  const u32 skipped = min_of(part * length, whole.rows);
  return RowRange{whole.start + skipped, min_of(length, whole.rows - skipped), whole.parts};
}

/// Whether a part's sums are the whole of its histogram's.
TW_FN bool overwrites(HistogramParams p, RowRange part) { return part.parts == 1 && p.shift == 0; }

/// Zeroes the bins that will be added to. A child of one part has its dense bins overwritten.
struct ClearHistograms {
  TW_KERNEL(256)
  enum : u32 { block = 1024 };
  using Params = HistogramParams;
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared&, In<Job> jobs,
                        In<ChildCounts> worker_counts, In<ChildCounts> total_counts,
                        Out<HistogramBin> pool) {
    const u32 job = t.group % p.jobs;
    const u32 parts = built_child_rows(p, jobs + job, worker_counts[job], total_counts[job]).parts;
    if (parts == 0) return;
    const u32 first = t.group / p.jobs * block;
    const Out<HistogramBin> histogram = pool + u64(jobs[job].built_histogram) * p.total_bins;
    for (u32 global_bin = first + t.index; global_bin < min_of(first + block, p.total_bins);
         global_bin += group_size) {
      if (parts > 1 || global_bin >= p.sparse_bin_offset)
        histogram[global_bin] = HistogramBin{0, 0};
    }
  }
};

/// A group sums `Columns` columns over one part, in local memory. Four planes hold the 16-bit
/// halves of the gradients and hessians, which need no carry over `max_rows` rows.
///
/// There are no bank conflicts. A lane holds one word of a row, and the rows of a warp start at
/// different columns of it. With fewer than 32 columns, `ways` lanes are in each at once, so that
/// many planes are interleaved across the banks, and those lanes take them in turn.
template <u32 Columns, u32 Threads>
struct BuildDenseHistograms {
  TW_KERNEL(Threads)
  enum : u32 {
    max_rows = 65535,
    ways = warp_size / Columns,
    row_lanes = Columns / word_columns,
    rows_at_once = Threads / row_lanes,
    in_flight = 4,
    cells = 4 * 256 * Columns,
  };
  using Params = HistogramParams;
  struct Shared {
    Atomic at[cells];
  };

  static TW_FN u32 plane_start(u32 plane) {
    return plane / ways * 256 * warp_size + plane % ways * Columns;
  }

  /// A count takes one plane. With two ways each has its own count, which saves a step.
  template <bool Counting>
  static TW_FN u32 term_of(GradientPair pair, u32 plane) {
    if (Counting && plane >= 2) return ways == 4 ? 3 - plane : 1U;
    const i32 value = plane < 2 ? pair.gradient : pair.hessian;
    return plane % 2 == 0 ? u32(value) & 0xffffU : u32(value >> 16);
  }

  template <bool Counting>
  static TW_FN void add_rows(Thread t, TW_LOCAL Shared& s, u32 count, u32 stride, In<u32> rows,
                             In<u64> words, In<GradientPair> pairs) {
    const u32 turn = t.lane / row_lanes % word_columns;
    const u32 way = t.lane / Columns % ways;
    const u32 first_column = t.lane % row_lanes * word_columns;
    for (u32 base = t.index / row_lanes; base < count; base += in_flight * rows_at_once) {
      u32 row[in_flight];
      u64 word[in_flight];
      GradientPair pair[in_flight];
      TW_UNROLL
      for (u32 k = 0; k < in_flight; ++k) row[k] = rows[min_of(base + k * rows_at_once, count - 1)];
      TW_UNROLL
      for (u32 k = 0; k < in_flight; ++k) {
        word[k] = words[u64(row[k]) * stride];
        pair[k] = pairs[row[k]];
      }
      TW_UNROLL
      for (u32 k = 0; k < in_flight; ++k) {
        if (base + k * rows_at_once >= count) continue;
        TW_UNROLL
        for (u32 step = 0; step < word_columns; ++step) {
          const u32 column = step ^ turn;
          const u32 code = u32(word[k] >> 8 * column) & 255U;
          TW_LOCAL Atomic* cell = s.at + (code * warp_size + first_column + column);
          TW_UNROLL
          for (u32 plane = 0; plane < (Counting && ways < 4 ? 3 : 4); ++plane) {
            atomic_add(cell + plane_start(plane ^ way), term_of<Counting>(pair[k], plane ^ way));
          }
        }
      }
    }
  }

  /// Four neighbouring lanes write two bins of one column, a whole sector of memory.
  static TW_FN void flush(Thread t, Params p, TW_LOCAL Shared& s, PackedColumn column, bool alone,
                          Out<Atomic> histogram) {
    const u32 is_hessian = t.index % 2;
    const u32 first_code = t.index / (4 * Columns) * 2 + t.index / 2 % 2;
    for (u32 code = first_code; code < column.codes; code += Threads / (2 * Columns)) {
      TW_LOCAL Atomic* cell = s.at + (code * warp_size + t.index / 4 % Columns);
      const i64 low = atomic_load(cell + plane_start(2 * is_hessian));
      const i64 high = i32(atomic_load(cell + plane_start(2 * is_hessian + 1)));
      const bool counted = is_hessian != 0 && p.constant_hessian != 0;
      const i64 sum = counted ? (low + high) * p.constant_hessian : low + high * 65536;
      const Out<Atomic> total = histogram + (u64(column.bin_offset + code) * 2 + is_hessian) * 2;
      if (alone) {
        *reinterpret_cast<Out<i64>>(total) = sum;
      } else if (sum != 0) {
        add_wide(total, u64(sum) << p.shift);
      }
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Job> jobs,
                        In<ChildCounts> worker_counts, In<ChildCounts> total_counts,
                        In<PackedColumn> columns, In<u64> packed_bins, In<u32> row_index,
                        In<GradientPair> pairs, Out<Atomic> pool) {
    const u32 column_blocks = divide_up(p.shape.words, u32(row_lanes));
    const u32 number = job_of_group<true>(t, t.group / column_blocks, jobs, p.jobs);
    const In<Job> job = jobs + number;
    const RowRange part =
        part_of(built_child_rows(p, job, worker_counts[number], total_counts[number]),
                t.group / column_blocks - job->first_part);
    if (part.parts == 0) return;

    const u32 first_word = t.group % column_blocks * row_lanes;
    const u32 flushed = first_word * word_columns + t.index / 4 % Columns;
    PackedColumn column = {0, 0, 0};
    if (flushed < p.shape.words * word_columns) column = columns[flushed];
    for (u32 i = t.index; i < cells; i += Threads) atomic_store(s.at + i, 0U);
    barrier(t);
    const u32 word = first_word + t.lane % row_lanes;
    if (word < p.shape.words) {
      const In<u64> words = packed_bins + word_start(p.shape, word);
      if (p.constant_hessian != 0) {
        add_rows<true>(t, s, part.rows, p.shape.panel_words, row_index + part.start, words, pairs);
      } else {
        add_rows<false>(t, s, part.rows, p.shape.panel_words, row_index + part.start, words, pairs);
      }
    }
    barrier(t);
    flush(t, p, s, column, overwrites(p, part),
          pool + u64(job->built_histogram) * p.total_bins * 4);
  }
};

/// Adds a part's sparse entries straight to the histogram, with a few lanes to each row.
struct BuildSparseHistograms {
  TW_KERNEL(256)
  enum : u32 { row_lanes = 8, groups_per_part = 16 };
  using Params = HistogramParams;
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared&, In<Job> jobs,
                        In<ChildCounts> worker_counts, In<ChildCounts> total_counts,
                        In<u64> entry_offsets, In<u32> entries, In<u32> row_index,
                        In<GradientPair> pairs, Out<Atomic> pool) {
    const u32 number = job_of_group<true>(t, t.group / groups_per_part, jobs, p.jobs);
    const In<Job> job = jobs + number;
    const RowRange part =
        part_of(built_child_rows(p, job, worker_counts[number], total_counts[number]),
                t.group / groups_per_part - job->first_part);
    const u32 thread_index = t.group % groups_per_part * group_size + t.index;
    const u32 is_hessian = thread_index % 2;
    for (u32 i = thread_index / row_lanes; i < part.rows;
         i += groups_per_part * group_size / row_lanes) {
      const u32 row = row_index[part.start + i];
      const GradientPair pair = pairs[row];
      const i64 value = is_hessian != 0 ? pair.hessian : pair.gradient;
      const u64 end = entry_offsets[row + 1];
      for (u64 at = entry_offsets[row] + thread_index % row_lanes / 2; at < end;
           at += row_lanes / 2) {
        add_wide(
            pool + ((u64(job->built_histogram) * p.total_bins + entries[at]) * 2 + is_hessian) * 2,
            u64(value) << p.shift);
      }
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
