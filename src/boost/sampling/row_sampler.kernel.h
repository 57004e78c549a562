// A draw marks each row with 1 or 0, and depends only on the row's index in the whole table.
#pragma once

#include "boost/random.kernel.h"
#include "kernel/random.kernel.h"
#include "kernel/real.kernel.h"

namespace tanglewood {
namespace boost {

/// Any number of steps of LightGBM's generator, taken at once.
struct SkipAhead {
  u32 multiplier;
  u32 increment;
};

TW_FN u32 advance_state(SkipAhead skip, u32 state) {
  return skip.multiplier * state + skip.increment;
}

/// Bagging. Each block of 1,024 units (rows or queries) has a generator, which has made one step
/// for each of its units in each earlier bag.
struct DrawBag {
  TW_KERNEL(256)
  enum : u32 { block_size = 1024 };
  struct Params {
    u64 count;
    u64 first_unit;
    u64 short_block;  // the last one, unless it is full
    SkipAhead earlier;
    SkipAhead earlier_in_short_block;
    u32 seed;
    u32 limit;  // a unit stays if its draw is lower
    u32 positive_limit;
    u32 by_query;
    u32 by_class;
  };
  static TW_FN void item(u64 row, Params p, In<SkipAhead> skips, In<u32> queries, In<u8> positive,
                         Out<u32> marks) {
    const u64 unit = p.first_unit + (p.by_query != 0 ? u64(queries[row]) : row);
    const u64 block = unit / block_size;
    const SkipAhead earlier = block == p.short_block ? p.earlier_in_short_block : p.earlier;
    const u32 state =
        advance_state(skips[unit % block_size], advance_state(earlier, p.seed + u32(block)));
    const u32 limit = p.by_class != 0 && positive[row] != 0 ? p.positive_limit : p.limit;
    marks[row] = random_short(state) < limit ? 1 : 0;
  }
};

/// GOSS: a row's key is the bits of its float32 sum of |g h|. `Real` keeps subnormals everywhere.
struct GossKeys {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 outputs;
  };
  static TW_FN void item(u64 row, Params p, In<f32> gradients, In<f32> hessians, Out<u32> keys) {
    f32 sum = 0.0F;
    for (u64 i = row; i < p.count * p.outputs; i += p.count) {
      const f32 product = to_f32(absolute(real(gradients[i]) * real(hessians[i])));
      sum = to_f32(real(sum) + real(product));
    }
    keys[row] = bits_of(sum) & 0x7FFFFFFFU;
  }
};

/// Counts the keys that start with `prefix` by their next digit.
struct CountDigits {
  TW_KERNEL(256)
  enum : u32 { digit_bits = 11, digits = 1 << digit_bits, group_keys = 64 * group_size };
  struct Params {
    u32 count;
    u32 shift;  // of the digit
    u32 prefix;
  };
  struct Shared {
    Atomic counts[digits];
  };

  /// `digits` or more if the key has another prefix.
  static TW_FN u32 digit_of(Params p, u32 key) { return (key ^ p.prefix) >> p.shift; }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> keys, Out<Atomic> counts) {
    for (u32 i = t.index; i < digits; i += group_size) atomic_store(&s.counts[i], 0);
    barrier(t);
    const u32 end = min_of(p.count, (t.group + 1) * group_keys);
    for (u32 i = t.group * group_keys + t.index; i < end; i += group_size) {
      const u32 digit = digit_of(p, keys[i]);
      if (digit < digits) atomic_add(&s.counts[digit], 1);
    }
    barrier(t);
    for (u32 i = t.index; i < digits; i += group_size) {
      const u32 count = atomic_load(&s.counts[i]);
      if (count != 0) atomic_add(counts + i, count);
    }
  }
};

/// GOSS: turns keys into marks, and scales up the rows that are drawn from below the threshold.
struct DrawGoss {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 first_row;
    u64 seed;
    u64 others;  // how many rows to draw, on average
    u64 rest;    // from how many
    u32 outputs;
    u32 threshold;
    f32 factor;
  };
  static TW_FN void item(u64 row, Params p, Out<u32> marks, Out<f32> gradients, Out<f32> hessians) {
    const bool top = marks[row] >= p.threshold;
    const bool drawn =
        !top && multiply_high(random_bits(p.seed, p.first_row + row), p.rest) < p.others;
    marks[row] = top || drawn ? 1 : 0;
    if (!drawn) return;
    for (u64 i = row; i < p.count * p.outputs; i += p.count) {
      gradients[i] = to_f32(real(gradients[i]) * real(p.factor));
      hessians[i] = to_f32(real(hessians[i]) * real(p.factor));
    }
  }
};

/// Lists the marked rows and then the others, from the number of marks before each row.
struct ListBag {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 row, Params p, In<u32> before, Out<u32> rows) {
    const u32 marked = before[row];
    const u32 unmarked = before[row + 1] == marked ? 1 : 0;
    rows[marked + unmarked * (before[p.count] + u32(row) - 2 * marked)] = u32(row);
  }
};

}  // namespace boost
}  // namespace tanglewood
