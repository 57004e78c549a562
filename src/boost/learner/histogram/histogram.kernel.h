// Builds the histogram of each job's smaller child, whose rows are divided into parts. A wave is
// planned before its partitions, so for the largest possible number of parts.
#pragma once

#include "boost/learner/histogram/packed_bins.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

/// What a pass over the rows sums.
enum HistogramTerms : u32 {
  terms_low_words,
  terms_high_words,  // for trees that have them; they are added to the bins
  terms_counts,      // from pairs whose hessians are 1, which all trees share
};

struct HistogramParams {
  Grid grid;
  PackedShape shape;
  u32 total_bins;
  u32 sparse_bin_offset;
  u32 min_data_in_leaf;
  u32 terms;
};

TW_FN u32 shift_of(HistogramParams p) { return p.terms == terms_high_words ? word_bits : 0U; }

TW_FN bool skips_tree(HistogramParams p, In<TreeScale> scale) {
  return p.terms == terms_high_words && scale->has_high_words == 0;
}

/// The offset of a tree's pairs.
TW_FN u64 first_pair(HistogramParams p, u32 tree) {
  return p.terms == terms_counts ? 0 : u64(tree) * p.shape.rows;
}

/// The rows of the child whose histogram a job builds, or one part of them.
struct RowRange {
  u64 start;  // in the row index
  u32 rows;
  u32 parts;  // of the whole child; 0 if there is nothing to do
};

TW_FN RowRange built_child_rows(HistogramParams p, u32 part_rows, In<Job> job,
                                ChildCounts worker_counts, ChildCounts total_counts) {
  if (!builds_histogram(job->kind, total_counts, p.min_data_in_leaf)) return RowRange{0, 0, 0};
  const bool right = built_side(job->kind, total_counts) == 1;
  const u32 rows = right ? worker_counts.rows[1] : worker_counts.rows[0];
  return RowRange{job->to + (right ? worker_counts.rows[0] : 0U), rows,
                  max_of(divide_up(rows, part_rows), 1U)};
}

TW_FN RowRange part_of(RowRange whole, u32 part) {
  if (part >= whole.parts) return RowRange{0, 0, 0};
  const u32 length = divide_up(whole.rows, whole.parts);
  const u32 skipped = min_of(part * length, whole.rows);
  return RowRange{whole.start + skipped, min_of(length, whole.rows - skipped), whole.parts};
}

/// Whether a part's sums are the whole of its histogram's.
TW_FN bool overwrites(HistogramParams p, RowRange part) {
  return part.parts == 1 && p.terms != terms_high_words;
}

/// One of a tree's parts. It has no `parts` if the child turned out too small to need it.
struct JobPart {
  RowRange rows;
  u64 histogram;
};

/// All lanes must call it.
TW_FN JobPart find_part(Thread t, HistogramParams p, WaveSize size, u32 part, In<Job> jobs,
                        In<ChildCounts> worker_counts, In<ChildCounts> total_counts) {
  const u32 first_job = t.group % p.grid.trees * p.grid.max_jobs;
  const u32 number = first_job + job_of_task<true>(t, part, jobs + first_job, size.jobs);
  const In<Job> job = jobs + number;
  const RowRange whole =
      built_child_rows(p, size.part_rows, job, worker_counts[number], total_counts[number]);
  return JobPart{part_of(whole, part - job->first_part), job->built_histogram};
}

/// Zeroes the bins that will be added to. A child of one part has its dense bins overwritten. A
/// tree has no fewer groups than jobs, which divide them equally.
struct ClearHistograms {
  TW_KERNEL(256)
  using Params = HistogramParams;
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared&, In<WaveSize> sizes, In<Job> jobs,
                        In<ChildCounts> worker_counts, In<ChildCounts> total_counts,
                        Out<HistogramBin> pool) {
    const u32 tree = t.group % p.grid.trees;
    const WaveSize size = sizes[tree];
    if (size.parts == 0) return;
    const u32 slices = p.grid.groups / size.jobs;
    const u32 slice = t.group / p.grid.trees / size.jobs;
    const u32 job = tree * p.grid.max_jobs + t.group / p.grid.trees % size.jobs;
    const u32 parts =
        built_child_rows(p, size.part_rows, jobs + job, worker_counts[job], total_counts[job])
            .parts;
    if (parts == 0 || slice >= slices) return;
    const Out<HistogramBin> histogram = pool + u64(jobs[job].built_histogram) * p.total_bins;
    for (u32 global_bin = (parts > 1 ? 0 : p.sparse_bin_offset) + slice * group_size + t.index;
         global_bin < p.total_bins; global_bin += slices * group_size) {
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
                          i32 constant_hessian, Out<Atomic> histogram) {
    const u32 is_hessian = t.index % 2;
    const u32 first_code = t.index / (4 * Columns) * 2 + t.index / 2 % 2;
    for (u32 code = first_code; code < column.codes; code += Threads / (2 * Columns)) {
      TW_LOCAL Atomic* cell = s.at + (code * warp_size + t.index / 4 % Columns);
      const i64 low = atomic_load(cell + plane_start(2 * is_hessian));
      const i64 high = i32(atomic_load(cell + plane_start(2 * is_hessian + 1)));
      const bool counted = is_hessian != 0 && constant_hessian != 0;
      const i64 sum = counted ? (low + high) * constant_hessian : low + high * 65536;
      const Out<Atomic> total = histogram + (u64(column.bin_offset + code) * 2 + is_hessian) * 2;
      if (alone) {
        *reinterpret_cast<Out<i64>>(total) = sum;
      } else if (sum != 0) {
        add_wide(total, u64(sum) << shift_of(p));
      }
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<WaveSize> sizes,
                        In<TreeScale> scales, In<Job> jobs, In<ChildCounts> worker_counts,
                        In<ChildCounts> total_counts, In<PackedColumn> columns, In<u64> packed_bins,
                        In<u32> row_index, In<GradientPair> all_pairs, Out<Atomic> pool) {
    const u32 tree = t.group % p.grid.trees;
    const WaveSize size = sizes[tree];
    if (skips_tree(p, scales + tree)) return;
    const i32 constant_hessian =
        p.terms == terms_low_words ? scales[tree].constant_hessian : i32(p.terms == terms_counts);
    const u32 column_blocks = divide_up(p.shape.words, u32(row_lanes));
    for (u32 task = t.group / p.grid.trees; task < column_blocks * size.parts;
         task += p.grid.groups) {
      const JobPart part =
          find_part(t, p, size, task / column_blocks, jobs, worker_counts, total_counts);
      if (part.rows.parts == 0) continue;

      const u32 first_word = task % column_blocks * row_lanes;
      const u32 flushed = first_word * word_columns + t.index / 4 % Columns;
      PackedColumn column = {0, 0, 0};
      if (flushed < p.shape.words * word_columns) column = columns[flushed];
      for (u32 i = t.index; i < cells; i += Threads) atomic_store(s.at + i, 0U);
      barrier(t);
      const u32 word = first_word + t.lane % row_lanes;
      if (word < p.shape.words) {
        const In<u64> words = packed_bins + word_start(p.shape, word);
        const In<u32> rows = row_index + part.rows.start;
        const In<GradientPair> pairs = all_pairs + first_pair(p, tree);
        if (constant_hessian != 0) {
          add_rows<true>(t, s, part.rows.rows, p.shape.panel_words, rows, words, pairs);
        } else {
          add_rows<false>(t, s, part.rows.rows, p.shape.panel_words, rows, words, pairs);
        }
      }
      barrier(t);
      flush(t, p, s, column, overwrites(p, part.rows), constant_hessian,
            pool + part.histogram * p.total_bins * 4);
      barrier(t);
    }
  }
};

/// Adds a part's sparse entries straight to the histogram, with a few lanes to each row.
struct BuildSparseHistograms {
  TW_KERNEL(256)
  enum : u32 { row_lanes = 8, tasks_per_part = 16 };
  using Params = HistogramParams;
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared&, In<WaveSize> sizes,
                        In<TreeScale> scales, In<Job> jobs, In<ChildCounts> worker_counts,
                        In<ChildCounts> total_counts, In<u64> entry_offsets, In<u32> entries,
                        In<u32> row_index, In<GradientPair> pairs, Out<Atomic> pool) {
    const u32 tree = t.group % p.grid.trees;
    const WaveSize size = sizes[tree];
    if (skips_tree(p, scales + tree)) return;
    for (u32 task = t.group / p.grid.trees; task < tasks_per_part * size.parts;
         task += p.grid.groups) {
      const JobPart part =
          find_part(t, p, size, task / tasks_per_part, jobs, worker_counts, total_counts);
      const u32 thread_index = task % tasks_per_part * group_size + t.index;
      const u32 is_hessian = thread_index % 2;
      for (u32 i = thread_index / row_lanes; i < part.rows.rows;
           i += tasks_per_part * group_size / row_lanes) {
        const u32 row = row_index[part.rows.start + i];
        const GradientPair pair = pairs[first_pair(p, tree) + row];
        const i64 value = is_hessian != 0 ? pair.hessian : pair.gradient;
        const u64 end = entry_offsets[row + 1];
        for (u64 at = entry_offsets[row] + thread_index % row_lanes / 2; at < end;
             at += row_lanes / 2) {
          add_wide(pool + ((part.histogram * p.total_bins + entries[at]) * 2 + is_hessian) * 2,
                   u64(value) << shift_of(p));
        }
      }
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
