// Prediction on bytes. A *probe* turns one feature's value into a code: its rank among the
// thresholds, or its place among the categories, that splits ask about. A tile of rows is coded
// once, and every split is then a test of one byte, whatever the type of the matrix.
#pragma once

#include "boost/predict/walk.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { missing_code = 255, most_bounds = 254 };
/// A numerical probe's kind is the `Missing` of its splits.
enum : u32 { probe_categorical = 3 };

struct alignas(16) Probe {
  u32 feature;
  u32 kind;
  u32 first_bound;
  /// Half the number of its bounds, which rise and are padded to a power of two with one infinity
  /// or more.
  u32 half_span;
};

/// A split. Children count from the start of its tree, and leaves have `fork_leaf` set.
struct alignas(8) Fork {
  u16 probe;
  /// Added to the code. 1 wraps the missing code to 0, so that it goes left.
  u8 bias;
  u8 limit;  // a larger code goes right
  u16 left;
  u16 right;
};

/// A fork with this bias sends left the codes in its set, which has a bit for each.
enum : u32 { fork_categorical = 2, fork_set_words = 8, fork_leaf = 0x8000 };

/// The number to look up among a probe's bounds. NaN stands for the missing code.
TW_FN Real probed_value(u32 kind, Real x) {
  if (kind == probe_categorical) return category_of(x) < 0 ? real_nan() : real(category_of(x));
  if (kind == missing_none && is_nan(x)) return real(0);
  return either(kind == missing_zero && x == real(0), real_nan(), x);
}

/// The code of a probed value that lies above `rank` of the probe's bounds.
TW_FN u32 code_at(u32 kind, In<Real> own_bounds, u32 rank, Real x) {
  return is_nan(x) || (kind == probe_categorical && own_bounds[rank] != x) ? u32(missing_code)
                                                                           : rank;
}

TW_FN u32 child_of(Fork fork, In<u32> sets, u32 index, u32 code) {
  if (fork.bias != fork_categorical)
    return u8(code + fork.bias) > fork.limit ? fork.right : fork.left;
  const u32 word = sets[u64(index) * fork_set_words + code / 32];
  return (word >> (code % 32) & 1) != 0 ? fork.left : fork.right;
}

/// A group codes a tile of rows into local memory. Its threads then form slices, each as wide as
/// the tile, that walk different trees, and the first slice adds the leaves up in the trees' order.
/// Trees and results are laid out as for `WalkTrees`.
struct WalkTile {
  TW_KERNEL(256)
  /// Each thread walks `ways` trees at once, so that their loads overlap.
  enum : u32 { ways = 4, tile_bytes = 24576, fewest_rows = 4 };
  struct Params {
    MatrixShape shape;
    u32 tile_rows;  // a power of two
    u32 probes;
    u32 rounds;
    u32 outputs;
    u32 wants_leaves;
    u32 unused;
  };
  struct Shared {
    Real found[ways * group_size];
    u8 codes[tile_bytes];
  };

  /// A row's codes fill whole words, so that a warp reads each bank once.
  static TW_FN u32 code_index(u32 probe, u32 row, u32 tile_rows) {
    return (probe & ~3U) * tile_rows + row * 4 + (probe & 3U);
  }

  static TW_FN u32 code_of(Probe probe, In<Real> bounds, Real value) {
    const Real x = probed_value(probe.kind, value);
    u32 rank = 0;
    for (u32 step = probe.half_span; step > 0; step /= 2) {
      if (bounds[probe.first_bound + rank + step - 1] < x) rank += step;
    }
    return code_at(probe.kind, bounds + probe.first_bound, rank, x);
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> values, In<i64> offsets,
                        In<u32> indices, In<Probe> probes, In<Real> bounds, In<u32> starts,
                        In<Fork> forks, In<u32> sets, In<u16> /*moves*/, In<Real> leaf_values,
                        Out<Real> scores, Out<i32> leaves) {
    const u32 slices = group_size / p.tile_rows;
    const u32 slice = t.index / p.tile_rows;
    const u32 place = t.index % p.tile_rows;
    const u32 row = t.group * p.tile_rows + place;
    const bool present = row < p.shape.rows;
    for (u32 i = slice; present && i < p.probes; i += slices) {
      const Probe probe = probes[i];
      const Real x = feature_value(p.shape, values, offsets, indices, row, probe.feature);
      s.codes[code_index(i, place, p.tile_rows)] = u8(code_of(probe, bounds, x));
    }
    barrier(t);

    for (u32 output = 0; output < p.outputs; ++output) {
      Real total = real(0);
      for (u32 first = 0; first < p.rounds; first += ways * slices) {
        u32 start[ways];
        u32 at[ways];
        u32 all = fork_leaf;
        TW_UNROLL
        for (u32 way = 0; way < ways; ++way) {
          const u32 round = first + way * slices + slice;
          const bool walks = present && round < p.rounds;
          start[way] = walks ? starts[round * p.outputs + output] : 0;
          at[way] = walks ? 0 : u32(fork_leaf);
          all &= at[way];
        }
        while (all == 0) {
          Fork fork[ways];
          TW_UNROLL
          for (u32 way = 0; way < ways; ++way) {
            fork[way] = forks[start[way] + (at[way] < fork_leaf ? at[way] : 0)];
          }
          all = fork_leaf;
          TW_UNROLL
          for (u32 way = 0; way < ways; ++way) {
            const u32 code = s.codes[code_index(fork[way].probe, place, p.tile_rows)];
            if (at[way] < fork_leaf)
              at[way] = child_of(fork[way], sets, start[way] + at[way], code);
            all &= at[way];
          }
        }
        TW_UNROLL
        for (u32 way = 0; way < ways; ++way) {
          const u32 round = first + way * slices + slice;
          if (!present || round >= p.rounds) continue;
          const u32 tree = round * p.outputs + output;
          const u32 leaf = at[way] - fork_leaf;
          if (p.wants_leaves != 0) leaves[u64(row) * p.rounds * p.outputs + tree] = i32(leaf);
          s.found[way * group_size + t.index] = leaf_values[start[way] + tree + leaf];
        }
        if (slices > 1) barrier(t);
        const u32 count = present && slice == 0 ? min_of<u32>(ways * slices, p.rounds - first) : 0;
        for (u32 i = 0; i < count; ++i) total = total + s.found[i * p.tile_rows + place];
        if (slices > 1) barrier(t);
      }
      if (present && slice == 0 && p.wants_leaves == 0)
        scores[u64(row) * p.outputs + output] = total;
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
