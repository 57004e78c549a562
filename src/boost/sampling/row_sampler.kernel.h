// A draw marks each row with 1 or 0, and depends only on the row's index in the whole table.
#pragma once

#include "boost/random.kernel.h"
#include "kernel/random.kernel.h"
#include "kernel/real.kernel.h"
#include "kernel/warp.kernel.h"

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
    u32 follows_bag;  // as in LightGBM, one that happens to hold every row is kept for good
  };
  static TW_FN void item(u64 row, Params p, In<SkipAhead> skips, In<u32> queries, In<u8> positive,
                         In<u32> last_size, Out<u32> marks) {
    const u64 unit = p.first_unit + (p.by_query != 0 ? u64(queries[row]) : row);
    const u64 block = unit / block_size;
    const SkipAhead earlier = block == p.short_block ? p.earlier_in_short_block : p.earlier;
    const u32 state =
        advance_state(skips[unit % block_size], advance_state(earlier, p.seed + u32(block)));
    const u32 limit = p.by_class != 0 && positive[row] != 0 ? p.positive_limit : p.limit;
    marks[row] =
        random_short(state) < limit || (p.follows_bag != 0 && last_size[0] == p.count) ? 1 : 0;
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

/// A radix select for the key of some rank from the top.
struct KeySearch {
  u32 prefix;   // the digits found so far
  u32 skipped;  // the keys above all that start with them
};

/// Counts the keys that start with the search's prefix by their next digit.
struct CountDigits {
  TW_KERNEL(256)
  enum : u32 { digit_bits = 11, digits = 1 << digit_bits, group_keys = 64 * group_size };
  struct Params {
    u32 count;
    u32 shift;  // of the digit
  };
  struct Shared {
    Atomic counts[digits];
  };

  /// `digits` or more if the key has another prefix.
  static TW_FN u32 digit_of(Params p, u32 prefix, u32 key) { return (key ^ prefix) >> p.shift; }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> keys, In<KeySearch> search,
                        Out<Atomic> counts) {
    for (u32 i = t.index; i < digits; i += group_size) atomic_store(&s.counts[i], 0);
    barrier(t);
    const u32 end = min_of(p.count, (t.group + 1) * group_keys);
    for (u32 i = t.group * group_keys + t.index; i < end; i += group_size) {
      const u32 digit = digit_of(p, search->prefix, keys[i]);
      if (digit < digits) atomic_add(&s.counts[digit], 1);
    }
    barrier(t);
    for (u32 i = t.index; i < digits; i += group_size) {
      const u32 count = atomic_load(&s.counts[i]);
      if (count != 0) atomic_add(counts + i, count);
    }
  }
};

/// Adds to the prefix the highest digit that leaves at least `rank` keys at or above it, or else 0.
struct ChooseDigit {
  TW_KERNEL(256)
  enum : u32 { digits_each = CountDigits::digits / group_size };
  struct Params {
    u32 rank;
    u32 shift;
  };
  struct Shared {
    u32 sums[group_size / warp_size];
  };

  /// Looks at `count` digits down from `highest`, if `above` keys lie above that one.
  static TW_FN void choose(Params p, KeySearch before, u32 above, u32 highest, u32 count,
                           In<u32> counts, Out<KeySearch> search) {
    for (u32 digit = highest; highest - digit < count && above < p.rank; above += counts[digit--]) {
      if (digit == 0 || above + counts[digit] >= p.rank) {
        *search = KeySearch{before.prefix | digit << p.shift, above};
        return;
      }
    }
  }

  static TW_FN void run(Thread t, Params p, TW_LOCAL Shared& s, In<u32> counts,
                        Out<KeySearch> search) {
    const KeySearch before = *search;
    const u32 highest = CountDigits::digits - 1 - t.index * digits_each;
    u32 own = 0;
    for (u32 k = 0; k < digits_each; ++k) own += counts[highest - k];
    const u32 above = before.skipped + group_sums<group_size / warp_size>(t, own, s.sums).before;
    choose(p, before, above, highest, digits_each, counts, search);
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
    f32 factor;
  };
  static TW_FN void item(u64 row, Params p, In<KeySearch> threshold, Out<u32> marks,
                         Out<f32> gradients, Out<f32> hessians) {
    const bool top = marks[row] >= threshold->prefix;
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

/// Lists the marked rows, the others and then the number marked, from the marks before each row.
struct ListBag {
  TW_KERNEL(256)
  struct Params {
    u64 count;
  };
  static TW_FN void item(u64 row, Params p, In<u32> before, Out<u32> rows) {
    const u32 marked = before[row];
    const u32 unmarked = before[row + 1] == marked ? 1 : 0;
    rows[marked + unmarked * (before[p.count] + u32(row) - 2 * marked)] = u32(row);
    if (row == 0) rows[p.count] = before[p.count];
  }
};

}  // namespace boost
}  // namespace tanglewood
