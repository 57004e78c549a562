// Builds the histogram of each job's smaller child, from the list and the slices of
// `slices.kernel.h`.
#pragma once

#include "boost/learner/histogram/slices.kernel.h"

// A prelude may offer a faster way to take a byte of a u32, and a way to keep a u32 or an input's
// address in a register, which its compiler would otherwise work out again in a loop.
#ifndef TW_BYTE
#define TW_BYTE(word, index) ((word) >> 8 * (index) & 255U)
#endif
#ifndef TW_KEEP
#define TW_KEEP(value) (value)
#endif

namespace tanglewood {
namespace boost {

/// What a pass over the rows sums.
enum HistogramTerms : u32 {
  terms_low_words,
  terms_high_words,  // for trees that have them; they are added to the bins
  terms_counts,      // from pairs whose hessians are 1, which all trees share
};

struct HistogramParams {
  PackedShape shape;
  u32 slices;
  u32 threads;  // in the launch
  u32 total_bins;
  u32 sparse_bin_offset;
  u32 terms;
  u32 team;    // groups that share each slice
  u32 levels;  // of `levels.kernel.h`, if the pairs hold those, or 0
};

/// What a sum of the pairs' hessians is multiplied by.
TW_FN i64 hessian_factor(HistogramParams p, In<TreeScale> scale) {
  return p.levels != 0 ? scale->hessian_step : 1U;
}

/// A row's levels in one word, 16 bits each, which sum as long as neither overflows.
TW_FN u32 packed_levels(GradientPair pair) {
  return (u32(pair.gradient) << 16) + u32(pair.hessian);
}
TW_FN GradientPair unpacked_levels(u32 sum) {
  return GradientPair{i32(sum) >> 16, i32(sum & 0xffffU)};
}
/// How many rows' packed levels can be summed.
TW_FN u32 packed_rows(u32 levels) { return 65535 / levels; }
/// Whether a GPU packs them: a group of 1024 threads must be able to add a row each.
TW_FN bool packs_levels(HistogramParams p) { return p.levels != 0 && p.levels < 64; }

TW_FN u32 shift_of(HistogramParams p) { return p.terms == terms_high_words ? word_bits : 0U; }

TW_FN bool skips_tree(HistogramParams p, In<TreeScale> scale) {
  return p.terms == terms_high_words && scale->has_high_words == 0;
}

/// The offset of a tree's pairs.
TW_FN u64 first_pair(HistogramParams p, u32 tree) {
  return p.terms == terms_counts ? 0 : u64(tree) * p.shape.rows;
}

/// A group sums `Columns` columns over one slice, in local memory. Four planes hold the 16-bit
/// halves of the gradients and hessians, which need no carry over `max_rows` rows.
///
/// If that is less than a panel, a *team* of adjacent groups divides the panel. They read the same
/// sectors at about the same time, so the cache serves all but one of them.
///
/// There are no bank conflicts. A lane holds one word of a row, and the rows of a warp start at
/// different columns of it. With fewer than 32 columns, `ways` lanes are in each at once, so that
/// many planes are interleaved across the banks, and those lanes take them in turn.
///
/// Few enough levels are packed, and take one addition instead of four. Each plane then sums a
/// quarter of the rows.
template <u32 Columns, u32 Threads>
struct BuildDenseHistograms {
  TW_KERNEL(Threads)
  enum : u32 {
    max_rows = 65535,
    ways = warp_size / Columns,
    row_lanes = Columns / word_columns,
    rows_at_once = Threads / row_lanes,
    in_flight = 4,
    resident_groups = 1024 / Threads,
    skew = ways == 1 ? 8 : 0,  // gives each plane its own banks in `flush`
    cells = 4 * (256 * Columns + skew),
  };
  enum Terms : u32 { halves, counted, packed };
  using Params = HistogramParams;
  struct Shared {
    Atomic at[cells];
  };

  static TW_FN u32 plane_start(u32 plane) {
    return plane / ways * (256 * warp_size + skew) + plane % ways * Columns;
  }

  /// A count takes one plane. With two ways each has its own count, which saves a step.
  template <bool Counting>
  static TW_FN u32 term_of(GradientPair pair, u32 plane) {
    if (Counting && plane >= 2) return ways == 4 ? 3 - plane : 1U;
    const i32 value = plane < 2 ? pair.gradient : pair.hessian;
    return plane % 2 == 0 ? u32(value) & 0xffffU : u32(value >> 16);
  }

  static TW_FN u32 take_cell(TW_LOCAL Atomic* cell) {
    const u32 value = atomic_load(cell);
    atomic_store(cell, 0U);
    return value;
  }

  /// Adds a word of one row, which is rotated so that its byte i is the code for `offsets[i]`.
  template <u32 Kind>
  static TW_FN void add_word(Thread t, TW_LOCAL Shared& s, const TW_THREAD u32* offsets, u64 word,
                             GradientPair pair, u32 quarter) {
    const u32 way = t.lane / Columns % ways;
    TW_LOCAL u8* bytes = reinterpret_cast<TW_LOCAL u8*>(s.at);
    TW_UNROLL
    for (u32 i = 0; i < word_columns; ++i) {
      const u32 code = TW_BYTE(u32(word >> i / 4 * 32), i % 4);
      TW_LOCAL Atomic* cell =
          reinterpret_cast<TW_LOCAL Atomic*>(bytes + (code * 4 * warp_size + offsets[i]));
      if (Kind == packed) {
        atomic_add(cell + plane_start(quarter ^ way), packed_levels(pair));
        continue;
      }
      TW_UNROLL
      for (u32 plane = 0; plane < (Kind == counted && ways < 4 ? 3 : 4); ++plane) {
        atomic_add(cell + plane_start(plane ^ way), term_of<Kind == counted>(pair, plane ^ way));
      }
    }
  }

  /// With packed levels, the arithmetic on addresses takes longer than the additions.
  template <u32 Kind>
  static TW_FN void add_rows(Thread t, TW_LOCAL Shared& s, u32 count, u32 stride, In<u32> own_rows,
                             In<u64> words, In<GradientPair> own_pairs) {
    const u32 turn = t.lane / row_lanes % word_columns;
    u32 offsets[word_columns];  // in bytes, of each column's cell for code 0
    TW_UNROLL
    for (u32 i = 0; i < word_columns; ++i) {
      offsets[i] = TW_KEEP(4 * (t.lane % row_lanes * word_columns + (i + turn) % word_columns));
    }
    const In<u32> rows = TW_KEEP(own_rows);
    const In<GradientPair> pairs = TW_KEEP(own_pairs);
    const In<u8> first_row = reinterpret_cast<In<u8>>(TW_KEEP(words));
    const u32 row_bytes = TW_KEEP(8 * stride);
    u32 base = t.index / row_lanes;
    if (base >= count) return;
    u32 row[in_flight];
    TW_UNROLL
    for (u32 k = 0; k < in_flight; ++k) row[k] = rows[min_of(base + k * rows_at_once, count - 1)];
    for (; base < count; base += in_flight * rows_at_once) {
      u64 word[in_flight];
      GradientPair pair[in_flight];
      TW_UNROLL
      for (u32 k = 0; k < in_flight; ++k) {
        word[k] = *reinterpret_cast<In<u64>>(first_row + u64(row[k]) * row_bytes);
        pair[k] = pairs[row[k]];
        row[k] = rows[min_of(base + (in_flight + k) * rows_at_once, count - 1)];
      }
      TW_UNROLL
      for (u32 k = 0; k < in_flight; ++k) {
        const bool exists = base + k * rows_at_once < count;
        if (Kind != packed && !exists) continue;
        add_word<Kind>(t, s, offsets, word[k] >> 8 * turn | word[k] << (64 - 8 * turn) % 64,
                       either(exists, pair[k], GradientPair{0, 0}), k);
      }
    }
  }

  /// The sum of a bin's gradient levels or, in the next lane, of its hessian's. Each of the two has
  /// read two planes.
  static TW_FN i64 sum_of_levels(Thread t, u32 first, u32 second) {
    const GradientPair a = unpacked_levels(first);
    const GradientPair b = unpacked_levels(second);
    const i32 gradient = a.gradient + b.gradient;
    const i32 hessian = a.hessian + b.hessian;
    const bool is_hessian = t.index % 2 != 0;
    return (is_hessian ? hessian : gradient) +
           shuffle(t, is_hessian ? gradient : hessian, t.lane ^ 1);
  }

  /// Four neighbouring lanes write two bins of one column, a whole sector of memory, and each reads
  /// another plane first. The cells are left clear, also those of a column that only pads a word.
  static TW_FN void flush(Thread t, Params p, TW_LOCAL Shared& s, u32 kind, PackedColumn column,
                          bool overwrites, i64 factor, Out<Atomic> histogram) {
    const u32 is_hessian = t.index % 2;
    const u32 is_odd = t.index / 2 % 2;
    const u32 codes = max_of(kind == packed ? warp_max(t, column.codes) : column.codes, 1U);
    for (u32 even = t.index / (4 * Columns) * 2; even < codes; even += Threads / (2 * Columns)) {
      const u32 code = even + is_odd;
      TW_LOCAL Atomic* cell = s.at + (code * warp_size + t.index / 4 % Columns);
      const u32 first = take_cell(cell + plane_start(2 * is_hessian + is_odd));
      const u32 second = take_cell(cell + plane_start(2 * is_hessian + (is_odd ^ 1)));
      const i64 low = is_odd != 0 ? second : first;
      const i64 high = i32(is_odd != 0 ? first : second);
      i64 sum = is_hessian != 0 && kind == counted ? low + high : low + high * 65536;
      if (kind == packed) sum = sum_of_levels(t, first, second);
      if (is_hessian != 0) sum *= factor;
      if (code >= column.codes) continue;
      const Out<Atomic> total = histogram + (u64(column.bin_offset + code) * 2 + is_hessian) * 2;
      if (overwrites) {
        *reinterpret_cast<Out<i64>>(total) = sum;
      } else if (sum != 0) {
        add_wide(total, u64(sum) << shift_of(p));
      }
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<TreeScale> scales,
                        In<BuiltChild> children, In<Cut> cuts, In<PackedColumn> columns,
                        In<u64> packed_bins, In<u32> row_index, In<GradientPair> all_pairs,
                        Out<Atomic> pool) {
    Cut at = cuts[t.group / p.team];
    const Cut end = cuts[t.group / p.team + 1];
    if (!is_before(at, end)) return;
    const bool is_packed = packs_levels(p);
    const u32 most_rows =
        is_packed ? packed_rows(p.levels) / rows_at_once * rows_at_once * in_flight : u32(max_rows);
    BuiltChild child = children[at.child];
    for (u32 i = t.index; i < cells; i += Threads) atomic_store(s.at + i, 0U);
    for (;;) {
      const u32 stop = at.child == end.child && at.block == end.block ? end.row : child.rows;
      const u32 count = min_of(stop - at.row, most_rows);
      const Cut next = either(at.row + count == child.rows,
                              next_segment(at, divide_up(p.shape.words, row_lanes * p.team)),
                              Cut{at.child, at.block, at.row + count, 0});
      const bool goes_on = is_before(next, end);
      const u32 own_block = at.block * p.team + t.group % p.team;
      const u32 flushed = own_block * Columns + t.index / 4 % Columns;
      PackedColumn column = {0, 0, 0, 0};
      if (flushed < p.shape.words * word_columns) column = columns[flushed];
      const i32 constant_hessian = p.terms == terms_low_words ? scales[child.tree].constant_hessian
                                                              : i32(p.terms == terms_counts);
      const u32 kind = is_packed ? packed : constant_hessian != 0 ? counted : halves;
      barrier(t);
      const u32 word = own_block * row_lanes + t.lane % row_lanes;
      if (word < p.shape.words && !skips_tree(p, scales + child.tree)) {
        const In<u64> words = packed_bins + word_start(p.shape, word);
        const In<u32> rows = row_index + child.start + at.row;
        const In<GradientPair> pairs = all_pairs + first_pair(p, child.tree);
        if (kind == packed) {
          add_rows<packed>(t, s, count, p.shape.panel_words, rows, words, pairs);
        } else if (kind == counted) {
          add_rows<counted>(t, s, count, p.shape.panel_words, rows, words, pairs);
        } else {
          add_rows<halves>(t, s, count, p.shape.panel_words, rows, words, pairs);
        }
      }
      const BuiltChild next_child = children[goes_on ? next.child : at.child];
      barrier(t);
      const bool overwrites = at.row == 0 && stop == child.rows && p.terms != terms_high_words;
      const i64 factor =
          constant_hessian != 0 ? constant_hessian : hessian_factor(p, scales + child.tree);
      flush(t, p, s, kind, column, overwrites, factor,
            pool + u64(child.histogram) * p.total_bins * 4);
      if (!goes_on) return;
      at = next;
      child = next_child;
    }
  }
};

/// Zeroes the bins of sparse features, which are always added to.
struct ClearSparseBins {
  TW_KERNEL(256)
  using Params = HistogramParams;
  using Shared = NoShared;

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared&, In<BuiltChild> children, In<Cut> cuts,
                        Out<HistogramBin> pool) {
    const u32 pieces = divide_up<u32>(p.total_bins - p.sparse_bin_offset, group_size);
    for (u32 task = t.group; task < cuts[p.slices].child * pieces; task += p.threads / group_size) {
      const u32 global_bin = p.sparse_bin_offset + task % pieces * group_size + t.index;
      if (global_bin >= p.total_bins) continue;
      pool[u64(children[task / pieces].histogram) * p.total_bins + global_bin] = HistogramBin{0, 0};
    }
  }
};

/// Adds sparse entries straight to the histograms, with a few lanes to each row.
struct BuildSparseHistograms {
  TW_KERNEL(256)
  enum : u32 { row_lanes = 8 };
  using Params = HistogramParams;
  using Shared = NoShared;

  /// The last child with no more than `rows` before it.
  static TW_FN u32 child_with(u64 rows, In<BuiltChild> children, u32 count) {
    u32 first = 0;
    while (count > 1) {
      const u32 skip = count / 2;
      if (children[first + skip].rows_before <= rows) first += skip;
      count -= skip;
    }
    return first;
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared&, In<TreeScale> scales,
                        In<BuiltChild> children, In<Cut> cuts, In<u64> entry_offsets,
                        In<u32> entries, In<u32> row_index, In<GradientPair> pairs,
                        Out<Atomic> pool) {
    const u32 count = cuts[p.slices].child;
    if (count == 0) return;
    const u64 rows = children[count - 1].rows_before + children[count - 1].rows;
    const u32 is_hessian = t.index % 2;
    for (u64 i = (t.group * group_size + t.index) / row_lanes; i < rows;
         i += p.threads / row_lanes) {
      const BuiltChild child = children[child_with(i, children, count)];
      if (skips_tree(p, scales + child.tree)) continue;
      const u32 row = row_index[child.start + i - child.rows_before];
      const GradientPair pair = pairs[first_pair(p, child.tree) + row];
      const i64 value =
          is_hessian != 0 ? pair.hessian * hessian_factor(p, scales + child.tree) : pair.gradient;
      const u64 end = entry_offsets[row + 1];
      for (u64 at = entry_offsets[row] + t.index % row_lanes / 2; at < end; at += row_lanes / 2) {
        add_wide(pool + ((u64(child.histogram) * p.total_bins + entries[at]) * 2 + is_hessian) * 2,
                 u64(value) << shift_of(p));
      }
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
