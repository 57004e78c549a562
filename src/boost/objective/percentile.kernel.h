// A weighted percentile of the residuals in each leaf, found without sorting: the key of the value
// is fixed one digit at a time, from integer tallies that add up across threads and workers alike.
#pragma once

#include "boost/sum/fixed.kernel.h"
#include "kernel/warp.kernel.h"

namespace tanglewood {
namespace boost {

enum : u32 { no_leaf = 0xffffffffU, digit_bits = 8, digit_values = 1 << digit_bits };

/// Gives each row its residual's key, and its leaf if it is in the bag.
struct KeyResiduals {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 bag_size;
    u32 has_bag;
    u32 has_tree;  // else there is one leaf, and the scores are 0
    u32 unused;
  };
  static TW_FN void item(u64 i, Params p, In<u32> bag, In<u32> leaves_of_rows, In<Real> scores,
                         In<f32> labels, Out<u64> keys, Out<u32> leaves) {
    const u32 row = p.has_bag != 0 ? bag[i] : u32(i);
    keys[row] = key_of(p.has_tree != 0 ? real(labels[row]) - scores[row] : real(labels[row]));
    leaves[row] = i >= p.bag_size ? u32(no_leaf) : p.has_tree != 0 ? leaves_of_rows[row] : 0;
  }
};

/// The search in one leaf.
struct Cursor {
  u64 key;    // its digits so far
  i64 total;  // the leaf's weight
  i64 below;  // the weight of lower keys
};

/// The weight that the running total must exceed.
TW_FN Real weighted_threshold(i64 total, Real alpha) { return real(total) * alpha; }
/// Without weights, the percentile lies this many steps down from the largest value.
TW_FN Real steps_from_top(i64 total, Real alpha) { return real(total - 1) * (real(1) - alpha); }

TW_FN i64 sought_weight(i64 total, Real alpha, bool weighted) {
  return weighted ? min_of(to_i64(weighted_threshold(total, alpha)), total - 1)
                  : total - 1 - to_i64(steps_from_top(total, alpha));
}

/// Sums the weights by leaf and next digit, in `copies` tables so that few threads meet.
struct TallyDigits {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 leaves;
    u32 copies;
    u32 shift;
    u32 weighted;
    Real scale;
  };
  /// `digit_values` or more if the key differs in a digit that is already fixed.
  static TW_FN u64 digit_of(u64 key, u64 fixed, u32 shift) { return (key ^ fixed) >> shift; }

  static TW_FN void item(u64 row, Params p, In<u64> keys, In<u32> leaves, In<f32> weights,
                         In<Cursor> cursors, Out<Atomic> tallies) {
    const u32 leaf = leaves[row];
    if (leaf == no_leaf) return;
    const u64 digit = digit_of(keys[row], cursors[leaf].key, p.shift);
    if (digit >= digit_values) return;
    const u64 at = (u64(u32(row) % p.copies) * p.leaves + leaf) * digit_values + digit;
    add_wide(tallies + 2 * at, p.weighted != 0 ? u64(fixed_weight(weights[row], p.scale)) : 1);
  }
};

/// Adds up the copies, and clears them.
struct FoldTallies {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u64 copies;
  };
  static TW_FN void item(u64 i, Params p, Out<i64> copies, Out<i64> tallies) {
    i64 sum = 0;
    for (u64 at = i; at < p.count * p.copies; at += p.count) {
      sum += copies[at];
      copies[at] = 0;
    }
    tallies[i] = sum;
  }
};

struct FixDigit {
  TW_KERNEL(32)
  struct Params {
    u64 count;
    u32 shift;
    u32 weighted;
    Real alpha;
  };
  static TW_FN void item(u64 leaf, Params p, In<i64> tallies, Out<Cursor> cursors) {
    In<i64> own = tallies + leaf * digit_values;
    Cursor cursor = cursors[leaf];
    if (p.shift == 64 - digit_bits) {
      for (u32 digit = 0; digit < digit_values; ++digit) cursor.total += own[digit];
    }
    const i64 sought = sought_weight(cursor.total, p.alpha, p.weighted != 0);
    u64 digit = 0;
    while (digit + 1 < digit_values && cursor.below + own[digit] <= sought) {
      cursor.below += own[digit++];
    }
    cursor.key |= digit << p.shift;
    cursors[leaf] = cursor;
  }
};

/// The words that describe what lies around a leaf's value. Each is a maximum, and starts at 0.
enum Around : u32 {
  around_lower_high,  // the halves of the next lower key
  around_lower_low,
  around_first_row,     // the complement of the first row that has the value
  around_first_weight,  // the bits of that row's weight
  around_more,          // whether any row comes after that one in order
  around_words,
};

/// Runs twice, since the second half of the words depends on the first.
struct LookAround {
  TW_KERNEL(256)
  struct Params {
    u64 count;
    u32 second;
    u32 weighted;
  };
  static TW_FN void raise(Out<Atomic> word, u32 value) {
    if (atomic_load(word) < value) atomic_max(word, value);
  }
  static TW_FN void item(u64 row, Params p, In<u64> keys, In<u32> leaves, In<f32> weights,
                         In<Cursor> cursors, Out<Atomic> words) {
    const u32 leaf = leaves[row];
    if (leaf == no_leaf) return;
    Out<Atomic> own = words + u64(leaf) * around_words;
    const u64 key = keys[row];
    const u64 found = cursors[leaf].key;
    const u32 high = key < found ? u32(key >> 32) : 0;
    const u32 first = key == found ? ~u32(row) : 0;
    if (p.second == 0) {
      raise(own + around_lower_high, high);
      raise(own + around_first_row, first);
      return;
    }
    const bool is_first = first != 0 && first == atomic_load(own + around_first_row);
    const bool is_near = high != 0 && high == atomic_load(own + around_lower_high);
    if (is_near) raise(own + around_lower_low, u32(key));
    if (is_first && p.weighted != 0) raise(own + around_first_weight, bits_of(weights[row]));
    raise(own + around_more, key >= found && !is_first ? 1 : 0);
  }
};

}  // namespace boost
}  // namespace tanglewood
