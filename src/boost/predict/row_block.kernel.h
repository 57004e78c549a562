// Prediction on bytes. A `FeatureCoder` turns one feature's value into a code: its rank among the
// thresholds, or the categories, that splits test. A block of rows is coded once, and every split
// is then a test of one byte, whatever the type of the matrix.
#pragma once

#include "boost/predict/traverse.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { missing_code = 255, max_bounds = 254 };
/// A numerical coder's kind is the `Missing` of its splits.
enum : u32 { coder_categorical = 3 };

struct alignas(16) FeatureCoder {
  u32 feature;
  u32 kind;
  u32 first_bound;
  /// Half the number of its bounds, which ascend and are padded to a power of two with one infinity
  /// or more.
  u32 half_span;
};

/// A split. Children count from the start of its tree, and leaves have `leaf_flag` set.
struct alignas(8) CodedSplit {
  u16 coder;
  /// Added to the code. 1 wraps the missing code to 0, so that it goes left.
  u8 bias;
  u8 threshold;  // a larger code goes right
  u16 left;
  u16 right;
};

/// A split with this bias sends left the codes in its bitset.
enum : u32 { categorical_bias = 2, category_set_words = 8, leaf_flag = 0x8000 };

/// The number to look up among a coder's bounds. NaN stands for the missing code.
TW_FN Real lookup_value(u32 kind, Real x) {
  if (kind == coder_categorical) return category_of(x) < 0 ? real_nan() : real(category_of(x));
  if (kind == missing_none && is_nan(x)) return real(0);
  return either(kind == missing_zero && x == real(0), real_nan(), x);
}

/// The code of a lookup value that lies above `rank` of the coder's bounds.
TW_FN u32 code_at(u32 kind, In<Real> own_bounds, u32 rank, Real x) {
  return is_nan(x) || (kind == coder_categorical && own_bounds[rank] != x) ? u32(missing_code)
                                                                           : rank;
}

TW_FN u32 child_of(CodedSplit coded, In<u32> sets, u32 index, u32 code) {
  if (coded.bias != categorical_bias)
    return u8(code + coded.bias) > coded.threshold ? coded.right : coded.left;
  const u32 word = sets[u64(index) * category_set_words + code / 32];
  return (word >> (code % 32) & 1) != 0 ? coded.left : coded.right;
}

/// A group codes a block of rows into local memory. Its threads then form slices, each as wide as
/// the block, that traverse different trees, and the first slice adds the leaves up in tree order.
/// Trees and results are laid out as for `TraverseTrees`.
struct TraverseRowBlock {
  TW_KERNEL(256)
  /// Each thread traverses `ways` trees at once, so that their loads overlap.
  enum : u32 { ways = 4, block_bytes = 24576, min_rows = 4 };
  struct Params {
    MatrixShape shape;
    u32 block_rows;  // a power of two
    u32 coders;
    u32 rounds;
    u32 outputs;
    u32 wants_leaves;
    u32 unused;
  };
  struct Shared {
    Real found[ways * group_size];
    u8 codes[block_bytes];
  };

  /// A row's codes fill whole words, so that a warp reads each bank once.
  static TW_FN u32 code_index(u32 coder, u32 row, u32 block_rows) {
    return (coder & ~3U) * block_rows + row * 4 + (coder & 3U);
  }

  static TW_FN u32 code_of(FeatureCoder coder, In<Real> bounds, Real value) {
    const Real x = lookup_value(coder.kind, value);
    u32 rank = 0;
    for (u32 step = coder.half_span; step > 0; step /= 2) {
      if (bounds[coder.first_bound + rank + step - 1] < x) rank += step;
    }
    return code_at(coder.kind, bounds + coder.first_bound, rank, x);
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> values, In<i64> offsets,
                        In<u32> indices, In<FeatureCoder> coders, In<Real> bounds, In<u32> starts,
                        In<CodedSplit> coded_splits, In<u32> sets, In<u16> /*sweep_steps*/,
                        In<Real> leaf_values, Out<Real> scores, Out<i32> leaves) {
    const u32 slices = group_size / p.block_rows;
    const u32 slice = t.index / p.block_rows;
    const u32 block_row = t.index % p.block_rows;
    const u32 row = t.group * p.block_rows + block_row;
    const bool present = row < p.shape.rows;
    for (u32 i = slice; present && i < p.coders; i += slices) {
      const FeatureCoder coder = coders[i];
      const Real x = feature_value(p.shape, values, offsets, indices, row, coder.feature);
      s.codes[code_index(i, block_row, p.block_rows)] = u8(code_of(coder, bounds, x));
    }
    barrier(t);

    for (u32 output = 0; output < p.outputs; ++output) {
      Real total = real(0);
      for (u32 first = 0; first < p.rounds; first += ways * slices) {
        u32 start[ways];
        u32 at[ways];
        u32 all = leaf_flag;
        TW_UNROLL
        for (u32 way = 0; way < ways; ++way) {
          const u32 round = first + way * slices + slice;
          const bool is_active = present && round < p.rounds;
          start[way] = is_active ? starts[round * p.outputs + output] : 0;
          at[way] = is_active ? 0 : u32(leaf_flag);
          all &= at[way];
        }
        while (all == 0) {
          CodedSplit coded[ways];
          TW_UNROLL
          for (u32 way = 0; way < ways; ++way) {
            coded[way] = coded_splits[start[way] + (at[way] < leaf_flag ? at[way] : 0)];
          }
          all = leaf_flag;
          TW_UNROLL
          for (u32 way = 0; way < ways; ++way) {
            const u32 code = s.codes[code_index(coded[way].coder, block_row, p.block_rows)];
            if (at[way] < leaf_flag)
              at[way] = child_of(coded[way], sets, start[way] + at[way], code);
            all &= at[way];
          }
        }
        TW_UNROLL
        for (u32 way = 0; way < ways; ++way) {
          const u32 round = first + way * slices + slice;
          if (!present || round >= p.rounds) continue;
          const u32 tree = round * p.outputs + output;
          const u32 leaf = at[way] - leaf_flag;
          if (p.wants_leaves != 0) leaves[u64(row) * p.rounds * p.outputs + tree] = i32(leaf);
          s.found[way * group_size + t.index] = leaf_values[start[way] + tree + leaf];
        }
        if (slices > 1) barrier(t);
        const u32 count = present && slice == 0 ? min_of<u32>(ways * slices, p.rounds - first) : 0;
        for (u32 i = 0; i < count; ++i) total = total + s.found[i * p.block_rows + block_row];
        if (slices > 1) barrier(t);
      }
      if (present && slice == 0 && p.wants_leaves == 0)
        scores[u64(row) * p.outputs + output] = total;
    }
  }
};

}  // namespace boost
}  // namespace tanglewood
