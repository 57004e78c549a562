// Sums the smaller child of each job into its fresh histogram. The child's rows are cut into parts.
// The host provides groups for as many parts as there can be, and spare ones return.
#pragma once

#include "boost/learner/histogram/packed_bins.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

struct Summing {
  TileShape shape;
  u32 jobs;
  u32 slots;
  u32 first_entry_slot;
  u32 part_rows;
  u32 least_in_leaf;
  i32 constant_hessian;  // or 0
};

/// The rows of the child that a job sums, or one part of them.
struct Stretch {
  u64 start;  // in the order
  u32 rows;
  u32 parts;  // of the whole child; 0 if there is nothing to do
};

TW_FN Stretch summed_rows(Summing p, In<Job> job, Tally own, Tally all) {
  if (!is_summed(job->work, all, p.least_in_leaf)) return Stretch{0, 0, 0};
  const bool right = summed_side(job->work, all) == 1;
  const u32 rows = right ? own.rows[1] : own.rows[0];
  return Stretch{job->to + (right ? own.rows[0] : 0U), rows,
                 max_of(divide_up(rows, p.part_rows), 1U)};
}

TW_FN Stretch part_of(Stretch whole, u32 part) {
  if (part >= whole.parts) return Stretch{0, 0, 0};
  const u32 length = divide_up(whole.rows, whole.parts);
  const u32 skipped = min_of(part * length, whole.rows);
  return Stretch{whole.start + skipped, min_of(length, whole.rows - skipped), whole.parts};
}

/// Zeroes the slots that will be added to. A child of one part has its columns' slots overwritten.
struct ClearHistograms {
  TW_KERNEL(256)
  enum : u32 { block = 1024 };
  using Params = Summing;
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared&, In<Job> jobs, In<Tally> own,
                        In<Tally> all, Out<Bin> pool) {
    const u32 job = t.group % p.jobs;
    const u32 parts = summed_rows(p, jobs + job, own[job], all[job]).parts;
    if (parts == 0) return;
    const u32 first = t.group / p.jobs * block;
    const Out<Bin> histogram = pool + u64(jobs[job].fresh) * p.slots;
    for (u32 slot = first + t.index; slot < min_of(first + block, p.slots); slot += group_size) {
      if (parts > 1 || slot >= p.first_entry_slot) histogram[slot] = Bin{0, 0};
    }
  }
};

/// A group sums `Columns` columns over one part, in local memory. Four planes hold the 16-bit
/// halves of the gradients and hessians, which need no carry over `most_rows` rows.
///
/// The lanes always meet 32 different banks. A lane holds one word of a row, and the rows of a warp
/// start at different columns of it. With fewer than 32 columns, `ways` lanes are in each at once,
/// so as many planes lie side by side in a line of banks, and those lanes take them in turn.
template <u32 Columns, u32 Threads>
struct SumColumns {
  TW_KERNEL(Threads)
  enum : u32 {
    most_rows = 65535,
    ways = warp_size / Columns,
    row_lanes = Columns / word_columns,
    rows_at_once = Threads / row_lanes,
    in_flight = 4,
    cells = 4 * 256 * Columns,
  };
  using Params = Summing;
  struct Shared {
    Atomic at[cells];
  };

  static TW_FN u32 plane_start(u32 plane) {
    return plane / ways * 256 * warp_size + plane % ways * Columns;
  }

  /// A count takes one plane. With two ways each has a count of its own, which spares a step.
  template <bool Counting>
  static TW_FN u32 term_of(Pair pair, u32 plane) {
    if (Counting && plane >= 2) return ways == 4 ? 3 - plane : 1U;
    const i32 value = plane < 2 ? pair.gradient : pair.hessian;
    return plane % 2 == 0 ? u32(value) & 0xffffU : u32(value >> 16);
  }

  template <bool Counting>
  static TW_FN void add_rows(Thread t, TW_LOCAL Shared& s, u32 count, u32 stride, In<u32> rows,
                             In<u64> words, In<Pair> pairs) {
    const u32 turn = t.lane / row_lanes % word_columns;
    const u32 way = t.lane / Columns % ways;
    const u32 first_column = t.lane % row_lanes * word_columns;
    for (u32 base = t.index / row_lanes; base < count; base += in_flight * rows_at_once) {
      u32 row[in_flight];
      u64 word[in_flight];
      Pair pair[in_flight];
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
  static TW_FN void flush(Thread t, Params p, TW_LOCAL Shared& s, TileColumn column, bool alone,
                          Out<Atomic> histogram) {
    const u32 is_hessian = t.index % 2;
    const u32 first_code = t.index / (4 * Columns) * 2 + t.index / 2 % 2;
    for (u32 code = first_code; code < column.codes; code += Threads / (2 * Columns)) {
      TW_LOCAL Atomic* cell = s.at + (code * warp_size + t.index / 4 % Columns);
      const i64 low = atomic_load(cell + plane_start(2 * is_hessian));
      const i64 high = i32(atomic_load(cell + plane_start(2 * is_hessian + 1)));
      const bool counted = is_hessian != 0 && p.constant_hessian != 0;
      const i64 sum = counted ? (low + high) * p.constant_hessian : low + high * 65536;
      const Out<Atomic> total = histogram + (u64(column.first_slot + code) * 2 + is_hessian) * 2;
      if (alone) {
        *reinterpret_cast<Out<i64>>(total) = sum;
      } else if (sum != 0) {
        add_wide(total, u64(sum));
      }
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<Job> jobs, In<Tally> own,
                        In<Tally> all, In<TileColumn> columns, In<u64> tiles, In<u32> order,
                        In<Pair> pairs, Out<Atomic> pool) {
    const u32 slabs = divide_up(p.shape.words, u32(row_lanes));
    const u32 number = job_of_group<true>(t, t.group / slabs, jobs, p.jobs);
    const In<Job> job = jobs + number;
    const Stretch part =
        part_of(summed_rows(p, job, own[number], all[number]), t.group / slabs - job->first_part);
    if (part.parts == 0) return;

    const u32 first_word = t.group % slabs * row_lanes;
    const u32 flushed = first_word * word_columns + t.index / 4 % Columns;
    TileColumn column = {0, 0, 0};
    if (flushed < p.shape.words * word_columns) column = columns[flushed];
    for (u32 i = t.index; i < cells; i += Threads) atomic_store(s.at + i, 0U);
    barrier(t);
    const u32 word = first_word + t.lane % row_lanes;
    if (word < p.shape.words) {
      const In<u64> words = tiles + word_start(p.shape, word);
      if (p.constant_hessian != 0) {
        add_rows<true>(t, s, part.rows, p.shape.tile_words, order + part.start, words, pairs);
      } else {
        add_rows<false>(t, s, part.rows, p.shape.tile_words, order + part.start, words, pairs);
      }
    }
    barrier(t);
    flush(t, p, s, column, part.parts == 1, pool + u64(job->fresh) * p.slots * 4);
  }
};

/// Adds a part's entries straight to the histogram, with a few lanes to each row.
struct SumEntries {
  TW_KERNEL(256)
  enum : u32 { row_lanes = 8, groups_to_part = 16 };
  using Params = Summing;
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared&, In<Job> jobs, In<Tally> own,
                        In<Tally> all, In<u64> entry_offsets, In<u32> entries, In<u32> order,
                        In<Pair> pairs, Out<Atomic> pool) {
    const u32 number = job_of_group<true>(t, t.group / groups_to_part, jobs, p.jobs);
    const In<Job> job = jobs + number;
    const Stretch part = part_of(summed_rows(p, job, own[number], all[number]),
                                 t.group / groups_to_part - job->first_part);
    const u32 place = t.group % groups_to_part * group_size + t.index;
    const u32 is_hessian = place % 2;
    for (u32 i = place / row_lanes; i < part.rows; i += groups_to_part * group_size / row_lanes) {
      const u32 row = order[part.start + i];
      const Pair pair = pairs[row];
      const i64 value = is_hessian != 0 ? pair.hessian : pair.gradient;
      const u64 end = entry_offsets[row + 1];
      for (u64 at = entry_offsets[row] + place % row_lanes / 2; at < end; at += row_lanes / 2) {
        add_wide(pool + ((u64(job->fresh) * p.slots + entries[at]) * 2 + is_hessian) * 2,
                 u64(value));
      }
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
